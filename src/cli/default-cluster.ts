/** The management cluster of a command that is about one, and names none. */
import type { Command } from 'commander';
import { Refusal, refusal } from '../api/errors.js';
import { listed, say } from '../api/reasons.js';
import { advice, type Control, control } from '../api/remedies.js';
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

/** A control that names nothing may be meant for a fleet, and a default would send it to one of that fleet's runs. */
export async function assertNoOpenFleet(runs: Pick<Runs, 'target' | 'find'>, action: Control): Promise<void> {
  if (runs.target.cluster !== undefined) return;
  const [fleet] = await runs.find({ purpose: 'list', closed: 0, only: async ({ type }) => type === 'upgradeFleet' });
  if (!fleet) return;
  throw refusal(
    'usage/run-or-fleet',
    say`The fleet run ${{ run: fleet.run }} is open, so you must say which run you mean.`,
    advice`Name the fleet run by its id: ${control(action, fleet.run)}. For another run, give its id, which \`pawl list\` shows, or --cluster NAME.`,
  );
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
