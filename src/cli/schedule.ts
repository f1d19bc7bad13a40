import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import type { CheckedRequest } from '../activities/fleet.js';
import { Refusal } from '../api/errors.js';
import { isJsonObject, type JsonObject } from '../kube/objects.js';
import { parseScheduleRequest, SCHEDULED_TYPES, type ScheduleRequest } from '../service/schedule/request.js';
import { changeSchedule, createSchedule, listSchedules, type ScheduleView } from '../service/schedule/schedules.js';
import { isNamed } from '../service/temporal/runs.js';
import { type ServerAccess, withServer } from './actions.js';
import { readInputFile } from './input-file.js';
import { given, whoAmI } from './options.js';
import { Output, table, UsageError } from './output.js';
import { targetInputOf } from './provider-flags.js';
import { windowOf } from './window-flags.js';

const WHAT = 'A schedule';
const CHECK_MS = 15_000;
const ACTIVITY_QUEUE = 2;

export async function create(command: Command, name: string): Promise<void> {
  const output = Output.of(command);
  const request = await requestOf(command, name);
  await withServer(command, WHAT, async (server) => {
    const checked = await askWorker(server, request);
    if (checked?.causes.length) throw new Refusal(checked.causes);
    if (!checked) output.note(`Warning: no worker answers on "${server.taskQueue}", so no cluster's name was checked.`);
    const view = await createSchedule(server.client, request, checked?.taskQueue ?? server.taskQueue);
    output.result(view, () => [
      `Created the schedule "${view.name}"${view.paused ? ', paused' : ''}: ${view.type} on ${view.target}.`,
      `Input: ${JSON.stringify(view.input)}`,
      `Next:  ${view.next.map((time) => localTime(time, view)).join(', ')} (${view.timeZone})`,
    ]);
  });
}

export function list(command: Command): Promise<void> {
  return withServer(command, WHAT, async ({ client }) => {
    const schedules = await listSchedules(client);
    const rows = schedules.map((view) => {
      const { name, type, target, when = '-', timeZone, paused, next, recent } = view;
      const last = recent[0] ? `${localTime(recent[0].at, view)} ${recent[0].state}` : '-';
      return [name, type, target, when, timeZone, paused ? 'paused' : next[0] ? localTime(next[0], view) : '-', last];
    });
    const warnings = schedules.flatMap(({ name, warnings }) => warnings.map((each) => `Warning: ${name}: ${each}`));
    Output.of(command).result({ schedules }, () =>
      rows.length > 0
        ? [...table([['NAME', 'TYPE', 'TARGET', 'WHEN', 'ZONE', 'NEXT', 'LAST'], ...rows]), ...warnings]
        : ['There are no schedules.'],
    );
  });
}

export function change(command: Command, name: string, what: 'pause' | 'resume' | 'delete'): Promise<void> {
  return withServer(command, WHAT, async ({ client }) => {
    const done = { pause: 'Paused', resume: 'Resumed', delete: 'Deleted' }[what];
    const view = await changeSchedule(client, name, what, `${done} by ${whoAmI()}`);
    const open = what === 'resume' ? undefined : view.recent.find(({ state }) => state === 'running');
    Output.of(command).result(view, () => [
      `${done} the schedule "${name}".`,
      ...(open ? [`Its run goes on: pawl status ${open.workflowId}`] : []),
    ]);
  });
}

async function requestOf(command: Command, name: string): Promise<ScheduleRequest> {
  const flags = command.opts();
  const { cron, every, catchUp, paused, timeZone, planOnly, requireApproval } = flags;
  const { type, input } = flags.file ? await fromFile(command) : fromFlags(command);
  const ofRun = given({ window: windowOf(flags), onFailure: flags.onFailure });
  const { upgrade } = input;
  const whole = {
    requestedBy: `schedule ${name}`,
    ...input,
    ...given({ planOnly, requireApproval }),
    ...(type === 'upgradeFleet' ? isJsonObject(upgrade) && { upgrade: { ...upgrade, ...ofRun } } : ofRun),
  };
  try {
    return parseScheduleRequest({ name, type, input: whole, cron, every, catchUp, paused, timeZone }, Date.now());
  } catch (error) {
    throw error instanceof Refusal ? new UsageError(error.causes) : error;
  }
}

/** Unattended, it goes no further than patches unless the flags say where to. */
function fromFlags(command: Command): { type: string; input: JsonObject } {
  const { cluster, type } = command.opts();
  if (type) throw new UsageError('--type says what --file holds, and there is no --file.', 'Give both, or neither.');
  if (!cluster) throw new UsageError('The schedule does not say what to upgrade.', 'Give --cluster NAME, or --file.');
  const target = targetInputOf(command);
  const cautious = { contract: 'current', policy: { upTo: 'patch', ...(target.policy as object | undefined) } };
  return {
    type: 'upgradeProviders',
    input: { cluster, ...target, ...(!target.contract && !target.providers && cautious) },
  };
}

async function fromFile(command: Command): Promise<{ type: string; input: JsonObject }> {
  const { file, cluster, type } = command.opts();
  if (cluster || Object.keys(targetInputOf(command)).length > 0) {
    throw new UsageError(
      '--file holds the whole input, so --cluster and target flags do not apply.',
      'Put them in it.',
    );
  }
  const input = await readInputFile(file);
  if (type || 'waves' in input) return { type: type ?? 'upgradeFleet', input };
  throw new UsageError(
    `${file} is no fleet, so its workflow must be named.`,
    `Give --type ${SCHEDULED_TYPES.join('|')}.`,
  );
}

/** Only a worker knows the clusters' names and the checks that can be waived. Undefined where none answers. */
async function askWorker({ client, taskQueue }: ServerAccess, { type, input }: ScheduleRequest) {
  const { namespace } = client.options;
  const queue = { namespace, taskQueue: { name: taskQueue }, taskQueueType: ACTIVITY_QUEUE };
  if (!(await client.workflowService.describeTaskQueue(queue)).pollers?.length) return undefined;
  return client.workflow
    .execute<(request: object) => Promise<CheckedRequest>>('checkRequest', {
      taskQueue,
      workflowId: `pawl/check/${randomUUID()}`,
      args: [{ type, input }],
      workflowExecutionTimeout: CHECK_MS,
    })
    .catch((error: unknown) => {
      if (isNamed(error, 'WorkflowFailedError') && isNamed(error.cause, 'TimeoutFailure')) return undefined;
      throw error;
    });
}

function localTime(time: string, { timeZone }: ScheduleView): string {
  return new Date(time).toLocaleString('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
}
