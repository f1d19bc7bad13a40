import type { Command } from 'commander';
import type { Runs } from '../../service/runs/index.js';
import { addClusterOptions, RUN_HELP } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { withRuns } from '../runs.js';

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description("show a run's state, and what to do next")
    .argument('[run]', RUN_HELP)
    .option('--diff', "show the run's plan, with objects and fields, if its workflow is still there");
  addClusterOptions(command).action((id) => withRuns(command, (runs) => status(runs, command, id)));
}

async function status(runs: Runs, command: Command, id: string | undefined): Promise<void> {
  const { choose, summaryOf } = await import('../../service/runs/index.js');
  const { reportFleetStatus, reportStatus } = await import('../render/report.js');
  const output = Output.of(command);
  const { cluster } = runs.target;
  const found = await runs.find({ purpose: 'status', id, closed: 1 });
  const known = choose(found, id) ?? found[0];
  if (!known) return output.result({ cluster, run: null }, () => [`There has been no run on "${cluster}".`]);
  if (known.type === 'upgradeFleet' && known.workflow)
    return reportFleetStatus(command, await runs.fleetStatus(known.workflow));
  // The last status of a terminated run that holds no lock would offer controls that nothing takes.
  const { status: shown, unserved } = known.terminated && !known.lock ? {} : await runs.statusOf(known);
  if (unserved) output.note(`${unserved.message} This is what was recorded last.${shown ? '' : ` ${unserved.remedy}`}`);
  reportStatus(command, summaryOf(known), shown);
}
