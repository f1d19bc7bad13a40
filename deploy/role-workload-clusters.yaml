# What upgrades of workload clusters need, on top of pawl-providers, which lets pawl copy templates and patch pools.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-workload-clusters
rules:
  # pawl's own copies of templates are deleted once they are past the retention.
  # Templates' names differ by provider, and RBAC has no pattern for them: name yours here to narrow this.
  - apiGroups: [infrastructure.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [delete]
  # Add-ons that Flux or Argo CD installs. Leave it out if workloads.addons has none, and add any other kind that it has.
  - apiGroups: [helm.toolkit.fluxcd.io, argoproj.io]
    resources: [helmreleases, applications]
    verbs: [get, list, watch, patch]
  # To warn where a cluster manages itself.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # The guard against edits of templates in place.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-workload-clusters
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-workload-clusters }
subjects:
  - { kind: ServiceAccount, name: pawl, namespace: pawl }
