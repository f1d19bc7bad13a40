import type { Command } from 'commander';
import type { Outcome } from '../api/run.js';
import type { RunCommand } from './actions.js';
import type { Stop } from './follow.js';
import type { ClusterFlags } from './options.js';
import { Exit, Output } from './output.js';
import { refusalLines, resultLines, type Style, statusLines } from './render/run.js';

const SUCCESS: Outcome[] = ['done', 'nothingToDo', 'planned'];

export function styleOf(command: Command, run?: Pick<RunCommand, 'describe' | 'local'>): Style {
  const flags = command.optsWithGlobals<ClusterFlags & { diff?: boolean }>();
  const { kubeconfig = run?.local?.kubeconfig, kubeconfigContext, cluster, taskQueue } = flags;
  const reach = Object.entries({
    kubeconfig,
    'kubeconfig-context': kubeconfigContext,
    cluster,
    'task-queue': taskQueue,
  })
    .map(([flag, value]) => (value ? ` --${flag} ${quoted(value)}` : ''))
    .join('');
  return { diff: Boolean(flags.diff), describe: run?.describe, reach: reach + (flags.embedded ? ' --embedded' : '') };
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

/** Fit to be pasted into a shell. */
function quoted(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
