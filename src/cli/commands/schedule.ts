import type { Command } from 'commander';
import { addServerOptions, commaList, notEmpty, onFailureOption } from '../../terminal/flags.js';
import { addWindowOptions } from '../../terminal/window-flags.js';
import { addTargetOptions, targetInputOf } from '../../upgrades/providers/commands/flags.js';

const actions = () => import('../schedule/actions.js');

const CHANGES = [
  ['pause', 'start no more runs until it is resumed'],
  ['resume', 'start runs again'],
  ['delete', 'delete a schedule; a run that has started goes on'],
] as const;

export function addScheduleCommand(program: Command): void {
  const schedule = program.command('schedule').description('upgrade regularly (needs a Temporal server)');
  const named = (name: string, description: string) =>
    schedule.command(name).description(description).argument('<name>', "the schedule's id");

  const creating = named(
    'create',
    "upgrade a management cluster's providers (by default to the newest patches), or run any input from a file",
  );
  addWhatOptions(addWhenOptions(creating).option('--paused', 'create it paused'));
  addServerOptions(creating).action(async (name) => (await actions()).create(creating, name, targetInputOf(creating)));

  const updating = addWhatOptions(addWhenOptions(named('update', 'change what the flags name, and keep the rest')));
  updating.option('--unset <keys>', 'take these out of its input, such as planOnly,window,policy.minAge', commaList);
  addServerOptions(updating).action(async (name) => (await actions()).update(updating, name, targetInputOf(updating)));

  addServerOptions(schedule.command('list').description("list the schedules that start pawl's workflows")).action(
    async (_flags, command) => (await actions()).list(command),
  );
  addServerOptions(named('describe', "show a schedule's times, input and last runs")).action(
    async (name, _flags, command) => (await actions()).describe(command, name),
  );
  addServerOptions(named('trigger', 'start its run now, unless its last one is still open')).action(
    async (name, _flags, command) => (await actions()).trigger(command, name),
  );
  for (const [what, help] of CHANGES)
    addServerOptions(named(what, help)).action(async (name, _flags, command) =>
      (await actions()).change(command, name, what),
    );
}

function addWhenOptions(command: Command): Command {
  return command
    .optionsGroup('When:')
    .option('--cron <expression>', 'such as "0 22 * * mon-thu"; may be repeated', (each, all: string[] = []) => [
      ...all,
      each,
    ])
    .option('--every <duration>', 'such as 6h')
    .option('--catch-up <duration>', 'how late a run may still start after an outage of Temporal (default: 10m)');
}

function addWhatOptions(command: Command): Command {
  addWindowOptions(command)
    .optionsGroup('What:')
    .option('--cluster <name>', "the worker's name for the management cluster", notEmpty)
    .option('-f, --file <file>', "a workflow's whole input, in YAML or JSON")
    .option('--type <workflow>', 'the workflow of --file (default: upgradeFleet if it has waves or stages)')
    .option('--plan-only', 'only plan and report')
    .option('--require-approval', 'each run waits for `pawl approve` after its plan')
    .addOption(onFailureOption());
  return addTargetOptions(command);
}
