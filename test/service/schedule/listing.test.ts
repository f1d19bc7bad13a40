import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { startTemporal } from '../../../lab/temporal.js';
import { waitFor } from '../../../lab/wait.js';
import { listSchedules } from '../../../src/service/schedule/schedules.js';
import { connectClient } from '../../../src/service/temporal/connection.js';
import { describeRunWorkflow, openRuns } from '../../../src/service/temporal/runs.js';
import { plainServer } from '../../../src/service/temporal/server.js';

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
