/** The console's JSON API, whose types the pages share. It has only types, so that the pages take no code from here. */

import type { Cause } from '../api/errors.js';
import type { Control } from '../api/remedies.js';
import type { ObjectDiff, RunResult, RunStatus } from '../api/run.js';
import type { WindowState } from '../api/window.js';
import type { FleetStatus } from '../fleet/state.js';
import type { ScheduleView } from '../service/runs/index.js';

export type { Cause } from '../api/errors.js';
export type { History, HistoryEntry } from '../api/history.js';
export type { Action, Advice, Control } from '../api/remedies.js';
export type { ClusterReport } from '../api/report.js';
export type { Check, ObjectDiff, Plan, Progress, RunStatus } from '../api/run.js';
export type { FleetStatus } from '../fleet/state.js';
export type { RunSummary } from '../service/runs/index.js';

export type Role = 'viewer' | 'operator' | 'approver';

export interface Me {
  name: string;
  /** False with no OIDC: whoever has the token may do everything, under a name that nobody has checked. */
  verified: boolean;
}

export interface ClusterAccess {
  name: string;
  labels: Record<string, string>;
  roles: Role[];
}

export interface Planned extends RunResult {
  changes: ObjectDiff[];
}

export interface Started {
  run: string;
  workflowId: string;
  /** A run was open on it already, and none was started. */
  attached: boolean;
}

/** A control that the run would take now. `obstacle` says why this person cannot send it. */
export interface Offer {
  control: Control;
  consequence: string;
  obstacle?: string;
}

export interface RunPage {
  status: RunStatus | FleetStatus;
  offers: Offer[];
  /** For a fleet that is open: clusters can be left out of it. */
  skip?: Pick<Offer, 'obstacle'>;
  /** What an approval has to name: the plan's digest or, for a fleet, that of its wave's plans. */
  digest?: string;
  /** Of the plan, where the run has one. */
  changes: ObjectDiff[];
  temporalUrl?: string;
  /** Its workflow was ended from outside, or is not on this Temporal server. `status` is the last that it reported. */
  terminated?: true;
  /** No worker answers, so `status` is what was recorded last. */
  unserved?: Cause;
}

export interface Waiting {
  runs: RunPage[];
  /** The runs that could not be read, a sentence each. */
  faults: string[];
}

export interface Schedule extends ScheduleView {
  /** For each of `next`, where its input sets a maintenance window. */
  windows?: ScheduledWindow[];
  /** This person has the role to pause, resume and trigger it. */
  mayChange: boolean;
  /** False where it only reads, so that its workflows have no page. */
  startsRuns: boolean;
}

/** `open`: no window in the input is known to hold the run up. Otherwise `opensAt` is that of the first of `waits`. */
export type ScheduledWindow = WindowState & {
  /** The first few. `atEarliest`: other waves come before this one, and may take longer. */
  waits: { wave?: string; opensAt?: string; atEarliest?: true }[];
  /** What may hold it up besides: the windows of later waves, and those that clusters' owners set. */
  untold: ('laterWaves' | 'owners')[];
};
