# What gates that are Jobs need, on top of pawl-providers, which lets pawl read their pods and redact their Secrets.
# To narrow it, bind it with a RoleBinding in each namespace in which such a Job runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-gates
rules:
  # A Job is deleted only if it has overrun its time and an operator asks for another try.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-gates
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-gates }
subjects:
  - { kind: ServiceAccount, name: pawl, namespace: pawl }
