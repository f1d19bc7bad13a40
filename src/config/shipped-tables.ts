/** Facts about releases, as they stood on the day in `SHIPPED`. The configuration can add to them. */

interface KubernetesMinor {
  endOfLife: string;
  lastPatch: number;
  /** `CoreDNSVersion` in kubeadm's constants, at that patch. */
  coreDNS?: string | undefined;
}

/** From `data/releases/` of kubernetes/website, and the tags of Kubernetes. */
const KUBERNETES: Record<string, KubernetesMinor> = {
  'v1.18': { endOfLife: '2021-06-18', lastPatch: 20 },
  'v1.19': { endOfLife: '2021-10-28', lastPatch: 16 },
  'v1.20': { endOfLife: '2022-02-28', lastPatch: 15 },
  'v1.21': { endOfLife: '2022-06-28', lastPatch: 14 },
  'v1.22': { endOfLife: '2022-12-08', lastPatch: 17 },
  'v1.23': { endOfLife: '2023-02-28', lastPatch: 17 },
  'v1.24': { endOfLife: '2023-07-28', lastPatch: 17 },
  'v1.25': { endOfLife: '2023-10-28', lastPatch: 16 },
  'v1.26': { endOfLife: '2024-02-28', lastPatch: 15 },
  'v1.27': { endOfLife: '2024-07-16', lastPatch: 16 },
  'v1.28': { endOfLife: '2024-10-22', lastPatch: 15, coreDNS: 'v1.10.1' },
  'v1.29': { endOfLife: '2025-02-28', lastPatch: 15, coreDNS: 'v1.11.1' },
  'v1.30': { endOfLife: '2025-07-15', lastPatch: 14, coreDNS: 'v1.11.3' },
  'v1.31': { endOfLife: '2025-11-11', lastPatch: 14, coreDNS: 'v1.11.3' },
  'v1.32': { endOfLife: '2026-02-28', lastPatch: 13, coreDNS: 'v1.11.3' },
  'v1.33': { endOfLife: '2026-06-28', lastPatch: 13, coreDNS: 'v1.12.0' },
  'v1.34': { endOfLife: '2026-10-27', lastPatch: 13, coreDNS: 'v1.12.1' },
  'v1.35': { endOfLife: '2027-02-28', lastPatch: 12, coreDNS: 'v1.13.1' },
  'v1.36': { endOfLife: '2027-06-28', lastPatch: 8, coreDNS: 'v1.14.2' },
  'v1.37': { endOfLife: '2027-10-28', lastPatch: 4, coreDNS: 'v1.14.6' },
};

interface ClusterApiMinor {
  /** The oldest Kubernetes minor that it supports in a workload cluster, and in the management cluster. */
  workload: string;
  management: string;
  /** The newest that its first release supports, in both. */
  newest: string;
  /** Later minors, each with the patch of Cluster API that added it. */
  added?: Record<string, number>;
  /** For a minor that could still gain one: the last patch whose support is known. */
  knownUpTo?: number | undefined;
}

/** From the page "Version support" of Cluster API's book, at each release. */
const CLUSTER_API: Record<string, ClusterApiMinor> = {
  'v1.0': { workload: 'v1.18', management: 'v1.19', newest: 'v1.23' },
  'v1.1': { workload: 'v1.18', management: 'v1.19', newest: 'v1.24' },
  'v1.2': { workload: 'v1.18', management: 'v1.20', newest: 'v1.26' },
  'v1.3': { workload: 'v1.18', management: 'v1.20', newest: 'v1.26' },
  'v1.4': { workload: 'v1.21', management: 'v1.23', newest: 'v1.26', added: { 'v1.27': 2 } },
  'v1.5': { workload: 'v1.22', management: 'v1.24', newest: 'v1.27', added: { 'v1.28': 1 } },
  'v1.6': { workload: 'v1.23', management: 'v1.25', newest: 'v1.28', added: { 'v1.29': 1 } },
  'v1.7': { workload: 'v1.24', management: 'v1.26', newest: 'v1.29', added: { 'v1.30': 1 } },
  'v1.8': { workload: 'v1.25', management: 'v1.27', newest: 'v1.30', added: { 'v1.31': 1 } },
  'v1.9': { workload: 'v1.26', management: 'v1.28', newest: 'v1.31', added: { 'v1.32': 1 } },
  'v1.10': { workload: 'v1.27', management: 'v1.29', newest: 'v1.32', added: { 'v1.33': 1 } },
  'v1.11': { workload: 'v1.28', management: 'v1.30', newest: 'v1.33', added: { 'v1.34': 1 } },
  'v1.12': { workload: 'v1.29', management: 'v1.31', newest: 'v1.34', added: { 'v1.35': 1, 'v1.36': 8 } },
  'v1.13': { workload: 'v1.30', management: 'v1.32', newest: 'v1.35', added: { 'v1.36': 1, 'v1.37': 6 } },
  'v1.14': { workload: 'v1.31', management: 'v1.33', newest: 'v1.36', added: { 'v1.37': 1 }, knownUpTo: 2 },
};

/**
 * The kinds of beta APIs that can stand in a manifest, by the minor that no longer serves them. From Kubernetes' deprecation guide
 * and, for those that are off by default, the lifecycle marks in `k8s.io/api`.
 */
const REMOVED_APIS: Record<string, Record<string, string[]>> = {
  'v1.22': {
    'admissionregistration.k8s.io/v1beta1': ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'],
    'apiextensions.k8s.io/v1beta1': ['CustomResourceDefinition'],
    'apiregistration.k8s.io/v1beta1': ['APIService'],
    'certificates.k8s.io/v1beta1': ['CertificateSigningRequest'],
    'coordination.k8s.io/v1beta1': ['Lease'],
    'extensions/v1beta1': ['Ingress'],
    'networking.k8s.io/v1beta1': ['Ingress', 'IngressClass'],
    'rbac.authorization.k8s.io/v1beta1': ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'],
    'scheduling.k8s.io/v1beta1': ['PriorityClass'],
    'storage.k8s.io/v1beta1': ['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment'],
  },
  'v1.25': {
    'autoscaling/v2beta1': ['HorizontalPodAutoscaler'],
    'batch/v1beta1': ['CronJob'],
    'discovery.k8s.io/v1beta1': ['EndpointSlice'],
    'node.k8s.io/v1beta1': ['RuntimeClass'],
    'policy/v1beta1': ['PodDisruptionBudget', 'PodSecurityPolicy'],
  },
  'v1.26': {
    'autoscaling/v2beta2': ['HorizontalPodAutoscaler'],
    'flowcontrol.apiserver.k8s.io/v1beta1': ['FlowSchema', 'PriorityLevelConfiguration'],
  },
  'v1.27': { 'storage.k8s.io/v1beta1': ['CSIStorageCapacity'] },
  'v1.29': { 'flowcontrol.apiserver.k8s.io/v1beta2': ['FlowSchema', 'PriorityLevelConfiguration'] },
  'v1.32': { 'flowcontrol.apiserver.k8s.io/v1beta3': ['FlowSchema', 'PriorityLevelConfiguration'] },
  'v1.34': {
    'admissionregistration.k8s.io/v1beta1': ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'],
  },
  'v1.37': {
    'networking.k8s.io/v1beta1': ['IPAddress', 'ServiceCIDR'],
    'storage.k8s.io/v1beta1': ['VolumeAttributesClass'],
  },
  'v1.38': { 'resource.k8s.io/v1beta1': ['DeviceClass', 'ResourceClaim', 'ResourceClaimTemplate', 'ResourceSlice'] },
};

export interface Range {
  oldest: string;
  newest: string;
}

/** The Kubernetes minors of each, from the page "Supported Releases" of cert-manager/website as it stood on 2026-08-22. */
const CERT_MANAGER: Record<string, Range> = {
  'v1.0': { oldest: 'v1.11', newest: 'v1.21' },
  'v1.1': { oldest: 'v1.11', newest: 'v1.21' },
  'v1.2': { oldest: 'v1.16', newest: 'v1.21' },
  'v1.3': { oldest: 'v1.16', newest: 'v1.21' },
  'v1.4': { oldest: 'v1.16', newest: 'v1.21' },
  'v1.5': { oldest: 'v1.16', newest: 'v1.22' },
  'v1.6': { oldest: 'v1.17', newest: 'v1.22' },
  'v1.7': { oldest: 'v1.18', newest: 'v1.23' },
  'v1.8': { oldest: 'v1.19', newest: 'v1.24' },
  'v1.9': { oldest: 'v1.20', newest: 'v1.24' },
  'v1.10': { oldest: 'v1.20', newest: 'v1.26' },
  'v1.11': { oldest: 'v1.21', newest: 'v1.27' },
  'v1.12': { oldest: 'v1.22', newest: 'v1.32' },
  'v1.13': { oldest: 'v1.21', newest: 'v1.27' },
  'v1.14': { oldest: 'v1.24', newest: 'v1.31' },
  'v1.15': { oldest: 'v1.25', newest: 'v1.32' },
  'v1.16': { oldest: 'v1.25', newest: 'v1.32' },
  'v1.17': { oldest: 'v1.29', newest: 'v1.33' },
  'v1.18': { oldest: 'v1.29', newest: 'v1.33' },
  'v1.19': { oldest: 'v1.31', newest: 'v1.35' },
  'v1.20': { oldest: 'v1.32', newest: 'v1.35' },
  'v1.21': { oldest: 'v1.33', newest: 'v1.36' },
};

/** Plain JSON. Rows are by minor, ascending. */
export interface Tables {
  /** When pawl's own rows were made. */
  date: string;
  /** When the configuration's rows were made, where it says. */
  extendedOn?: string | undefined;
  kubernetes: Record<string, KubernetesMinor>;
  clusterApi: Record<string, ClusterApiMinor>;
  certManager: Record<string, Range>;
  removedApis: Record<string, Record<string, string[]>>;
  /** The minors of which `removedApis` says all. A later one may remove more than was announced. */
  removalsKnown: string[];
  /** For a contract that a later one's core provider serves for a while: the first minor of Cluster API without it. */
  contractEnds: Record<string, string>;
}

export const SHIPPED: Tables = {
  date: '2026-12-08',
  kubernetes: KUBERNETES,
  clusterApi: CLUSTER_API,
  certManager: CERT_MANAGER,
  removedApis: REMOVED_APIS,
  removalsKnown: Object.keys(KUBERNETES),
  contractEnds: { v1beta1: 'v1.16' },
};
