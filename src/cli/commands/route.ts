import { readFile, writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Route } from '../../api/route.js';
import { addClusterOptions, commaList, given, givenFlags, notEmpty } from '../../terminal/flags.js';
import { Exit, Output } from '../../terminal/output.js';
import { addProviderOptions, providersOf } from '../../upgrades/providers/commands/flags.js';
import { withRuns } from '../runs.js';

export function addRouteCommand(program: Command): void {
  const command = program
    .command('route')
    .description(
      "work out the stages that lead to a goal; without --cluster, for all of a worker's management clusters",
    )
    .optionsGroup('Goal:')
    .option('--kubernetes-version <version>', 'what every workload cluster is to reach: v1.36 or v1.36.2')
    .option('--contract <contract>', 'what the providers are to follow: such as v1beta2, or latest');
  addProviderOptions(command)
    .option(
      '--cluster-selector <labels>',
      "only the management clusters with these labels in the worker's configuration",
    )
    .option('-l, --selector <labels>', 'move only the workload clusters whose Cluster has these labels')
    .option('-n, --namespace <name>', 'move only the workload clusters of this namespace (default: all)')
    .optionsGroup('On the way:')
    .option(
      '--workers-skip-minors',
      'replace workers as seldom as skew allows; they can neither scale nor heal meanwhile',
    )
    .option('--image <image>', "the machine image, with {version} for each hop's version")
    .option('--repair', 'drop what each version has removed from bootstrap configurations')
    .option('--waive <checks>', 'ignore these failed checks, by name', commaList)
    .optionsGroup('Options:')
    .option('--write <file>', 'write the fleet file that runs the route', notEmpty)
    .option('--force', 'let --write replace a file that differs')
    .addHelpText('after', '\nIt changes no cluster. It exits 1 where a management cluster has no route.');
  addClusterOptions(command).action(() => route(command));
}

async function route(command: Command): Promise<void> {
  const { goalSchema } = await import('../../api/route.js');
  const { listClustersSchema } = await import('../../api/report.js');
  const { checked } = await import('../../terminal/checked.js');
  const { write, force, clusterSelector } = command.opts();
  const flags = 'kubernetesVersion contract namespace selector workersSkipMinors image repair waive'.split(' ');
  const goal = checked(goalSchema, { ...givenFlags(command, ...flags), ...given({ providers: providersOf(command) }) });
  checked(listClustersSchema, { clusterSelector });
  const found = await withRuns(command, (runs) => runs.route(goal, clusterSelector));
  const isWhole = found.blockers.length === 0;
  const written = write && isWhole && found.stages.length > 0 ? await writeFleet(write, found, force) : undefined;
  const { routeLines } = await import('../render/route.js');
  Output.of(command).result({ ...found, written }, () => routeLines(found, { asked: write, written }));
  if (!isWhole) process.exitCode = Exit.refused;
}

/** A fleet file is made to be edited, so one that is there is not lost without a word. */
async function writeFleet(file: string, route: Route, force: boolean | undefined): Promise<string> {
  const { fleetFileOf } = await import('../../fleet/route/fleet-file.js');
  const text = fleetFileOf(route);
  try {
    await writeFile(file, text, { flag: force ? 'w' : 'wx' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST')
      throw refusal('file/unwritable', say`Cannot write ${{ file }}: ${messageOf(error)}.`, 'Name another file.');
    if ((await readFile(file, 'utf8').catch(() => '')) !== text)
      throw refusal('file/exists', say`${{ file }} exists, and differs.`, 'Name another file, or add --force.');
  }
  return file;
}
