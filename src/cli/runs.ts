/** Gives a command its `Runs`. `pawl --help` loads this file, so the rest waits until a command needs it. */
import type { Command } from 'commander';
import type { Runs } from '../service/runs/index.js';
import { defaultCluster } from '../terminal/flags.js';
import type { LocalSettings } from '../upgrades/kind.js';
import { takeAsCluster } from './default-cluster.js';

const load = () => Promise.all([import('../service/runs/index.js'), import('./progress.js')]);

/** In either mode. An embedded server that was needed ends with `work`. */
export async function withRuns<T>(command: Command, work: (runs: Runs) => Promise<T>, local?: LocalSettings) {
  const [{ runsOn, targetOf }, { Progress }] = await load();
  const flags = command.optsWithGlobals();
  const runs = runsOn(await targetOf(flags, local), new Progress());
  if (runs.target.mode === 'embedded' && !flags.cluster && !flags.kubeconfigContext && defaultCluster())
    takeAsCluster(command, runs.target.cluster, 'from PAWL_CLUSTER');
  return work(runs).finally(runs.close);
}

/** `what` needs a Temporal server, such as "A schedule". */
export async function runsOnServer(command: Command, what: string): Promise<Runs> {
  const [{ runsOn, serverTargetOf }, { Progress }] = await load();
  return runsOn(await serverTargetOf(command.opts(), what), new Progress());
}
