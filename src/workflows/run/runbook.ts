import type { RunSettings, UndoQuestion } from '../../api/activities.js';
import type { GatePoint } from '../../api/gates.js';
import type { RunOptions } from '../../api/options.js';
import type { Plan } from '../../api/run.js';

export interface StepTraits {
  /** Unique in a run. The lock stores it, so a release never renames one. */
  id: string;
  title: string;
  /**
   * Where the run may stop, for a pause or a closed window. `anywhere`: also while the step waits. `before` (the
   * default): until it has begun. `never`: the step before it left something half done, which this one must finish.
   */
  stops?: 'anywhere' | 'before' | 'never';
  /** Starts only inside the maintenance window. */
  disruptive?: boolean;
  /** Controllers are down while it runs. */
  controllersDown?: boolean;
  /** How long it is tried without progress. Default: the run's `timeouts.step`. */
  deadlineMs?: number;
  /** For a step that cannot work in slices: how long one call may take. */
  longestCallMs?: number;
  /**
   * Declares that the run can turn back from this step, and gives the argument of `undoSteps`. Where it gives nothing,
   * the kind's `judgeUndo` asks the cluster.
   */
  undo?(question: UndoQuestion): unknown;
  /** How many more of what its progress counts are left to later hops. */
  countAhead?: number;
  /** The gates of this point follow it. Where no step reaches `afterHop`, the last one does. */
  reaches?: { point: Exclude<GatePoint, 'before'>; version?: string };
}

export interface PlannedStep extends StepTraits {
  activity: string;
  args?: unknown;
  /** Set on a gate, of which the kind knows nothing: an abort or a rollback is judged as from that step of its own. */
  gate?: { judgedAs: UndoQuestion['step'] };
}

/** A step whose activity and arguments are checked against a kind's `steps`. */
export type StepOf<Steps> = {
  [Name in keyof Steps & string]: Steps[Name] extends (context: never, args: infer Args) => unknown
    ? StepTraits & { activity: Name } & (undefined extends Args ? { args?: Args } : { args: Args })
    : never;
}[keyof Steps & string];

export interface PlannedRun<Input, Details> {
  input: Input;
  plan: Plan<Details>;
  settings: RunSettings;
}

/** What a changing workflow does between taking its lock and releasing it. Both lists are pure functions of their arguments. */
export interface Runbook<Input extends RunOptions = RunOptions, Details = unknown, Undo = unknown> {
  /** Starts the id of its runs. */
  noun: string;
  steps(run: PlannedRun<Input, Details>): PlannedStep[];
  /** The steps of an abort or a rollback, given the verdict of the kind's `judgeUndo`. */
  undoSteps(run: PlannedRun<Input, Details>, undo: Undo): PlannedStep[];
}

/** For a list of steps, of which these are there only if `needed`. */
export function when<const Step>(needed: unknown, ...steps: Step[]): Step[] {
  return needed ? steps : [];
}
