/** The marks by which clusterctl, and so pawl, knows a release's objects. */
export const CLUSTERCTL_LABEL = 'clusterctl.cluster.x-k8s.io';
export const CORE_LABEL = 'clusterctl.cluster.x-k8s.io/core';
export const PROVIDER_LABEL = 'cluster.x-k8s.io/provider';
export const CERT_MANAGER = 'cert-manager';
export const CERT_MANAGER_VERSION_ANNOTATION = 'cert-manager.clusterctl.cluster.x-k8s.io/version';
