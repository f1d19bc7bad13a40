/** What reviewers and clusters' owners add to a fleet's state. Workflow code may import it. */
import type { ObjectDiff } from '../api/run.js';
import type { Closure } from '../api/window.js';
import type { MemberSurvey } from './state.js';

/** What changes in clusters whose plans are equal but for names. It has those of the cluster `of`. */
export interface PlanDiff {
  id: string;
  of: string;
  changes: string[];
  pointOfNoReturn?: string;
  objects: ObjectDiff[];
  /** How many more objects there was no room for. */
  omitted?: number;
}

/** `known` are the ids of the diffs that the fleet has, and `room` is in bytes. */
export interface DiffRequest {
  known: string[];
  room: number;
}

export type FullSurvey = MemberSurvey & {
  /** Equal for plans that show the same but for names. */
  shape?: string;
  diff?: Omit<PlanDiff, 'id' | 'of'>;
  /** Its Cluster has a window or a freeze, which with `closure` let nothing start now. */
  owner?: { closure?: Closure };
};

declare module './state.js' {
  interface ClusterRow {
    /** The `id` of its entry in `diffs`, where those were asked for. */
    diff?: string;
    /** When its owner's window or freeze lets it start. */
    until?: string;
  }
  interface FleetReport {
    /** Of a dry run's plan, or of one that was compared with `planDigest`. */
    digest?: string;
  }
  interface FleetResult {
    diffs?: PlanDiff[];
  }
  interface FleetStatus {
    /** Its input's `planDigest`. */
    heldTo?: string;
  }
  interface FleetSettings {
    planDigest?: string;
    diff?: boolean;
    /** The input's part in the plan's digest. */
    requestDigest?: string;
  }
  interface SurveyRequest {
    diff?: DiffRequest;
  }
  interface ChildStatus {
    /** What it waits on, where its cluster's owner holds it up for longer than a fleet waits. */
    closure?: { on: string; workload?: string };
    /** It was refused for a window or a freeze of its cluster's owner. */
    putOff?: true;
  }
}
