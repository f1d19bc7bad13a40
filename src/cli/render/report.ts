import type { Command } from 'commander';
import { type Control, shellWord } from '../../api/remedies.js';
import { type Mode, type Outcome, type Phase, subjectOf } from '../../api/run.js';
import { type FleetResult, type FleetStatus, TROUBLED } from '../../fleet/state.js';
import type { RunSummary, ShownStatus, Started, Stop } from '../../service/runs/index.js';
import type { ClusterFlags } from '../../terminal/flags.js';
import { Exit, Output } from '../../terminal/output.js';
import type { LocalSettings } from '../../upgrades/kind.js';
import { fleetResultLines, fleetStatusLines } from './fleet.js';
import { refusalLines, resultLines, type Style, sinceText, statusLines, summaryState } from './run.js';

const SUCCESS: Outcome[] = ['done', 'nothingToDo', 'planned'];
const NEEDS_DECISION: Phase[] = ['blocked', 'awaitingApproval'];

/** The outcomes with which a control has done what it was asked. */
const WANTED: Record<Control, Outcome[]> = {
  pause: [],
  resume: ['done', 'nothingToDo'],
  approve: ['done'],
  abort: ['aborted'],
  rollback: ['rolledBack'],
};

export function styleOf(command: Command, local?: LocalSettings): Style {
  const flags = command.optsWithGlobals<ClusterFlags & { diff?: boolean }>();
  const { kubeconfig = local?.kubeconfig, kubeconfigContext, cluster, taskQueue } = flags;
  const reach = Object.entries({
    kubeconfig,
    'kubeconfig-context': kubeconfigContext,
    cluster,
    'task-queue': taskQueue,
  })
    .map(([flag, value]) => (value ? ` --${flag} ${shellWord(value)}` : ''))
    .join('');
  return { diff: Boolean(flags.diff), reach: reach + (flags.embedded ? ' --embedded' : '') };
}

/** Prints how a followed run stopped, and sets the exit status. `wanted` is what counts as success. */
export function report(command: Command, stop: Stop, style: Style, wanted = SUCCESS): void {
  const output = Output.of(command);
  if ('status' in stop) {
    output.result(stop.status, () => statusLines(stop.status, style));
    process.exitCode = Exit.needsOperator;
    return;
  }
  const { result } = stop;
  if (result.outcome === 'refused' && !output.json) output.note(refusalLines(result).join('\n'));
  else output.result(result, () => resultLines(result, style));
  process.exitCode = wanted.includes(result.outcome) ? Exit.done : Exit.refused;
}

/** Prints where a run stopped after a control. `mode` is the way that it was going before. */
export function reportControl(command: Command, action: Control, stop: Stop, mode: Mode = 'upgrade'): void {
  // To resume a run that is being undone is to ask for the rest of the undoing.
  const undone = action === 'resume' && mode !== 'upgrade' ? WANTED[mode] : [];
  report(command, stop, styleOf(command), [...WANTED[action], ...undone]);
  if (!('status' in stop)) return;
  const { phase, mode: now, pending } = stop.status;
  if (action === 'pause' && phase === 'paused') process.exitCode = Exit.done;
  if ((action === 'abort' || action === 'rollback') && now === 'upgrade' && !pending) process.exitCode = Exit.refused;
}

export function reportStart(command: Command, started: Started): void {
  Output.of(command).result(started, () => [
    `${started.attached ? 'Open' : 'Started'}: workflow ${started.workflowId}`,
  ]);
}

/** `view` is absent where neither a workflow nor a lock can tell more than `summary`. */
export function reportStatus(command: Command, summary: RunSummary, view: ShownStatus | undefined): void {
  const { run, type, time, unfinished, terminated } = summary;
  const shown = view && { ...view, terminated };
  Output.of(command).result(shown ?? summary, () =>
    shown
      ? statusLines(shown, styleOf(command))
      : [`Run ${run} (${type}) on ${subjectOf(summary)}: ${summaryState(summary)}, ${sinceText(time)}.`],
  );
  if (unfinished && (terminated || view?.noWorker || NEEDS_DECISION.includes((view ?? summary).phase)))
    process.exitCode = Exit.needsOperator;
}

export function reportFleetStatus(command: Command, status: FleetStatus): void {
  Output.of(command).result(status, () => fleetStatusLines(status));
  if (NEEDS_DECISION.includes(status.phase)) process.exitCode = Exit.needsOperator;
}

/** Prints how a followed fleet stopped, and sets the exit status. */
export function reportFleet(command: Command, stop: FleetResult | FleetStatus, aborting = false): void {
  const open = 'phase' in stop;
  Output.of(command).result(stop, () => (open ? fleetStatusLines(stop) : fleetResultLines(stop)));
  if (open) process.exitCode = Exit.needsOperator;
  else if (stop.outcome === 'aborted') process.exitCode = aborting ? Exit.done : Exit.refused;
  else if (stop.outcome === 'refused') process.exitCode = Exit.refused;
  else process.exitCode = TROUBLED.some((state) => stop.counts[state]) ? Exit.needsOperator : Exit.done;
}
