/** The commands that show runs. */
import type { Command } from 'commander';
import type { Runs } from '../../service/runs/index.js';
import { addClusterOptions, RUN_HELP, wholeNumber } from '../../terminal/flags.js';
import { Exit, inSeconds, Output, table } from '../../terminal/output.js';
import { settleCluster } from '../default-cluster.js';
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
  const optional = (cell = '-') => (hasWorkloads ? [cell] : []);
  const heading = ['RUN', 'TYPE', 'CLUSTER', ...optional('WORKLOAD'), 'STATE', 'TIME'];
  const rows = runs.map((each) => {
    const { run, type, cluster, workload, time } = each;
    return [run, type, cluster, ...optional(workload), summaryState(each), inSeconds(time)];
  });
  Output.of(command).result({ runs }, () => (rows.length > 0 ? table([heading, ...rows]) : ['There are no runs.']));
}

export function addHistoryCommand(program: Command): void {
  const command = program
    .command('history')
    .description(
      "show who asked for, approved and controlled each run; without --cluster, in all of a worker's management clusters",
    )
    .option('--search <words>', 'only the runs whose record has all these words')
    .option('--since <duration>', 'only the runs that were asked for within this time, such as 90d')
    .addHelpText('after', '\nIt exits 1 if a management cluster cannot be read, after it has printed the others.');
  addClusterOptions(command, ['csv']).action(() => history(command));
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
  if (id === undefined) await settleCluster(runs, command);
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
