import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/common';
import { NativeConnection } from '@temporalio/worker';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { createActivities } from '../../src/activities/index.js';
import { Progress } from '../../src/cli/progress.js';
import { Clusters } from '../../src/config/clusters.js';
import { workerConfigSchema } from '../../src/config/worker-config.js';
import { Backend } from '../../src/service/runs/backend.js';
import { findFleet } from '../../src/service/runs/find.js';
import { follow, followFleet } from '../../src/service/runs/follow.js';
import { fleetStatus } from '../../src/service/runs/status.js';
import { plainServer } from '../../src/service/temporal/server.js';
import { createWorker } from '../../src/service/temporal/worker.js';
import { startStandIns, UPGRADE, World } from './stand-ins.js';

let [rig, connection] = [];
beforeAll(async () => {
  rig = await startStandIns();
  connection = await NativeConnection.connect({ address: rig.temporal.address });
});
afterAll(async () => {
  await connection?.close();
  await rig?.stop();
});

/** A worker that can be stopped, whose runs get as far as `scaleDown`, and a command's way to it, with its calls counted. */
async function open(scaleDown) {
  const taskQueue = randomUUID();
  const world = new World();
  const standIns = world.activities();
  const clusters = new Clusters(workerConfigSchema.parse({ version: 1, clusters: { down: {}, up: {} } }), {});
  const activities = {
    ...createActivities({ clusters, log: pino({ level: 'silent' }), searchAttributes: [] }),
    ...standIns,
    async planRun(request) {
      const planned = await standIns.planRun(request);
      planned.plan.details.hops = [{}];
      return planned;
    },
    migrateCrds: async () => ({ state: 'done', triedMs: 0 }),
    scaleDown,
  };
  const worker = await createWorker({ connection, taskQueue, activities });
  const running = worker.run();
  const stop = () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return running;
  };
  onTestFinished(stop);
  const screen = {
    text: '',
    write(text) {
      screen.text += text;
      return true;
    },
  };
  const target = { mode: 'client', server: plainServer(rig.temporal.address), taskQueue };
  const backend = new Backend(target, new Progress(screen));
  const service = await backend.call(async (client) => client.workflowService);
  const [queries, histories, looks] = [
    'queryWorkflow',
    'getWorkflowExecutionHistoryReverse',
    'describeWorkflowExecution',
  ].map((method) => vi.spyOn(service, method).mock);
  return {
    ...{ world, backend, stop, queries, histories, screen },
    says: (text) => waitFor(`${text}`, () => text.test(screen.text), { timeoutMs: 60_000 }),
    async polls(count) {
      const until = looks.calls.length + count;
      await waitFor('the command to look again', () => looks.calls.length >= until);
    },
    async start(type, input) {
      const handle = await rig.client.workflow.start(type, { taskQueue, workflowId: randomUUID(), args: [input] });
      onTestFinished(() => handle.terminate());
      return { workflowId: handle.workflowId, runId: handle.firstExecutionRunId };
    },
  };
}

test('a fleet whose worker is gone says where controllers are down, and asks nothing while its runs move', async () => {
  let scaling = false;
  const { world, backend, stop, queries, says, polls, start } = await open(() => {
    scaling = true;
    return sleep(500, { state: 'waiting', on: 'a pod', triedMs: 0 });
  });
  world.faults.set('up', 'hangs');
  const ref = await start('upgradeFleet', { upgrade: UPGRADE, waves: [{ clusters: ['down', 'up'], concurrency: 2 }] });
  followFleet(backend, ref).catch(() => {});
  await waitFor('both runs', () => scaling && world.queues.has('up'));
  await polls(10);
  const before = queries.calls.length;
  await polls(30);
  // Only a machine that stalls gives cause for any.
  expect(queries.calls.length - before).toBeLessThan(3);

  const { run } = await rig.client.workflow.getHandle(world.childIdOf('down')).query('status');
  await stop();
  const all = `No worker is taking tasks.*Controllers are down on "down"\\..*\`pawl worker\`.*\n.*pawl resume ${run} --embedded`;
  const fleet = await findFleet(backend, ref.workflowId);
  const [refusal] = await Promise.all([fleetStatus(backend, fleet).catch((e) => e), says(new RegExp(all))]);
  const [{ check, code, message, remedy }] = refusal.causes;
  expect([check, code]).toEqual(['no-worker', 'no-worker/controllers-down']);
  expect(`${message} ${remedy}`).toMatch(new RegExp(all));
  expect(remedy.match(/pawl resume/g)).toHaveLength(1);
});

test('a following command asks once for each state: while a retry is due, and while the worker is gone', async () => {
  const { backend, stop, queries, histories, screen, says, polls, start } = await open(() => {
    throw ApplicationFailure.create({ message: 'Not now.', nextRetryDelay: '1h' });
  });
  const input = { cluster: 'down', certManagerVersion: 'v1.1.0' };
  follow(backend, await start(UPGRADE.type, input)).catch(() => {});
  await says(/\] Scale down/);
  await polls(12);
  const before = queries.calls.length;
  await polls(10);
  expect.soft(queries.calls.length - before).toBeLessThan(3);
  expect(screen.text).not.toContain('No worker');

  await stop();
  follow(backend, await start(UPGRADE.type, input)).catch(() => {});
  await says(/No worker is taking tasks/);
  await polls(20);
  expect(histories.calls).toHaveLength(1);
});
