import type { Command } from 'commander';
import { addClusterOptions } from '../../terminal/flags.js';
import { Exit, Output } from '../../terminal/output.js';
import { withRuns } from '../runs.js';

export function addHistoryCommand(program: Command): void {
  const command = program
    .command('history')
    .description(
      "show who asked for, approved and controlled each run; without --cluster, in all of a worker's management clusters",
    )
    .option('--search <words>', 'only the runs whose record has all these words')
    .option('--since <duration>', 'only the runs that were asked for within this time, such as 90d')
    .addHelpText('after', '\nIt exits 1 if a management cluster cannot be read, after it has printed the others.');
  addClusterOptions(command).action(() => history(command));
  command.options.find(({ long }) => long === '--output')?.choices(['text', 'json', 'csv']);
}

async function history(command: Command): Promise<void> {
  const flags = command.optsWithGlobals();
  const output = Output.of(command);
  const { readHistorySchema } = await import('../../api/history.js');
  const { checked } = await import('../../terminal/checked.js');
  const filter = checked(readHistorySchema.omit({ cluster: true }), { search: flags.search, since: flags.since });
  const { runs, faults } = await withRuns(command, async ({ clusters, history, target }) => {
    const names = (await clusters({ cluster: target.cluster })).clusters.map(({ name }) => name);
    return history(names, filter);
  });
  const { historyCsv, historyLines } = await import('../../terminal/history.js');
  output.result({ runs, faults }, () => (flags.output === 'csv' ? historyCsv(runs) : historyLines(runs)));
  for (const fault of faults) output.note(`Not read: ${fault}`);
  if (faults.length > 0) process.exitCode = Exit.refused;
}
