import type { Command } from 'commander';
import { addClusterOptions, wholeNumber } from '../../terminal/flags.js';
import { Output, table } from '../../terminal/output.js';

export function addListCommand(program: Command): void {
  const command = program
    .command('list')
    .description('list the unfinished runs, and the latest finished ones')
    .option('--limit <count>', 'how many finished runs', wholeNumber, 20);
  addClusterOptions(command).action(({ limit }) => list(command, limit));
}

async function list(command: Command, limit: number): Promise<void> {
  const { withRuns, summaryOf } = await import('../backend/index.js');
  const { summaryState } = await import('../render/run.js');
  await withRuns(command.optsWithGlobals(), { purpose: 'list', closed: limit }, async (found) => {
    const all = found.runs.map(summaryOf);
    const runs = [...all.filter((each) => each.unfinished), ...all.filter((each) => !each.unfinished).slice(0, limit)];
    const hasWorkloads = runs.some(({ workload }) => workload);
    const heading = ['RUN', 'TYPE', 'CLUSTER', ...(hasWorkloads ? ['WORKLOAD'] : []), 'STATE', 'TIME'];
    const rows = runs.map((each) => [
      each.run,
      each.type,
      each.cluster,
      ...(hasWorkloads ? [each.workload ?? '-'] : []),
      summaryState(each),
      each.time.replace(/\.\d+Z$/, 'Z'),
    ]);
    Output.of(command).result({ runs }, () => (rows.length > 0 ? table([heading, ...rows]) : ['There are no runs.']));
  });
}
