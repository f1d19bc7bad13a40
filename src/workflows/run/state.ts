import type { LockRef, Position, RunSettings, SleepOffer, StopControl } from '../../api/activities.js';
import type { RunOptions } from '../../api/options.js';
import type { Reason } from '../../api/reasons.js';
import { type Advice, advice, control, joined, option, remedyOf } from '../../api/remedies.js';
import {
  awaitsOwner,
  nextOf,
  type Plan,
  type RolledMachines,
  type RunStatus,
  type RunView,
  warningFields,
} from '../../api/run.js';
import { withGates } from './gates.js';
import { estimateOf, type Mark, type Paces } from './pace.js';
import type { PlannedStep, Runbook } from './runbook.js';

const OUTCOME_OF_MODE = { upgrade: 'done', abort: 'aborted', rollback: 'rolledBack' } as const;
export const RELEASE_STEP = 'release';
const MOST_WARNINGS = 100;

/** How the current step has fared. */
export interface Effort {
  begun: boolean;
  /** Since its last progress. */
  triedMs: number;
  mostDone: number;
  failures: number;
  cursor?: string;
  resumedFrom?: string;
  /** Since when the step has been held at a safe point, for a window or a freeze. */
  heldSince?: string;
  /** Its last call found that it only waits. */
  sleep?: SleepOffer & { forPeople?: true; dueAt?: number };
  /** Kept out of the view, since the lock is written whenever that changes. */
  machines?: RunStatus['machines'];
  mark?: Mark;
}

export const NO_EFFORT: Effort = { begun: false, triedMs: 0, mostDone: 0, failures: 0 };

/** An accepted request to turn back. Only a verdict removes it. */
export interface UndoRequest {
  mode: 'abort' | 'rollback';
  /** It is a Temporal cancel. */
  cancel?: boolean;
  /** It is from `onFailure`, and not from a person. */
  unattended?: true;
  /** The id of the update that still waits for its answer. */
  update?: string;
  /** How asking the cluster for a verdict has failed so far. */
  asked?: { failures: number; triedMs: number };
}

/** A fleet that is told of the run's changes. */
export interface WatchingFleet {
  workflowId: string;
  /** It started the run, so Temporal gives it the result. */
  isParent?: true;
}

/** All that a run knows. It is JSON, and continue-as-new carries it, so fields are only ever added. */
export interface RunState {
  view: RunView;
  warningReasons: Reason[];
  rolledMachines?: RolledMachines[];
  position: Position;
  effort: Effort;
  turn: number;
  afterFailure: boolean;
  requests: UndoRequest[];
  /** Accepted controls that the lock does not show yet, and that a takeover would therefore miss. */
  unrecorded: StopControl[];
  resumed?: boolean;
  /** There is reason to ask the cluster again at once. */
  recheck?: boolean;
  cancelled?: boolean;
  input?: RunOptions;
  settings?: RunSettings;
  plan?: Plan;
  lockRef?: LockRef;
  /** When the last notification of a block went out. */
  remindedAt?: number;
  followers?: WatchingFleet[];
  /** When each step began and ended, by its id. */
  times?: Record<string, { startedAt: string; endedAt?: string }>;
  paces?: Paces;
}

export function startingState(view: RunView): RunState {
  const position = { mode: 'upgrade' } as const;
  return {
    view,
    warningReasons: [],
    position,
    effort: NO_EFFORT,
    turn: 0,
    afterFailure: false,
    requests: [],
    unrecorded: [],
  };
}

export function withWarnings({ warningReasons }: RunState, more: Reason[]): Reason[] {
  const distinct = new Map([...warningReasons, ...more].map((each) => [each.message, each]));
  return [...distinct.values()].slice(0, MOST_WARNINGS);
}

/** The steps of the way that the run is going, ending with the release of its lock. */
export function stepsOf(runbook: Runbook, { input, plan, settings, position }: RunState): PlannedStep[] {
  if (!input || !plan || !settings || !(plan.changes || input.supersede)) return [];
  const run = { input, plan, settings };
  const forward = position.mode === 'upgrade';
  const own = !plan.changes
    ? []
    : forward
      ? withGates(runbook.steps(run), input)
      : runbook.undoSteps(run, position.undo);
  const args = { outcome: OUTCOME_OF_MODE[position.mode] };
  return [...own, { id: RELEASE_STEP, title: 'Release the lock', activity: 'releaseRun', args, stops: 'never' }];
}

/** What an operator can do about a run now. */
export function nextActions({ run, phase, blocked, waiting }: RunView): Advice[] {
  const [resume, abort] = [control('resume', run), control('abort', run)];
  if (phase === 'awaitingApproval') {
    return [advice`Review the plan, then: ${control('approve', run)}`, advice`Or drop it: ${abort}`];
  }
  if (awaitsOwner({ phase, waiting }))
    return [advice`If the annotation has changed, look again now: ${resume}`, advice`Or stop here: ${abort}`];
  if (phase === 'paused') return [advice`Go on: ${resume}`, advice`Or stop here: ${abort}`];
  if (phase !== 'blocked') return [];
  return [
    ...(blocked?.remedy ? [joined([remedyOf(blocked)])] : []),
    advice`Try the step again: ${resume}`,
    blocked?.noRollback
      ? advice`A rollback is not possible. ${blocked.noRollback}`
      : advice`Or go back: ${control('rollback', run)}`,
    advice`Or replace the plan: start again with ${option('supersede', run)}`,
  ];
}

export function viewOf({ view }: RunState): RunView {
  return { ...view, ...nextOf(nextActions(view)) };
}

/** Notes the times, where the run has left the step `before`. */
export function withTimes(state: RunState, before: string | undefined, now: string): RunState {
  const { step } = state.view;
  if (step?.id === before) return state;
  const times = { ...state.times };
  if (before && times[before]) times[before] = { ...times[before], endedAt: now };
  if (step) times[step.id] = { startedAt: step.since };
  return { ...state, times };
}

export function statusOf(runbook: Runbook, state: RunState): Omit<RunStatus, 'accepts'> {
  const steps = stepsOf(runbook, state);
  const { outcome, step, pending } = state.view;
  const ranToEnd = outcome === OUTCOME_OF_MODE[state.position.mode] && step?.id === RELEASE_STEP;
  const at = ranToEnd ? steps.length : steps.findIndex(({ id }) => id === step?.id);
  return {
    ...viewOf(state),
    pending: state.requests.find(({ asked }) => asked)?.mode ?? pending,
    steps: steps.map(({ id, title }, index) => ({
      id,
      title,
      state: index < at ? 'done' : index === at ? 'current' : 'todo',
      ...state.times?.[id],
    })),
    ...warningFields(state.warningReasons),
    plan: state.plan,
    waivers: state.input?.waive,
    machines: outcome ? undefined : state.effort.machines,
    estimate: estimateOf(state, steps[at]),
  };
}
