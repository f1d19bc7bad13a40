import type { Position, RunSettings, StopControl, Ticket } from '../../api/activities.js';
import type { RunOptions } from '../../api/options.js';
import type { Reason } from '../../api/reasons.js';
import { nextOf, type Plan, type RolledMachines, type RunStatus, type RunView, warningFields } from '../../api/run.js';
import { nextActions } from './advice.js';
import { withGates } from './gates.js';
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
export interface Follower {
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
  /** Accepted controls that the claim does not show yet, and that a takeover would therefore miss. */
  unrecorded: StopControl[];
  resumed?: boolean;
  /** There is reason to ask the cluster again at once. */
  recheck?: boolean;
  cancelled?: boolean;
  input?: RunOptions;
  settings?: RunSettings;
  plan?: Plan;
  ticket?: Ticket;
  /** When the last notification of a block went out. */
  remindedAt?: number;
  followers?: Follower[];
  /** When each step began and ended, by its id. */
  times?: Record<string, { startedAt: string; endedAt?: string }>;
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

/** A wait keeps its start for as long as it is on the same thing. */
export function waitingOn({ message: on, code, facts }: Reason, before: RunView['waiting'], now: string) {
  return { on, code, facts, since: before?.on === on ? before.since : now };
}

/** The steps of the way that the run is going, ending with the release of its claim. */
export function stepsOf(runbook: Runbook, { input, plan, settings, position }: RunState): PlannedStep[] {
  if (!input || !plan || !settings || !(plan.changes || input.supersede)) return [];
  const brief = { input, plan, settings };
  const forward = position.mode === 'upgrade';
  const own = !plan.changes
    ? []
    : forward
      ? withGates(runbook.steps(brief), input)
      : runbook.undoSteps(brief, position.undo);
  const args = { outcome: OUTCOME_OF_MODE[position.mode] };
  return [...own, { id: RELEASE_STEP, title: 'Release the claim', activity: 'releaseRun', args, stops: 'never' }];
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
  };
}
