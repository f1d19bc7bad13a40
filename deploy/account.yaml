# Not pawl-system, which holds a cluster's locks and snapshots and must outlive the removal of the worker.
apiVersion: v1
kind: Namespace
metadata:
  name: pawl
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pawl
  namespace: pawl
