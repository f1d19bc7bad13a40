/** The management cluster of a command that is about one, and names none. */
import type { Command } from 'commander';
import { Refusal } from '../api/errors.js';
import { listed } from '../api/reasons.js';
import type { Runs } from '../service/runs/index.js';
import { defaultCluster } from '../terminal/flags.js';
import { Output } from '../terminal/output.js';

/**
 * With a Temporal server: `PAWL_CLUSTER`, else the worker's only cluster, is from now on taken for `--cluster`.
 * With neither, the target stays without a cluster. A command for which no `--cluster` means all does not call this.
 */
export async function settleCluster(runs: Pick<Runs, 'target' | 'clusters'>, command: Command): Promise<void> {
  const { target } = runs;
  if (target.cluster !== undefined) return;
  const { note } = Output.of(command);
  const named = defaultCluster();
  const cluster = named ?? (await onlyCluster(runs, note));
  if (cluster === undefined) return;
  target.cluster = cluster;
  takeAsCluster(command, cluster, named ? 'from PAWL_CLUSTER' : "the worker's only one");
}

export function takeAsCluster(command: Command, cluster: string, why: string): void {
  Output.of(command).note(`Management cluster: "${cluster}", ${why}.`);
  // A command that this one advises must mean the same in another shell, and once the worker has a second cluster.
  command.setOptionValueWithSource('cluster', cluster, 'cli');
}

async function onlyCluster({ clusters }: Pick<Runs, 'clusters'>, note: Output['note']): Promise<string | undefined> {
  try {
    const names = (await clusters()).clusters.map(({ name }) => name);
    if (names.length === 1) return names[0];
    note(`The worker's management clusters: ${listed(names) || 'none'}.`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    note(`The worker's management clusters are not known. ${error.causes[0]?.message}`);
  }
  return undefined;
}
