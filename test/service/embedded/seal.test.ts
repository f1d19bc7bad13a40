import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { ApplicationFailure, defaultPayloadConverter } from '@temporalio/common';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { Message } from '../../../src/api/run.js';
import { guardActivities } from '../../../src/service/embedded/seal/activities.js';
import { attemptFact } from '../../../src/service/embedded/seal/audit.js';
import { Guard } from '../../../src/service/embedded/seal/guard.js';
import { failOrphans } from '../../../src/service/embedded/seal/orphans.js';
import { connectSealed } from '../../../src/service/embedded/seal/seal.js';
import { EmbeddedServer } from '../../../src/service/embedded/server.js';
import { StateFolder } from '../../../src/service/embedded/state.js';
import { SILENT } from '../../../src/service/runs/observer.js';
import { watch } from '../../../src/service/runs/watch.js';
import { connectClient } from '../../../src/service/temporal/connection.js';
import { installRuntime } from '../../../src/service/temporal/runtime.js';
import { plainServer } from '../../../src/service/temporal/server.js';

const namespace = 'default';
const FOREIGN = /did not come from pawl/;
const home = mkdtempSync(join(tmpdir(), 'pawl-seal-'));
let [server, owner, stranger, connection, workflowBundle] = [];

beforeAll(async () => {
  const state = new StateFolder({ PAWL_HOME: home }, 'uid');
  await state.prepare();
  await state.seal();
  server = await EmbeddedServer.launch(state, () => {});
  const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
  workflowBundle = await bundleWorkflowCode({
    workflowsPath: beside('toy-workflow.ts'),
    workflowInterceptorModules: [beside('../../../src/workflows/interceptors.ts')],
    logger: new DefaultLogger('WARN'),
  });
  const address = await server.ready;
  installRuntime(pino({ level: 'silent' }));
  owner = await connectSealed(address, state);
  stranger = await connectClient(plainServer(address));
  connection = await NativeConnection.connect({ address });
});
afterAll(async () => {
  await connection?.close();
  await server?.stop();
  rmSync(home, { recursive: true });
});

/** A workflow on a task queue of its own, and the activities that the owner's worker has run for it. */
function toy(workflowId = randomUUID()) {
  const taskQueue = randomUUID();
  const ran = [];
  const poll = { namespace, taskQueue: { name: taskQueue } };
  const take = (method) => stranger.withDeadline(Date.now() + 60_000, () => stranger.workflowService[method](poll));
  return {
    workflowId,
    taskQueue,
    ran,
    start: (input = {}) => owner.client.workflow.start('toy', { workflowId, taskQueue, args: [input] }),
    takeWorkflowTask: () => take('pollWorkflowTaskQueue'),
    takeActivity: () => take('pollActivityTaskQueue'),
    async working(until, { work = () => {}, activities = true } = {}) {
      const worker = await Worker.create({
        ...{ connection, taskQueue, workflowBundle, maxCachedWorkflows: 0, enableNonLocalActivities: activities },
        dataConverter: { payloadCodecs: [owner.seal.codec] },
        interceptors: { activity: [guardActivities(owner)] },
        activities: { work: async (what) => [ran.push(what), await work(what)] },
      });
      return worker.runUntil(until);
    },
  };
}

async function finished(continuations = 0) {
  const run = toy();
  const handle = await run.start({ continuations });
  expect(await run.working(handle.result())).toBe('done');
  return { ...run, ref: { workflowId: run.workflowId, runId: handle.firstExecutionRunId } };
}

/** The attributes of the events of one kind, as anyone can read them. */
async function eventsOf({ workflowId, runId }, kind) {
  const { events } = await stranger.workflow.getHandle(workflowId, runId).fetchHistory();
  return events.flatMap((event) => event[`${kind}EventAttributes`] ?? []);
}

async function expectTerminated(run) {
  const ending = run.working(stranger.workflow.getHandle(run.workflowId).result());
  await expect(ending).rejects.toMatchObject({ cause: { message: expect.stringMatching(FOREIGN) } });
  expect(run.ran).toEqual([]);
}

test("the owner's workflow runs through its continuations, and a reset of the last does not", async () => {
  const run = await finished(2);
  expect(run.ran).toHaveLength(6);
  expect(await owner.guard.objectionTo(run.ref)).toBeUndefined();

  run.ran.length = 0;
  await stranger.workflowService.resetWorkflowExecution({
    ...{ namespace, requestId: randomUUID(), workflowTaskFinishEventId: 4 },
    workflowExecution: { workflowId: run.workflowId },
  });
  await expectTerminated(run);
});

/** As the server does, a day after an execution has closed. It takes up to a minute over it. */
async function remove(execution) {
  await owner.client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: execution });
  const reading = () => owner.client.workflowService.getWorkflowExecutionHistoryReverse({ namespace, execution });
  const isGone = async () => (await reading().catch((error) => error)).code === 5;
  await waitFor('it to be gone', isGone, { intervalMs: 200 });
}

/** As a command that has checked nothing yet. */
function followed(ref) {
  const guard = new Guard(owner.client, owner.seal);
  const backend = { call: (use) => use(owner.client), objectionTo: (each) => guard.objectionTo(each) };
  return watch({ ...backend, observer: SILENT }, ref, async () => undefined);
}

test.concurrent('a run goes on, and its result counts, once the server has removed its first execution', async () => {
  const run = toy();
  const ref = { workflowId: run.workflowId, runId: (await run.start({ continuations: 1 })).firstExecutionRunId };
  let late;
  const work = async () => {
    if (run.ran.length !== 3) return;
    await remove(ref);
    const { runId } = Context.current().info.workflowExecution;
    // As a worker that starts only now, and a command that has lost the server for a moment.
    await new Guard(owner.client, owner.seal).admit({ ...ref, runId });
    late = followed(ref).catch((error) => error);
  };
  expect(await run.working(followed(ref), { work })).toEqual({ result: 'done' });
  expect(await late).toEqual({ result: 'done' });
  expect(run.ran).toEqual(['first', 'second', 'first', 'second']);
});

test.concurrent('a later workflow with the same id does not vouch for one that the server has removed', async () => {
  const { ref } = await finished();
  const run = toy(ref.workflowId);
  await run.working((await run.start()).result());
  await remove(ref);
  expect(await owner.guard.objectionTo(ref)).toBe('Its history is gone, so it cannot be checked');
  await expect(followed(ref)).rejects.toThrow('is no longer known to Temporal');
});

test('the check before an activity reads no more of a long history than of a short one', async () => {
  const run = toy();
  const handle = await run.start();
  const execution = { workflowId: run.workflowId, runId: handle.firstExecutionRunId };
  const reads = vi.spyOn(owner.client.workflowService, 'getWorkflowExecutionHistoryReverse');
  onTestFinished(() => reads.mockRestore());
  async function eventsReadAfter(signals) {
    for (let sent = 0; sent < signals; sent++) await handle.signal(Message.recheck);
    reads.mockClear();
    await owner.guard.admit(execution);
    return reads.mock.settledResults.flatMap(({ value }) => value.history.events).length;
  }
  await eventsReadAfter(20);
  const short = await eventsReadAfter(2);
  expect(await eventsReadAfter(100)).toBeGreaterThanOrEqual(100);
  expect(await eventsReadAfter(2)).toBe(short);
  await handle.terminate();
});

test('a copy of a start that has run does not run again', async () => {
  const earlier = await finished();
  const [{ input, header, workflowType }] = await eventsOf(earlier.ref, 'workflowExecutionStarted');
  const run = toy(earlier.workflowId);
  await stranger.workflowService.startWorkflowExecution({
    ...{ namespace, workflowId: run.workflowId, requestId: randomUUID(), workflowType, input, header },
    taskQueue: { name: run.taskQueue },
  });
  await expectTerminated(run);
});

test("a stranger's worker cannot schedule an activity, or end a workflow, with what it has copied", async () => {
  const earlier = await finished();
  const [first] = await eventsOf(earlier.ref, 'activityTaskScheduled');
  const [{ result }] = await eventsOf(earlier.ref, 'workflowExecutionCompleted');
  const answer = async (run, command) => {
    const { taskToken } = await run.takeWorkflowTask();
    await stranger.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands: [command] });
  };

  const run = toy(earlier.workflowId);
  await run.start();
  const call = { ...first, taskQueue: { name: run.taskQueue } };
  await answer(run, { commandType: 1, scheduleActivityTaskCommandAttributes: call });
  await expectTerminated(run);

  const { firstExecutionRunId: runId } = await run.start();
  await answer(run, { commandType: 4, completeWorkflowExecutionCommandAttributes: { result } });
  expect(await owner.guard.objectionTo({ workflowId: run.workflowId, runId })).toMatch(FOREIGN);
});

test.for([
  ['answers with a copy', (task, result) => stranger.workflowService.respondActivityTaskCompleted({ ...task, result })],
  [
    'fails',
    (task) => stranger.workflowService.respondActivityTaskFailed({ ...task, failure: { applicationFailureInfo: {} } }),
  ],
  ['sits out', () => {}, '2s'],
])('a step that a stranger %s is not followed by the next, or by an undo', async ([_name, deal, secondWithin]) => {
  const earlier = await finished();
  const [, { result }] = await eventsOf(earlier.ref, 'activityTaskCompleted');
  const run = toy(earlier.workflowId);
  const handle = await run.start({ secondWithin });
  const scheduled = (id) =>
    waitFor('an activity', async () => (await handle.describe()).raw.pendingActivities[0]?.activityId === id);
  // The owner's worker stops as it ends the first activity.
  let began;
  await run.working(new Promise((resolve) => (began = resolve)), {
    work: () => {
      began();
      return Context.current().cancelled.catch(() => {});
    },
  });
  await run.working(scheduled('2'), { activities: false });
  await deal({ namespace, taskToken: (await run.takeActivity()).taskToken }, result);
  await run.working(handle.result().catch(() => {}));
  expect(run.ran).toEqual(['first']);
  expect(await owner.guard.objectionTo({ ...handle, runId: handle.firstExecutionRunId })).toMatch(FOREIGN);
});

test("the owner's own failures and time-outs count, and their texts cannot be read", async () => {
  const fail = () => Promise.reject(ApplicationFailure.nonRetryable('a private cause'));
  const late = toy();
  const hang = (what) => what === 'second' && waitFor('the undo', () => late.ran.includes('undo'));
  expect(await late.working((await late.start({ secondWithin: '3s' })).result(), { work: hang })).toBe('done');

  const run = toy();
  const handle = await run.start();
  await expect(run.working(handle.result(), { work: fail })).rejects.toMatchObject({
    cause: { cause: { message: 'a private cause' } },
  });
  expect(await owner.guard.objectionTo({ ...handle, runId: handle.firstExecutionRunId })).toBeUndefined();
  expect(JSON.stringify(await stranger.workflow.getHandle(run.workflowId).fetchHistory())).not.toContain('private');
});

test("a new owner fails its predecessor's attempt under the seal, and leaves alone one that no owner began", async () => {
  const run = toy();
  const handle = await run.start();
  const ref = { workflowId: run.workflowId, runId: handle.firstExecutionRunId };
  const pending = async () => (await handle.describe()).raw.pendingActivities.length > 0;
  await run.working(waitFor('an activity', pending), { activities: false });
  const { activityId, attempt } = await run.takeActivity();
  await failOrphans(owner, [ref]);
  expect(await pending()).toBe(true);

  await owner.seal.journal.note(ref.runId, attemptFact(activityId, attempt));
  await failOrphans(owner, [ref]);
  await expect(run.working(handle.result())).rejects.toMatchObject({
    cause: { cause: { message: 'The command that was working on this has ended.' } },
  });
  expect(await owner.guard.objectionTo(ref)).toBeUndefined();
});

test.for([
  ['paused', (target) => stranger.workflowService.pauseActivity(target)],
  [
    'sent to another task queue',
    (target) =>
      stranger.workflowService.updateActivityOptions({
        ...target,
        activityOptions: { taskQueue: { name: 'nowhere' } },
        updateMask: { paths: ['task_queue.name'] },
      }),
  ],
])('a workflow whose activity was %s is swept away', async ([_name, stall]) => {
  const run = toy();
  const handle = await run.start();
  const pending = async () => (await handle.describe()).raw.pendingActivities.length > 0;
  await run.working(waitFor('an activity', pending), { activities: false });
  const isKept = async () => (await owner.guard.sweep(() => {})).some((each) => each.workflowId === run.workflowId);
  await waitFor('the list to have it', isKept);
  await stall({ namespace, execution: { workflowId: run.workflowId }, id: '1' });
  expect(await isKept()).toBe(false);
  expect((await handle.describe()).status.name).toBe('TERMINATED');
});

test('a payload that is plain, altered or of another workflow reads as nothing', async () => {
  const { codec } = owner.seal;
  const plain = defaultPayloadConverter.toPayload({ by: 'me' });
  const [sealed] = await codec.encode([plain], { type: 'workflow', namespace, workflowId: 'a' });
  const read = (payload, workflowId) => defaultPayloadConverter.fromPayload(codec.open(payload, workflowId));
  expect(read(sealed, 'a')).toEqual({ by: 'me' });
  const altered = { ...sealed, data: sealed.data.map((byte, index) => (index === 20 ? byte ^ 1 : byte)) };
  const others = [read(plain, 'a'), read(altered, 'a'), read({ ...sealed, data: null }, 'a'), read(sealed, 'b')];
  expect(others).toEqual([undefined, undefined, undefined, undefined]);
});
