import type { JsonObject, KubeObject, ObjectRef } from '../../kube/objects.js';
import type { ConfigMap } from '../../kube/types.js';
import type { StepContext } from '../../run/operation.js';
import type { JoinSnapshot } from './cluster/join-config.js';
import type { NodeSpec } from './cluster/node-version.js';
import type { Chart } from './helm/chart.js';
import type { Era, Service } from './input.js';
import type { Measurements } from './sources/measurements.js';

export interface PinnedRelease {
  name: Service;
  /** Absent where the release is installed. */
  from?: string | undefined;
  /** The revision that was planned. Another one, perhaps with other values, makes a waiting plan stale. */
  revision: number;
  chart: Chart;
  /** Merged over the stored values, which stay where Helm keeps them. */
  values: JsonObject;
  /** The values are not merged, but a template that names each stored value that stays. */
  replacesValues?: boolean;
  /** The keys of values that were, or may have been, set by hand, and that a waiver gives up. */
  givesUp?: string[];
  handover?: { freesJoinConfig?: boolean; adopts: ObjectRef[]; storageClasses: KubeObject[] };
  /** In a rollback: the revision to return to. The chart then has only a version. */
  backTo?: number;
}

/** All that the steps need, so that they need no catalogue and no version API. */
export interface Pinned {
  era: Era;
  before: { spec: NodeSpec; join: JoinSnapshot };
  /** Where the services go to v2.8: join-config as it was. `era` and `before` have what their chart makes of it. */
  earlyJoin?: JoinSnapshot | undefined;
  /** A rollback, in which the measurements and the nodes come before the services. */
  goesBack?: boolean;
  /** Equal to the one before where neither image nor Kubernetes changes. */
  spec: NodeSpec;
  releases: PinnedRelease[];
  components?: ConfigMap | undefined;
  measurements?: Measurements | undefined;
  /** Live measurements that a superseded run wrote without their image. `before` has the ones from before that run. */
  premature?: Measurements | undefined;
  setsFeatureGate: boolean;
  backupExclude: string[];
}

export type Context = StepContext<Pinned>;
