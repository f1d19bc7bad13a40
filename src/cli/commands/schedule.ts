import type { Command } from 'commander';
import { Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { subjectOf, workloadOf } from '../../api/run.js';
import type { JsonObject } from '../../kube/objects.js';
import type { ScheduleView } from '../../service/runs/index.js';
import type { ScheduleRequest } from '../../service/schedule/request.js';
import { addServerOptions, givenFlags, onFailureOption, whoAmI } from '../../terminal/flags.js';
import { Output, table } from '../../terminal/output.js';
import { addWindowOptions } from '../../terminal/window-flags.js';
import { addTargetOptions, targetInputOf } from '../../upgrades/providers/commands/flags.js';
import { runsOnServer } from '../runs.js';

const WHAT = 'A schedule';

const CHANGES = [
  { name: 'pause', done: 'Paused', help: 'start no more runs until it is resumed' },
  { name: 'resume', done: 'Resumed', help: 'start runs again' },
  { name: 'delete', done: 'Deleted', help: 'delete a schedule; a run that has started goes on' },
] as const;

export function addScheduleCommand(program: Command): void {
  const schedule = program.command('schedule').description('upgrade regularly (needs a Temporal server)');
  const creating = schedule
    .command('create')
    .description(
      "upgrade a management cluster's providers (by default to the newest patches), or run any input from a file",
    )
    .argument('<name>', "the schedule's id")
    .optionsGroup('When:')
    .option('--cron <expression>', 'such as "0 22 * * mon-thu"; may be repeated', (each, all: string[] = []) => [
      ...all,
      each,
    ])
    .option('--every <duration>', 'such as 6h')
    .option('--catch-up <duration>', 'how late a run may still start after an outage of Temporal (default: 10m)')
    .option('--paused', 'create it paused');
  addWindowOptions(creating)
    .optionsGroup('What:')
    .option('--cluster <name>', "the worker's name for the management cluster")
    .option('-f, --file <file>', "a workflow's whole input, in YAML or JSON")
    .option('--type <workflow>', 'the workflow of --file (default: upgradeFleet if it has waves)')
    .option('--plan-only', 'only plan and report')
    .option('--require-approval', 'each run waits for `pawl approve` after its plan')
    .addOption(onFailureOption());
  addServerOptions(addTargetOptions(creating)).action((name) => create(creating, name));

  addServerOptions(schedule.command('list').description("list the schedules that start pawl's workflows")).action(
    (_flags, command) => list(command),
  );
  for (const each of CHANGES) {
    const command = schedule.command(each.name).description(each.help).argument('<name>', "the schedule's id");
    addServerOptions(command).action((name) => change(command, name, each));
  }
}

async function create(command: Command, name: string): Promise<void> {
  const output = Output.of(command);
  const request = await requestOf(command, name);
  const runs = await runsOnServer(command, WHAT);
  const checked = await runs.checkRequest(request.type, request.input);
  if (checked?.causes.length) throw new Refusal(checked.causes);
  if (!checked)
    output.note(`Warning: no worker answers on "${runs.target.taskQueue}", so no cluster's name was checked.`);
  const input = await (await import('../login.js')).signedRequest(request.type, request.input as object, true);
  const view = await runs.createSchedule({ ...request, input }, checked?.taskQueue);
  output.result(view, () => [
    `Created the schedule "${view.name}"${view.paused ? ', paused' : ''}: ${view.type} on ${targetOf(view)}.`,
    `Input: ${JSON.stringify(request.input)}`,
    `Next:  ${view.next.map((time) => localTime(time, view)).join(', ')} (${view.timeZone})`,
  ]);
}

async function list(command: Command): Promise<void> {
  const schedules = await (await runsOnServer(command, WHAT)).schedules();
  const rows = schedules.map((view) => {
    const { name, type, when = '-', timeZone, paused, next, recent } = view;
    const last = recent[0] ? `${localTime(recent[0].at, view)} ${recent[0].state}` : '-';
    const due = next[0] ? localTime(next[0], view) : '-';
    return [name, type, targetOf(view), when, timeZone, paused ? 'paused' : due, last];
  });
  const warnings = schedules.flatMap(({ name, warnings }) => warnings.map((each) => `Warning: ${name}: ${each}`));
  Output.of(command).result({ schedules }, () =>
    rows.length > 0
      ? [...table([['NAME', 'TYPE', 'TARGET', 'WHEN', 'ZONE', 'NEXT', 'LAST'], ...rows]), ...warnings]
      : ['There are no schedules.'],
  );
}

async function change(command: Command, name: string, { name: what, done }: (typeof CHANGES)[number]): Promise<void> {
  const runs = await runsOnServer(command, WHAT);
  const view = await runs.changeSchedule(name, what, `${done} by ${whoAmI()}`);
  const open = what === 'resume' ? undefined : view.recent.find(({ state }) => state === 'running');
  Output.of(command).result(view, () => [
    `${done} the schedule "${name}".`,
    ...(open ? [`Its run goes on: pawl status ${open.workflowId}`] : []),
  ]);
}

async function requestOf(command: Command, name: string): Promise<ScheduleRequest> {
  const { parseScheduleRequest, SCHEDULED_TYPES } = await import('../../service/schedule/request.js');
  const { fleetWithFlags, runWithFlags } = await import('../scheduled-input.js');
  const flags = command.opts();
  const { asUsage } = await import('../../terminal/checked.js');
  const { type, input } = flags.file ? await fromFile(command, SCHEDULED_TYPES) : fromFlags(command);
  const whole = {
    requestedBy: `schedule ${name}`,
    ...(type === 'upgradeFleet' ? fleetWithFlags : runWithFlags)(input, flags),
    ...givenFlags(command, 'planOnly', 'requireApproval'),
  };
  const when = givenFlags(command, 'cron', 'every', 'catchUp', 'paused', 'timeZone');
  return asUsage(() => parseScheduleRequest({ name, type, input: whole, ...when }, Date.now()));
}

/** Unattended, it goes no further than patches unless the flags say where to. */
function fromFlags(command: Command): { type: string; input: JsonObject } {
  const { cluster, type } = command.opts();
  if (type)
    throw refusal(
      'usage/type-without-file',
      '--type says what --file holds, and there is no --file.',
      'Give both, or neither.',
    );
  if (!cluster)
    throw refusal('usage/no-target', 'The schedule does not say what to upgrade.', 'Give --cluster NAME, or --file.');
  const target = targetInputOf(command);
  const cautious = { contract: 'current', policy: { upTo: 'patch', ...(target.policy as object | undefined) } };
  return {
    type: 'upgradeProviders',
    input: { cluster, ...target, ...(!target.contract && !target.providers && cautious) },
  };
}

async function fromFile(command: Command, types: string[]): Promise<{ type: string; input: JsonObject }> {
  const { file, cluster, type } = command.opts();
  if (cluster || Object.keys(targetInputOf(command)).length > 0) {
    throw refusal(
      'usage/file-and-flags',
      '--file holds the whole input, so --cluster and target flags do not apply.',
      'Put them in it.',
    );
  }
  const input = await (await import('../input-file.js')).readInputFile(file);
  if (type || 'waves' in input) return { type: type ?? 'upgradeFleet', input };
  throw refusal(
    'usage/no-type',
    say`${{ file }} is not a fleet, so its workflow must be named.`,
    `Give --type ${types.join('|')}.`,
  );
}

function targetOf({ target, input }: ScheduleView): string {
  return subjectOf({ cluster: target, workload: workloadOf(input) }, '');
}

function localTime(time: string, { timeZone }: ScheduleView): string {
  return new Date(time).toLocaleString('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
}
