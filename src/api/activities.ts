/** What workflows and their activities say to each other. Histories store it, so fields are only ever added. */

import type { Approval, ApprovalRule, Person } from './approval.js';
import type { Blockage, Cause } from './errors.js';
import type { RunOptions } from './options.js';
import { type Coded, type Reason, reason, type Text } from './reasons.js';
import type { MachineList, Mode, Plan, Progress, RolledMachines, RunIdentity, RunView } from './run.js';

/** What a workflow has to know of its worker's configuration. */
export interface WorkerSettings {
  /** How often a blocked run's notification is repeated. Absent where the worker sends none. */
  remindMs?: number;
  /** The custom search attributes that the Temporal server knows. */
  searchAttributes: string[];
}

/** A run's options, with defaults filled in and in plain units. */
export interface RunSettings extends WorkerSettings {
  stepMs: number;
  verifyMs: number;
  approvalMs: number;
  heartbeatMs: number;
  leaseMs: number;
}

export interface RunRequest extends Pick<RunView, 'type' | 'run' | 'workflowId'> {
  input: unknown;
  /** Tells this workflow from any other that has the same id, on any Temporal server. */
  execution: string;
  /** The `execution` in whose place a worker has started this one, since it could not replay it. */
  replaces?: string;
  startedAt?: string;
  /** The workflow is a child, as only a fleet's are. Absent where 0.2.0 asks. */
  ofFleet?: boolean;
  /** The id of the fleet run that started it, from its memo. */
  fleet?: string;
}

export interface Refused {
  kind: 'refused';
  causes: Cause[];
  plan?: Plan;
  settings?: RunSettings;
}

export interface Planned extends Pick<Held, 'input' | 'settings'> {
  kind: 'planned';
  plan: Plan;
  /** Who asked, what the cluster requires, and the approvals that the run has from its fleet. */
  approval?: { rules: ApprovalRule[]; requester?: Person; approvals: Approval[] };
}

/** The unfinished run `holder` has the lock, and this request may take it over. */
export type Held = { kind: 'held'; input: RunOptions; settings: RunSettings; uid: string; holder: string };

export type PlanAnswer = Refused | Planned | Held;

/** Proof of a lock, which every step presents. */
export interface LockRef extends Omit<RunIdentity, 'workload'> {
  uid: string;
  scope: string;
  epoch: number;
  leaseMs: number;
}

/** Where a run is in its steps. The lock keeps it, so a takeover goes on from there. */
export interface Position {
  mode: Mode;
  /** The step that was entered last. */
  step?: string;
  /** For an abort or a rollback: the verdict from which its steps follow. */
  undo?: unknown;
  /** Whether that step may have written. */
  begun?: boolean;
  /** Accepted requests that still need a verdict. */
  requested?: UndoQuestion['mode'][];
  /** No person has asked for the rollback among them. */
  unattended?: true;
}

export type StopControl = 'pause' | 'abort' | 'rollback';

export interface Locked {
  kind: 'claimed';
  lockRef: LockRef;
  /** The workflow that held the lock before, which should now end. */
  displaced?: string;
}

export interface Adopted extends Omit<Locked, 'kind'> {
  kind: 'adopted';
  input: RunOptions;
  plan: Plan;
  position: Position;
  view: RunView;
}

/** `vacant`: the holder finished meanwhile, or never got as far as saving a plan. */
export type TakeoverAnswer = Refused | Adopted | { kind: 'vacant' };

export interface Call {
  lockRef: LockRef;
  /** Rises with every activity that the workflow calls. */
  turn: number;
  /** The call before this one failed, so an attempt of it may still be running somewhere. */
  afterFailure: boolean;
  position: Position;
  view: RunView;
  /** Controls that no call has brought to the lock yet. If the run has been taken over, they are handed over. */
  unrecorded?: StopControl[];
}

export interface StepCall<Args = unknown> extends Call {
  args: Args;
  /** What the step saved in its previous call. */
  cursor?: string;
  /** The object on which the step had blocked, where an operator has just resumed it. */
  resumedFrom?: string;
  /** Where the step may begin only inside it. */
  window?: RunOptions['window'];
  /** A pause is pending, and would have stopped the run before this step. */
  pausing?: true;
  /** The step keeps to the window and the freeze of a workload cluster's owner. */
  disruptive?: true;
  /** Since when it has answered that it is `held`. */
  heldSince?: string;
  /** If the step only waits, the workflow can have it watched. */
  maySleep?: true;
}

export const WATCH_STEP = 'watchStep';

/** A call of a step that only waits. It cannot write. */
export interface WatchCall extends StepCall {
  /** The step's own. */
  activity: string;
  forMs: number;
  keepsLease: boolean;
}

export interface OwnerQuestion extends Omit<RunIdentity, 'workload'> {
  namespace: string;
  name: string;
  /** The run's own. */
  window?: RunOptions['window'];
  waitedMs: number;
}

/** `object` and `remedy` are shown if the wait ends in a block. */
export interface Waiting extends Omit<Blockage, 'cause'> {
  state: 'waiting';
  on: string;
  progress?: Progress;
  /** Only shown: no call is made, and nothing is written, because this has changed. */
  machines?: MachineList;
  /** It waits for people, as for a merge: it has no deadline, and looks again after this long. */
  askAgainInMs?: number;
  /** With that: when it must look again even if its worker has died, in ms since the epoch. */
  dueAt?: number;
  /** It is at a safe point, and waits for a window or the end of a freeze. */
  held?: true;
}

export type StepResult =
  | { state: 'done'; warnings?: string[]; warningReasons?: Reason[]; rolledMachines?: RolledMachines[] }
  | Waiting
  /** `controllersUp`: the step has brought them up again. `abort`: someone has declined the change. */
  | ({ state: 'blocked'; controllersUp?: boolean; abort?: true; machines?: MachineList } & Blockage);

/** After a takeover the old workflow is superseded, and the new one gets its controls. With no `by`, the lock was deleted. */
export type Displaced = { state: 'superseded'; by?: string } | { state: 'handedOver'; controls: StopControl[] };

export function describeLostLock(by: string | undefined): string {
  if (by) return `This workflow has stopped. Its lock now belongs to ${by}.`;
  return "This run's lock was deleted from pawl-system. Run the command again to finish.";
}

/** The step's last look wrote nothing. `isFree`: nobody bills this Temporal server's heartbeats. */
export type SleepOffer = { isFree?: true };

export type StepReport = (StepResult | Displaced) & { triedMs: number; cursor?: string; sleep?: SleepOffer };

/** `woken`: the step has to write, or the worker is stopping. */
export type WatchReport = StepReport | { state: 'woken'; triedMs: number; cursor?: string };

/** An activity gave no answer, so it may or may not have done its work. */
export interface Failed {
  state: 'failed';
  reason: string;
  triedMs: number;
}

export interface Marked {
  state: 'marked';
  controllersDown: boolean;
}

export interface UndoQuestion {
  mode: 'abort' | 'rollback';
  /** The step that the run is at, which may have begun. */
  step: { id: string; activity: string; args?: unknown; begun: boolean };
  /** True where the run could be paused here. */
  atSafePoint: boolean;
  /** The run is blocked, so it cannot simply go on to a safe point. */
  blocked: boolean;
  /** Nobody has looked at the run: it is `onFailure` that asks. */
  unattended?: true;
}

/** `needsPerson`: it would be allowed if someone asked for it. */
export type UndoVerdict<Undo = unknown> =
  { state: 'allowed'; undo: Undo } | ({ state: 'denied'; reason: string; needsPerson?: true } & Coded);

export function denied(code: string, text: Text): UndoVerdict<never> & { state: 'denied' } {
  const { message, facts } = reason(code, text);
  return { state: 'denied', reason: message, code, facts };
}
