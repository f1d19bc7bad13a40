import { type Command, Option } from 'commander';
import { addNoWaitOption, addServerOptions } from '../options.js';
import { addTargetOptions } from '../provider-flags.js';
import { addWindowOptions } from '../window-flags.js';

const RUN = "a fleet run's id, or its workflow's";

export function register(program: Command): void {
  registerFleet(program.command('fleet').description('upgrade many clusters in waves (needs a Temporal server)'));
  registerSchedule(program.command('schedule').description('upgrade regularly (needs a Temporal server)'));
}

function registerFleet(fleet: Command): void {
  const load = () => import('../fleet.js');
  const withFile = (name: string, description: string) =>
    addServerOptions(fleet.command(name).description(description)).requiredOption(
      '-f, --file <file>',
      "the fleet's waves and its upgrade, in YAML or JSON",
    );

  withFile('plan', 'show, cluster by cluster, what is installed, what would change and what is in the way').action(
    async (_flags, command) => (await load()).upgrade(command, { planOnly: true }),
  );
  addNoWaitOption(withFile('upgrade', 'plan every cluster, then upgrade them wave by wave'))
    .option('--dry-run', 'the same as `pawl fleet plan`')
    .option('--require-approval', 'wait for `pawl approve` before each wave that does not say otherwise')
    .option('--reason <text>', 'why, for the record')
    .option('--requested-by <name>', 'who asks, for the record (default: user@host)')
    .action(async (flags, command) => (await load()).upgrade(command, { planOnly: flags.dryRun }));
  addServerOptions(fleet.command('status').description("show a fleet run's clusters"))
    .argument('[run]', `${RUN} (default: the open one, else the latest)`)
    .action(async (run, _flags, command) => (await load()).status(command, run));
  addServerOptions(fleet.command('skip').description('leave clusters out of an open fleet run'))
    .argument('<run>', RUN)
    .argument('<clusters...>', 'as `pawl fleet status` shows them')
    .action(async (run, clusters, _flags, command) => (await load()).skip(command, run, clusters));
}

function registerSchedule(schedule: Command): void {
  const load = () => import('../schedule.js');
  const create = schedule
    .command('create')
    .description("upgrade a cluster's providers (by default to the newest patches), or run any input from a file")
    .argument('<name>')
    .optionsGroup('When:')
    .option('--cron <expression>', 'such as "0 22 * * mon-thu"; may be repeated', (each, all: string[] = []) => [
      ...all,
      each,
    ])
    .option('--every <duration>', 'such as 6h')
    .option('--catch-up <duration>', 'how late a run may still start after an outage of Temporal (default: 10m)')
    .option('--paused', 'create it paused');
  addWindowOptions(create)
    .optionsGroup('What:')
    .option('--cluster <name>', "the worker's name for the cluster")
    .option('-f, --file <file>', "a workflow's whole input, in YAML or JSON")
    .option('--type <workflow>', 'the workflow of --file (default: upgradeFleet if it has waves)')
    .option('--plan-only', 'only plan and report')
    .option('--require-approval', 'each run waits for `pawl approve` after its plan')
    .addOption(
      new Option('--on-failure <action>', 'what a step that cannot go on does').choices(['block', 'rollback']),
    );
  addServerOptions(addTargetOptions(create)).action(async (name) => (await load()).create(create, name));

  addServerOptions(schedule.command('list').description("list the schedules that start pawl's workflows")).action(
    async (_flags, command) => (await load()).list(command),
  );
  const changes = {
    pause: 'start no more runs until it is resumed',
    resume: 'start runs again',
    delete: 'delete a schedule; a run that has started goes on',
  } as const;
  for (const change of ['pause', 'resume', 'delete'] as const) {
    addServerOptions(schedule.command(change).description(changes[change]).argument('<name>')).action(
      async (name, _flags, command) => (await load()).change(command, name, change),
    );
  }
}
