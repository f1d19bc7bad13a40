import type { Command } from 'commander';
import { addClusterOptions, RUN_HELP } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';

export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description('show where a run stands, and what to do next')
    .argument('[run]', RUN_HELP)
    .option('--diff', "show the run's plan, with objects and fields, where its workflow can be asked");
  addClusterOptions(command).action((id) => status(command, id));
}

async function status(command: Command, id: string | undefined): Promise<void> {
  const { withRuns, choose, fleetStatus, summaryOf, viewOf } = await import('../backend/index.js');
  const { reportFleetStatus, reportStatus } = await import('../render/report.js');
  await withRuns(command.optsWithGlobals(), { purpose: 'status', id, closed: 1 }, async (found) => {
    const { cluster } = found.target;
    const known = choose(found.runs, id) ?? found.runs[0];
    if (!known) Output.of(command).result({ cluster, run: null }, () => [`There has been no run on "${cluster}".`]);
    else if (known.type === 'upgradeFleet' && found.backend)
      reportFleetStatus(command, await fleetStatus(found.backend, known.run));
    else reportStatus(command, summaryOf(known), await viewOf(known, found));
  });
}
