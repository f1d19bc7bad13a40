/** What the kinds of upgrade tell `pawl route` about one management cluster. It is plain JSON, and goes through Temporal. */
import type { Cause } from '../api/errors.js';
import type { ReadEstateInput } from '../api/route.js';
import type { Tables } from '../config/shipped-tables.js';
import type { PlanContext } from './operation.js';

export interface Release {
  version: string;
  contract?: string;
  /** Of a core release: the versions that it serves, where pawl has read its CRDs. */
  served?: string[];
  /** Of a core release: the cert-manager that an upgrade to it installs. */
  certManager?: string;
}

export interface EstateProvider extends Release {
  /** Its inventory name. */
  name: string;
  /** It is released with the core provider, and supports the same Kubernetes. */
  followsCore?: boolean;
  /** The newest patch of each minor above the installed release, or the one that the goal names. Ascending. */
  releases: Release[];
  /** What the goal names for it. */
  goal?: string;
  /** Why its releases are not known. */
  fault?: string;
}

export interface EstateCertManager {
  version?: string;
  /** pawl may upgrade it. */
  managed: boolean;
  /** There is none, and an upgrade of the providers would install it. */
  isMissing?: boolean;
  /** The stable releases above `version`. Ascending. */
  releases: string[];
  fault?: string;
}

export interface EstateWorkload {
  namespace: string;
  name: string;
  /** The control plane's. */
  version: string;
  /** The control plane first. `version` is the oldest that any of its Machines runs. */
  groups: { version: string; machines: number }[];
  /** The goal's selector leaves it out. It still limits the providers. */
  leftOut?: boolean;
  /** Its workers can skip minors. */
  canSkip?: boolean;
  hasClass?: boolean;
  /** Where its control plane is at the goal, and so no plan finds them: the Machines of no pool that are below it. */
  strays?: number;
  /** An index into `offers`. */
  offer: number;
  /** The providerID of one of its Nodes. */
  node?: string;
}

/** The version that a cluster would get in a minor. With `lacking` there is none, and it is only a likely one. */
export interface Offer {
  version: string;
  lacking?: Cause;
}

export interface Estate {
  cluster: string;
  uid: string;
  /** The management cluster's own. */
  kubernetes: string;
  /** The providerIDs of its Nodes. Absent where pawl may not list them. */
  nodes?: string[];
  tables: Tables;
  /** The core provider first. Empty where Cluster API is not installed. */
  providers: EstateProvider[];
  certManager?: EstateCertManager;
  workloads: EstateWorkload[];
  /** By minor. Most clusters have the same. */
  offers: Record<string, Offer>[];
  /** Workload clusters of which too little can be read to know what they need. */
  unreadable: (Cause & { workload: string; leftOut?: boolean })[];
  /** Runs that have not ended, so that versions may say more than is true. Only the first few. */
  unfinished?: Cause[];
  /** What was taken on trust. */
  doubts: Cause[];
}

/** Reads only. */
export type EstateReader = (context: PlanContext, input: ReadEstateInput) => Promise<Partial<Estate>>;
