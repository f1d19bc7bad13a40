/** What `pawl report` says: the input and the result of the workflows `listClusters` and `reportCluster`. */
import { z } from 'zod';
import { clusterName, workloadName, workloadNamespace } from './options.js';
import type { Reason } from './reasons.js';
import type { RunView } from './run.js';
import { labelSelector } from './selector.js';
import type { OwnerRules } from './window.js';

export const listClustersSchema = z.strictObject({
  cluster: clusterName.optional().describe('Only this one. A name that the worker does not know is refused.'),
  clusterSelector: labelSelector.optional().describe("Only those with these labels in the worker's configuration."),
});

export const reportClusterSchema = z.strictObject({
  cluster: clusterName,
  namespace: workloadNamespace.optional().describe('Only the workload clusters of this namespace.'),
  name: workloadName.optional().describe('Only the workload clusters of this name, each with its `details`.'),
  selector: labelSelector.optional().describe('Only the workload clusters whose Cluster has these labels.'),
  inspect: z.boolean().optional().describe('Also look inside each workload cluster, with its kubeconfig Secret.'),
  after: z
    .string()
    .max(400)
    .optional()
    .describe('The `more` of the last result, to get the workload clusters after it.'),
});

export type ListClustersInput = z.output<typeof listClustersSchema>;
export type ReportClusterInput = z.output<typeof reportClusterSchema>;

export interface ClusterList {
  /**
   * `taskQueue` is that of the worker which serves the cluster, where that is another. `needsSecondPerson`: someone other
   * than the requester must approve its runs.
   */
  clusters: { name: string; taskQueue?: string; labels?: Record<string, string>; needsSecondPerson?: true }[];
}

export type OpenRun = Pick<RunView, 'run' | 'type' | 'phase' | 'since'>;

/** A Kubernetes version, and the last day of upstream's support for its minor, where pawl's tables have that. */
export interface Lifetime {
  version?: string;
  endOfLife?: string;
  pastEndOfLife?: boolean;
}

/** A provider, or cert-manager. */
export interface ComponentReport {
  /** Its inventory name, such as `infrastructure-aws`. */
  name: string;
  /** Such as `CoreProvider`. Absent for cert-manager. */
  type?: string;
  version?: string;
  /** pawl does not upgrade it. */
  external?: true;
  /** The newest stable release, and that of its own minor. Neither is below `version`. Absent where they are not known. */
  newest?: string;
  newestPatch?: string;
  /** The contract of a provider's installed release, where its repository says. */
  contract?: string;
  /** Of the core provider and cert-manager: the Kubernetes minors that the tables give it, and whether the cluster's is one. */
  kubernetes?: { oldest?: string; newest?: string; supported?: boolean };
}

export const V1BETA1_USERS = ['provider', 'crds', 'writer', 'clusterClass', 'file'] as const;

export interface V1beta1User {
  kind: (typeof V1BETA1_USERS)[number];
  /** The provider, the CRDs' provider or group, the field manager, the class's `NAMESPACE/NAME`, or the file's path. */
  name: string;
  /** How many CRDs, objects or kinds it has in v1beta1, and the first few. A provider has its version there. */
  count: number;
  examples: string[];
}

/** Who still uses Cluster API's v1beta1. */
export interface V1beta1Report {
  /** The first minor of Cluster API without it, by the tables. */
  endsWith?: string;
  counts: Record<V1beta1User['kind'], number>;
  /** At most 50 of each kind. */
  users: V1beta1User[];
  /** What could not be read, and so may hide more. */
  unread: string[];
  /** False where the cluster has no repository in the configuration. */
  searchedGit: boolean;
}

export interface Finding extends Reason {
  /** The name of the plan's check. */
  check: string;
}

/** A cloud controller manager or an autoscaler that the add-on provider for Helm installs. */
export interface AddonReport {
  chart: string;
  /** The chart's. */
  version?: string;
  program: 'cloudControllerManager' | 'autoscaler';
  /** By how many minors the program is behind the control plane. Absent where chart and values do not tell. */
  skew?: number;
}

/** The control plane, a MachineDeployment or a MachinePool. */
export interface PoolReport {
  kind: string;
  name: string;
  /** The one that it asks for. */
  version?: string;
  /** The versions that its kubelets report, ascending. */
  kubelets: string[];
  /** Absent for a control plane that its provider runs. */
  desired?: number;
  /** Absent where it has no Machine objects to count. */
  machines?: WorkloadReport['machines'];
}

/** What would make the report of a whole estate too large. */
export interface WorkloadDetails {
  clusterClass?: string;
  /** The control plane first. */
  pools: PoolReport[];
  /** All that the add-on provider for Helm installs. `release` is `NAMESPACE/NAME`. Absent where that may not be listed. */
  charts?: (Partial<AddonReport> & { release: string; chart: string })[];
}

export interface WorkloadReport extends Lifetime {
  namespace: string;
  name: string;
  /** Its Cluster's. */
  labels?: Record<string, string>;
  /** Only where the input has its name. */
  details?: WorkloadDetails;
  /** By how many minors the oldest kubelet is behind the control plane. */
  skew?: number;
  addons?: AddonReport[];
  machines: { ready: number; total: number };
  /** When the first certificates of a control plane Machine expire, where its provider says so. */
  certificatesExpireAt?: string;
  /** The tag that its control plane asks for or, where it was inspected, the one that runs. */
  coreDNS?: string;
  /** The newest patch of its minor, if that is later, and the newest version of the next minor. */
  next: { patch?: string; minor?: string };
  run?: OpenRun;
  /** The window and the freeze that its owner has set. */
  ownerRules?: OwnerRules;
  /** What blocks its next upgrade. */
  obstacles: Finding[];
  /** Only where it was inspected: what would not refuse a plan, and what could not be checked. */
  warnings?: Finding[];
}

export interface ClusterReport extends Lifetime {
  cluster: string;
  /** Unless it is `complete`, `faults` says why. */
  state: 'complete' | 'partial' | 'unreachable';
  faults: string[];
  /** When the tables of releases that judged it were made, and whether they must lack releases by now. */
  tables?: { date: string; stale: boolean };
  /** A run that has locked the whole management cluster. */
  run?: OpenRun;
  components: ComponentReport[];
  /** Absent where there are no providers, and where the input selects workload clusters. */
  v1beta1?: V1beta1Report;
  /** By namespace and name. */
  workloads: WorkloadReport[];
  /** Set where there are more workload clusters than one result holds. */
  more?: string;
}

export function unreachableCluster(cluster: string, fault: string): ClusterReport {
  return { cluster, state: 'unreachable', faults: [fault], components: [], workloads: [] };
}

/** Workload clusters are in the order of this, and `more` is one. */
export function keyOfWorkload({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** Undefined where its newest release is not known. */
export function isBehind({ version, newest }: ComponentReport): boolean | undefined {
  return newest === undefined ? undefined : newest !== version;
}
