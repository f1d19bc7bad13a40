import type { Command } from 'commander';
import { addClusterOptions, wholeNumber } from '../../terminal/flags.js';
import { inSeconds, Output, table } from '../../terminal/output.js';
import { withRuns } from '../runs.js';

export function addListCommand(program: Command): void {
  const command = program
    .command('list')
    .description('list the unfinished runs, and the latest finished ones')
    .option('--limit <count>', 'how many finished runs', wholeNumber, 20);
  addClusterOptions(command).action(({ limit }) => list(command, limit));
}

async function list(command: Command, limit: number): Promise<void> {
  const { summaryOf } = await import('../../service/runs/index.js');
  const { summaryState } = await import('../render/run.js');
  const all = (await withRuns(command, ({ find }) => find({ purpose: 'list', closed: limit }))).map(summaryOf);
  const runs = [...all.filter((each) => each.unfinished), ...all.filter((each) => !each.unfinished).slice(0, limit)];
  const hasWorkloads = runs.some(({ workload }) => workload);
  const heading = ['RUN', 'TYPE', 'CLUSTER', ...(hasWorkloads ? ['WORKLOAD'] : []), 'STATE', 'TIME'];
  const rows = runs.map((each) => [
    each.run,
    each.type,
    each.cluster,
    ...(hasWorkloads ? [each.workload ?? '-'] : []),
    summaryState(each),
    inSeconds(each.time),
  ]);
  Output.of(command).result({ runs }, () => (rows.length > 0 ? table([heading, ...rows]) : ['There are no runs.']));
}
