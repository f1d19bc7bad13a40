import type { Approval, ApprovalRule, ControlEntry, Person } from './approval.js';
import type { Blockage, Cause } from './errors.js';
import { type Coded, listed, type Reason } from './reasons.js';
import { type Advice, type Advised, type Control, textOf } from './remedies.js';
import type { OwnerRules } from './window.js';

export const TASK_QUEUE = 'pawl';

/** The type of a workflow that locks a cluster and changes it. Each kind of upgrade lists its own. */
export type RunType = string;

/** Names of the query, the updates and the signals that every changing workflow answers. */
export const Message = {
  status: 'status',
  pause: 'pause',
  resume: 'resume',
  approve: 'approve',
  abort: 'abort',
  rollback: 'rollback',
  /** Tells a blocked or paused run that its lock may have been taken over. */
  recheck: 'recheck',
  /** Asks a run to signal its changes and its end to a fleet. It takes that fleet's workflow id. */
  follow: 'follow',
} as const;

/** The optional argument of a control update. */
export interface ControlRequest {
  by?: string;
  /** For `approve`: the digest of the plan that was reviewed. */
  planDigest?: string;
  /** The console's signed word on who sends this. */
  statement?: string;
}

export interface ControlAnswer {
  message: string;
}

export interface Check extends Reason, Advised {
  /** Stable; a waiver names it. */
  name: string;
  /**
   * `unknown`: pawl cannot see a fact that the check needs, which refuses a plan that has a point of no return.
   * `unchecked`: pawl did not look, and a wrong guess can be mended during the run.
   * `deferred`: it needs an earlier step, such as a CRD that is not there yet.
   */
  level: 'pass' | 'warn' | 'fail' | 'unknown' | 'deferred' | 'waived' | 'unchecked';
  /** What it is about, where the waiver `NAME:SUBJECT` passes this finding alone. */
  subject?: string;
}

export interface Plan<Details = unknown> {
  type: RunType;
  cluster: string;
  /** The UID of `kube-system`. */
  uid: string;
  digest: string;
  /** False where there is no difference to make. */
  changes: boolean;
  /** What would change, a line each. */
  summary: string[];
  checks: Check[];
  /** The write after which a rollback is refused, if the plan has one. */
  pointOfNoReturn?: string;
  /** The id of the step that makes that write. Absent from the plans of earlier releases. */
  noReturnStep?: string;
  /** As the plan found them. The digest does not cover them, since a run reads them again. */
  ownerRules?: OwnerRules;
  /** No other run of the management cluster may be open beside this one. */
  alone?: true;
  details: Details;
}

/** What a plan does to one object. */
export interface ObjectDiff {
  object: string;
  action?: string;
  /** Such as the provider or the hop. */
  within?: string;
  fields?: string[];
}

export type Phase =
  'planning' | 'awaitingApproval' | 'waitingForWindow' | 'claiming' | 'running' | 'paused' | 'blocked' | 'finished';

/** Which way a run is going. */
export type Mode = 'upgrade' | 'abort' | 'rollback';

export type Outcome = 'done' | 'nothingToDo' | 'planned' | 'refused' | 'aborted' | 'rolledBack' | 'superseded';

export interface Ending {
  outcome: Outcome;
  message: string;
  causes?: Cause[];
}

export interface Progress {
  done: number;
  total: number;
  /** What is counted, such as `machines replaced`. */
  unit: string;
  /** The same by part, such as `control plane` and `workers`. */
  parts?: { name: string; done: number; total: number }[];
}

/** `old`: it has yet to be replaced. `joining`: it has no Node yet. `leaving`: it is being drained or deleted. */
export type MachineState = 'old' | 'joining' | 'notReady' | 'leaving' | 'replaced';

/** The Machines of the groups that a hop changes. */
export interface MachineList {
  /** Of them all. */
  counts: Partial<Record<MachineState, number>>;
  /** The first few: the one that the step waits on or is blocked by, then those in motion. */
  shown: { name: string; group: string; version?: string; state: MachineState; awaited?: true }[];
}

/** What is left of a step's `progress`, also in later hops, and how long each of those that were measured took. */
export interface Estimate {
  unit: string;
  left: number;
  measured: number;
  eachMs: number;
  /** When the count last rose, or its measuring began. */
  since: string;
}

export interface RunIdentity {
  run: string;
  type: RunType;
  cluster: string;
  /** `NAMESPACE/NAME`, for a run on a workload cluster. */
  workload?: string;
}

/** A run's state. Its lock keeps a copy, so it can be read from the cluster alone. Times are ISO 8601. */
export interface RunView extends RunIdentity {
  workflowId: string;
  startedAt: string;
  requestedBy?: string;
  /** Where the worker has verified who asked. */
  requester?: Person;
  reason?: string;
  approvedBy?: string;
  /** What the worker's configuration requires. For a fleet, this and `approvals` are about the latest wave that asked. */
  rules?: ApprovalRule[];
  approvals?: Approval[];
  /** The latest ones. The record has them all. */
  controls?: ControlEntry[];
  phase: Phase;
  since: string;
  mode: Mode;
  step?: { id: string; title: string; since: string };
  /** `failing`: the step meets errors and is being tried again. */
  waiting?: Coded & { on: string; since: string; progress?: Progress; failing?: boolean };
  /**
   * `noRollback` says why a rollback is not safe, where it is not, and `noRollbackReason` has that text's code and facts.
   * `awaitsVerdict`: the step is not at fault; the cluster does not say whether an accepted abort or rollback is safe.
   */
  blocked?: Blockage & { since: string; noRollback?: string; noRollbackReason?: Coded; awaitsVerdict?: true };
  controllersDown: boolean;
  /** A control that has been accepted and takes effect at the next safe point, or once the cluster answers. */
  pending?: 'pause' | 'abort' | 'rollback';
  /** What an operator can do now. */
  next: string[];
  /** The same, with its actions as data. */
  nextAdvice?: Advice[];
  outcome?: Outcome;
}

export function nextOf(nextAdvice: Advice[]): Pick<RunView, 'next' | 'nextAdvice'> {
  return { next: nextAdvice.map((each) => textOf(each)), nextAdvice };
}

export function warningFields(warningReasons: Reason[]): Pick<RunResult, 'warnings' | 'warningReasons'> {
  return { warnings: warningReasons.map(({ message }) => message), warningReasons };
}

/** The workload cluster that a run's input names, as `NAMESPACE/NAME`. The input need not have been checked. */
export function workloadOf(input: unknown): string | undefined {
  const { namespace, name } = (input ?? {}) as Record<string, unknown>;
  return typeof namespace === 'string' && typeof name === 'string' ? `${namespace}/${name}`.slice(0, 253) : undefined;
}

/** What a run changes, such as `"prod"`, or `default/web of "prod"`. `quote` goes around the cluster's name. */
export function subjectOf({ cluster, workload }: Pick<RunView, 'cluster' | 'workload'>, quote = '"'): string {
  return `${workload ? `${workload} of ` : ''}${quote}${cluster}${quote}`;
}

/** Someone stopped the run, or must see to it; no worker is expected to be active. */
export function awaitsOperator({ phase }: Pick<RunView, 'phase'>): boolean {
  return phase === 'paused' || phase === 'blocked';
}

/** A workload cluster's owner holds the run up, and may change their mind at any time. */
export function awaitsOwner({ phase, waiting }: Partial<Pick<RunView, 'phase' | 'waiting'>>): boolean {
  return phase === 'waitingForWindow' && OWNERS_CODES.includes(waiting?.code ?? '');
}

export const OWNERS_CODES = [
  ...['freeze/active', 'freeze/unreadable'],
  ...['window/owner-closed', 'window/no-overlap', 'window/unreadable'],
];

/** The answer to the query `status`. */
export interface RunStatus<Details = unknown>
  extends RunView,
    Pick<RunResult<Details>, 'warnings' | 'warningReasons' | 'plan'> {
  steps: { id: string; title: string; state: 'done' | 'current' | 'todo'; startedAt?: string; endedAt?: string }[];
  /** The controls that it would take now. An abort or a rollback may still be found unsafe. */
  accepts: Control[];
  result?: RunResult<Details>;
  /** The checks that its request lets it pass over. */
  waivers?: string[];
  /** As the current step last saw them. */
  machines?: MachineList & { seenAt: string };
  estimate?: Estimate;
}

/** Machines of one workload cluster that were replaced during a run that did not ask for it. */
export interface RolledMachines {
  /** `NAMESPACE/NAME`. */
  cluster: string;
  count: number;
}

export function describeRolledMachines(rolled: RolledMachines[]): string {
  const counts = listed(rolled.map(({ cluster, count }) => `${count} in ${cluster}`));
  return `Machines began to roll unexpectedly. Created or deleted during the run: ${counts}.`;
}

/** What a workflow returns or, where it fails, the first of its ApplicationFailure's details. */
export interface RunResult<Details = unknown> extends Ending, RunIdentity {
  /** Why it was refused. */
  causes: Cause[];
  warnings: string[];
  /** The same, with their codes and facts. */
  warningReasons?: Reason[];
  /** Absent where none did. A fleet halts on it. */
  rolledMachines?: RolledMachines[];
  plan?: Plan<Details>;
}

/** The workflow's memo, under the key `pawl`: finds a run through Temporal's list, with no worker. */
export interface RunMemo extends Pick<RunView, 'run' | 'cluster' | 'workload' | 'phase' | 'outcome'> {
  /** Absent until a worker of release 0.3.0 or later has changed the phase, and so has replayed the history. */
  format?: number;
  /** It only plans. Absent up to release 0.2.0. */
  planOnly?: true;
}

export const MEMO_FORMAT = 1;
/** In the memo of a workflow that a worker has started in place of one that it cannot replay: that one's first run id in Temporal. */
export const REPLACES_MEMO = 'pawlReplaces';
/** The search attribute that Temporal gives a schedule's workflows. */
export const SCHEDULED_BY = { name: 'TemporalScheduledById', type: 'KEYWORD' } as const;

/** What the cluster itself knows about its runs: the result of the workflow `listRuns`. */
export interface ClusterRuns {
  cluster: string;
  uid: string;
  /** Each holds a lock. `input` starts a workflow that can adopt it. */
  unfinished: { view: RunView; scope: string; input: Record<string, unknown> }[];
  /** Newest first. */
  finished: FinishedRun[];
  /** There are too many for one result. Ask again with this as `after`. */
  more?: string;
}

export interface FinishedRun {
  run: string;
  type: RunType;
  scope: string;
  outcome: Outcome;
  finishedAt: string;
}

export interface RunNotice extends RunIdentity, Pick<RunView, 'workflowId' | 'next' | 'nextAdvice'> {
  event: 'approvalNeeded' | 'refused' | 'blocked' | 'aborted' | 'rolledBack' | 'done' | 'planned';
  message: string;
  /** With `approvalNeeded`: that of each plan, and the checks that may be passed over. Unlike `message`, never cut. */
  pointsOfNoReturn?: string[];
  waivers?: string[];
  /** The run's page, where the worker's configuration names a console. */
  url?: string;
}
