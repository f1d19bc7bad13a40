# What plans, upgrades and rollbacks of providers and cert-manager need.
#
# Treat this account as a cluster administrator: whoever installs controllers and their roles can grant itself anything.
# The list guards against mistakes. It allows no deletion of a CRD, a Cluster, a Machine or an inventory record.
# A wait sleeps on the kinds that it may watch, and polls the others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-providers
rules:
  # A cluster's identity is the UID of kube-system. Releases bring namespaces, and pawl makes pawl-system.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, create, update, patch]
  # The only one that is ever deleted: a leftover of Cluster API v0.3.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [capi-webhook-system]
    verbs: [delete]

  # A release's CRDs. After a migration, the old version is taken out of status.storedVersions.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    verbs: [patch]

  # The rest of a release; what the next one drops is deleted.
  # ConfigMaps and Secrets in pawl-system also hold the lock, the saved plan and the snapshot.
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, namespaces, nodes, serviceaccounts, services]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [deployments, daemonsets, statefulsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, update, patch, delete]
  # To see, as a run takes its lock, that the rules which its dry runs met have not changed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  # Without escalate and bind, pawl would itself have to hold every right that a provider's roles grant.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [get, list, create, update, patch, delete, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, rolebindings]
    verbs: [get, list, create, update, patch, delete]
  # Also the short-lived pair that proves that cert-manager issues.
  - apiGroups: [cert-manager.io]
    resources: [certificates, issuers]
    verbs: [get, list, watch, create, update, patch, delete]

  # Short-lived Pods try the new images, and dry runs the new controllers' Pods, which later say why a rollout stalls.
  # A watch shows that an old controller's containers have ended.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  # To see whether a node can take each new Pod.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # An aggregated API that is down breaks discovery, which the plan warns of.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]

  # clusterctl's inventory.
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [get, list, create, update, patch]

  # The Cluster API Operator's objects, whose spec.version pawl sets.
  - apiGroups: [operator.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, patch]

  # A migration rewrites each object with an empty patch, and pauseClusters patches Clusters.
  # A create, only ever as a dry run, proves that a new webhook answers; RBAC cannot tell it from a real one.
  # Add the groups of any provider that has its own; the plan's permissions check names them.
  - apiGroups:
      - cluster.x-k8s.io
      - addons.cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
      - ipam.cluster.x-k8s.io
      - runtime.cluster.x-k8s.io
      - cert-manager.io
      - acme.cert-manager.io
      # The Azure provider installs these kinds of the Azure Service Operator.
      - resources.azure.com
      - network.azure.com
      - containerservice.azure.com
      - kubernetesconfiguration.azure.com
    resources: ["*"]
    verbs: [get, list, watch, create, patch]
  # An upgrade of cert-manager checks every kind of issuer. Add each external one that you have, such as:
  # - apiGroups: [awspca.cert-manager.io]
  #   resources: [awspcaissuers, awspcaclusterissuers]
  #   verbs: [list]

  # To see whether a GitOps tool that owns a provider is suspended, and how it renders its files.
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io, argoproj.io]
    resources: [kustomizations, helmreleases, gitrepositories, applications, applicationsets]
    verbs: [list]

  # To see that a new controller has won its leader election, and to release the Lease of one that has ended.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, patch]

  # pawl's own: the Lease that shows an active worker, and the record of each run with its Events.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [pawl.dev]
    resources: [upgrades, upgrades/status]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-providers
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-providers }
subjects:
  - { kind: ServiceAccount, name: pawl, namespace: pawl }
