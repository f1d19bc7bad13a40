import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startTemporal } from '../../../lab/temporal.js';
import { waitFor } from '../../../lab/wait.js';
import { listSchedules } from '../../../src/service/schedule/schedules.js';
import { updateSchedule } from '../../../src/service/schedule/update.js';
import { connectClient } from '../../../src/service/temporal/connection.js';
import { describeRunWorkflow, openRuns } from '../../../src/service/temporal/runs.js';
import { plainServer } from '../../../src/service/temporal/server.js';
import { runHere } from '../../cli/in-process.js';
import { jsonOf } from '../../cli/support.js';
import { folderWith } from '../../lib/text/support.js';

const namespace = 'default';
let temporal;
let client;
let otherTeam;

beforeAll(async () => {
  temporal = await startTemporal({
    args: ['--dynamic-config-value=history.transferProcessorEnsureCloseBeforeDelete=false'],
  });
  client = await connectClient(plainServer(temporal.address));
  const encode = async (payloads) =>
    payloads.map(({ data }) => ({ metadata: { encoding: Buffer.from('binary/encrypted') }, data }));
  otherTeam = new Client({
    connection: client.connection,
    dataConverter: { payloadCodecs: [{ encode, decode: encode }] },
  });
});
afterAll(async () => {
  await client?.connection.close();
  await temporal?.stop();
});

const schedule = (owner, scheduleId, workflowType, memo?) =>
  owner.schedule.create({
    ...{ scheduleId, memo, spec: {} },
    action: { type: 'startWorkflow', workflowType, taskQueue: scheduleId, args: [{ cluster: 'prod' }] },
  });

async function isListed(id) {
  const { schedules } = await client.workflowService.listSchedules({ namespace });
  return schedules.some(({ scheduleId }) => scheduleId === id);
}

test("another team's encrypted memos break no list", async () => {
  await schedule(client, 'ours', 'upgradeProviders');
  await schedule(otherTeam, 'theirs', 'bill', { customer: 'x' });
  await waitFor('both', async () => (await isListed('ours')) && isListed('theirs'));
  expect((await listSchedules(client)).map(({ name }) => name)).toEqual(['ours']);

  const start = (owner, workflowId, memo) => owner.workflow.start('upgradeFleet', { workflowId, taskQueue: 'q', memo });
  await start(otherTeam, 'their-fleet', { customer: 'x' });
  await start(client, 'our-fleet', { pawl: { run: 'fleet-1' } });
  const query = "WorkflowType = 'upgradeFleet'";
  await waitFor('both', async () => (await client.workflow.count(query)).count === 2);
  expect(await openRuns(client, 'q')).toEqual([{ run: 'fleet-1', type: 'upgradeFleet' }]);
  expect(await describeRunWorkflow(client, 'their-fleet')).toMatchObject({ open: true, memo: undefined });
});

/** Ends a schedule's run well, and removes it as retention would. */
async function succeedAndRemove(name, meanwhile = () => {}) {
  const handle = await schedule(client, name, 'upgradeProviders');
  await handle.trigger('SKIP');
  const { workflowService: service } = client;
  const { taskToken, workflowExecution } = await client.withDeadline(Date.now() + 60_000, () =>
    service.pollWorkflowTaskQueue({ namespace, taskQueue: { name } }),
  );
  await waitFor('the schedule to note it', async () => (await handle.describe()).info.recentActions.length > 0);
  await waitFor('the list', () => isListed(name));
  const commands = [{ commandType: 4, completeWorkflowExecutionCommandAttributes: {} }];
  await service.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
  await meanwhile(handle);
  await service.deleteWorkflowExecution({ namespace, workflowExecution });
  await waitFor('its removal', async () => !(await describeRunWorkflow(client, workflowExecution.workflowId)));
  return handle;
}

const stateOf = async (name) => (await listSchedules(client)).find((each) => each.name === name).recent[0].state;
const noted = (handle) =>
  waitFor(
    'the schedule to see the end',
    async () => (await handle.describe()).raw.info.recentActions[0].startWorkflowStatus !== 1,
  );

test('a run that retention has removed is never called failed', async () => {
  const unseen = await succeedAndRemove('unseen');
  expect(await stateOf('unseen')).toBe('unknown');
  await noted(unseen);
  expect(await stateOf('unseen')).toBe('unknown');

  await succeedAndRemove('seen', noted);
  expect(await stateOf('seen')).toBe('succeeded');
});

describe('the commands of one schedule', () => {
  const schedules = (...args: string[]) => runHere(['schedule', ...args], { TEMPORAL_ADDRESS: temporal.address });
  const json = async (...args: string[]) => jsonOf(await schedules(...args, '-o', 'json'));
  const codeOf = async (status, ...args: string[]) =>
    jsonOf(await schedules(...args, '-o', 'json'), status).causes[0].code;
  const create = (name, ...flags: string[]) => json('create', name, '--cluster=prod', '--cron=0 22 1 1 *', ...flags);

  test('an update changes what it names, and keeps the rest with the state and the runs', async () => {
    await create('a', '--time-zone=Europe/Berlin', '--min-age=7d', '--catch-up=20m', '--window=22:00-04:00');
    await client.schedule.getHandle('a').update((old) => ({ ...old, spec: { ...old.spec, jitter: 1000 } }));
    await json('pause', 'a');
    const { workflowId, follow } = await json('trigger', 'a');
    expect(follow).toContain(workflowId);
    expect(await codeOf(1, 'trigger', 'a')).toBe('schedule/run-open');
    const { revision: _, ...before } = await json('describe', 'a');
    expect(before).toMatchObject({ paused: true, recent: [{ workflowId, state: 'running' }], catchUp: '20m' });

    const policy = { upTo: 'patch', minAge: '14d' };
    const { input } = before;
    expect(await json('update', 'a', '--min-age=14d')).toMatchObject({
      ...before,
      input: { ...input, policy },
      next: expect.anything(),
    });
    const moved = await json('update', 'a', '--every=6h', '--unset=window,policy.minAge', '--core=cluster-api:v1.2.3');
    expect(moved).toMatchObject({ when: 'every 6h', timeZone: 'Europe/Berlin', note: before.note, paused: true });
    expect(moved.input).toEqual({
      ...input,
      window: undefined,
      contract: undefined,
      policy: { upTo: 'patch' },
      providers: { 'cluster-api': 'v1.2.3' },
    });
    const { spec } = await client.schedule.getHandle('a').describe();
    expect(spec).toMatchObject({ jitter: 1000, calendars: [], intervals: [{ every: 21_600_000 }] });
    expect((await schedules('describe', 'a')).stdout).toMatch(
      /^State: +paused \(Paused by .*every 6h.* running +pawl\/schedule\/a-/ms,
    );
  });

  test('an update that is refused leaves the schedule as it was', async () => {
    const { revision: _, ...created } = await create('b', '--plan-only');
    const file = join(folderWith({ input: 'cluster: prod\ncontract: latest\nhodl: 3s\n' }), 'input');
    expect(await codeOf(2, 'update', 'b')).toBe('usage/no-change');
    expect(await codeOf(1, 'update', 'nobody', '--every=1h')).toBe('schedule/not-found');
    expect(await codeOf(2, 'update', 'b', '--hold=3')).toBe('input/invalid');
    expect(await codeOf(2, 'update', 'b', '--unset=planonly')).toBe('usage/unset-unknown');
    expect(await codeOf(1, 'update', 'b', '--cron=0 25 * * *')).toBe('schedule/rejected');
    expect(await codeOf(1, 'update', 'b', '--cron=0 0 30 2 *', '--hold=1s')).toBe('schedule/never-due');
    expect((await schedules('update', 'b', '-f', file)).stderr).toContain(`"hodl". See line 3 of ${file}.`);
    expect(await json('describe', 'b')).toEqual({ ...created, revision: expect.anything() });

    writeFileSync(file, 'cluster: dev\ncontract: latest\n');
    const { input } = await json('update', 'b', '-f', file);
    expect(input).toEqual({ cluster: 'dev', contract: 'latest', planOnly: true, requestedBy: 'schedule b' });
  });

  test('an update undoes no pause that came between its read and its write', async () => {
    const seen = await create('c');
    const request = { name: 'c', type: seen.type, input: { ...seen.input, hold: '1s' }, timeZone: 'UTC' };
    const { workflowService: service } = client;
    const write = service.updateSchedule.bind(service);
    vi.spyOn(service, 'updateSchedule').mockImplementationOnce(async (update) => {
      await json('pause', 'c');
      return write(update);
    });
    await expect(updateSchedule(client, seen, request)).rejects.toThrow('Someone else has changed');
    await expect(updateSchedule(client, seen, request)).rejects.toThrow('Someone else has changed');
    expect(await json('describe', 'c')).toEqual(expect.objectContaining({ paused: true, input: seen.input }));
  });

  test('a signed schedule does not lose its signature to someone who is not logged in', async () => {
    const args = [{ cluster: 'prod', contract: 'current', signed: { request: 'a.b.c' } }];
    const action = { type: 'startWorkflow', workflowType: 'upgradeProviders', taskQueue: 'q', args };
    await client.schedule.create({ scheduleId: 'd', spec: {}, action });
    expect(await codeOf(1, 'update', 'd', '--every=1h')).toBe('schedule/would-be-unsigned');
    expect((await schedules('describe', 'd')).stdout).not.toContain('a.b.c');
  });
});

test('a server that is too old for controls is refused', async () => {
  const connect = Connection.connect.bind(Connection);
  const claiming = (serverVersion) => {
    vi.spyOn(Connection, 'connect').mockImplementationOnce(async (options) => {
      const connection = await connect(options);
      connection.workflowService.getSystemInfo = async () => ({ serverVersion });
      return connection;
    });
    return connectClient(plainServer(temporal.address)).then(({ connection }) => connection.close());
  };
  await expect(claiming('1.24.3')).rejects.toThrow(/is version 1.24.3, and pawl needs 1.25 or later/);
  for (const version of ['1.25.0', '1.31.0-151.2', '2.0.0', ''])
    await expect(claiming(version)).resolves.toBeUndefined();
});
