import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defaultPayloadConverter } from '@temporalio/common';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { wipe } from '../../lab/wipe.js';
import { readLockTable, updateLockTable } from '../../src/run/lock/table.js';
import { checkOldWorkflows, replaceOldWorkflows, takeOver } from '../../src/service/temporal/old-workflows.js';
import { jsonOf } from '../cli/support.js';
import { runCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { CORE, managerOf } from '../support/samples.js';
import { restore, versionsWith } from './stored-run.js';

const COMMAND = { scheduleActivityTask: 1, startTimer: 3, modifyWorkflowProperties: 16 };

let h;
beforeAll(async () => {
  h = await startHarness();
});
afterAll(() => h?.stop());

/** Acts as an old worker: it gives an open workflow its memo, and then a timer that today's code would not start. */
async function startUnreplayable(type, input, memo) {
  const run = await h.start(type, input);
  const service = h.client.workflowService;
  const { taskToken } = await h.client.withDeadline(Date.now() + 60_000, () =>
    service.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name: h.taskQueue } }),
  );
  const upsertedMemo = { fields: { pawl: defaultPayloadConverter.toPayload({ cluster: 'lab', ...memo }) } };
  const timer = { timerId: '1', startToFireTimeout: { seconds: 3600 } };
  const commands = [
    { commandType: COMMAND.modifyWorkflowProperties, modifyWorkflowPropertiesCommandAttributes: { upsertedMemo } },
    { commandType: COMMAND.startTimer, startTimerCommandAttributes: timer },
  ];
  await service.respondWorkflowTaskCompleted({ namespace: 'default', taskToken, commands });
  await waitFor('the list', async () => {
    for await (const each of h.client.workflow.list({ query: `WorkflowId = '${run.handle.workflowId}'` }))
      return each.memo?.pawl;
  });
  return run;
}

/** The restored lock becomes this workflow's. */
async function startUnreplayableHolder(input, memo) {
  const old = await startUnreplayable('upgradeProviders', input, memo);
  const { runId } = await old.handle.describe();
  await updateLockTable(h.lab.kube, 'cluster', ({ locks }) => Boolean(Object.assign(locks[0], { execution: runId })));
  return old;
}

async function restoreLock(version, home?) {
  await h.clear();
  await wipe(h.lab);
  const { run } = await restore(version, h.lab, home);
  h.lab.clearFaults();
  await h.lab.waitUntilWorking([await h.lab.kube.get(CORE)]);
  const [{ input }] = (await readLockTable(h.lab.kube)).locks;
  return { run, input: { ...input, cluster: 'lab' } };
}

async function expectUpgraded() {
  expect((await readLockTable(h.lab.kube)).locks).toEqual([]);
  const core = await h.lab.kube.get(CORE);
  expect([managerOf(core).image, core.status.availableReplicas]).toEqual([expect.stringMatching(/:v1\.10\.1$/), 1]);
}

describe.each(versionsWith('blocked-run'))('a run of pawl %s whose history does not replay', (version) => {
  test('is finished by a service that starts, with nobody asking', async () => {
    const { run, input } = await restoreLock(version);
    const old = await startUnreplayableHolder(input, { run, phase: 'running' });
    await h.spawnWorker();
    await expect(old.handle.result()).rejects.toMatchObject({ cause: { name: 'TerminatedFailure' } });
    expect(await h.attach(old.handle.workflowId).result()).toMatchObject({ run, outcome: 'done' });
    await expectUpgraded();
  });

  test('is finished by the command that resumes it on the embedded server', async () => {
    const home = join(h.lab.dir, randomUUID());
    const { run } = await restoreLock(version, home);
    // The recorded history replays on today's workflows, and not on ones whose first step is another.
    const code = readFileSync(process.env.PAWL_WORKFLOW_BUNDLE, 'utf8');
    const changed = code.replace(/activity: ["']pullImages["']/, "activity: 'removeProbes'");
    expect(changed === code).toBe(false);
    const bundle = `${home}.js`;
    writeFileSync(bundle, changed);
    const env = { KUBECONFIG: h.lab.kubeconfig, PAWL_HOME: home, PAWL_WORKFLOW_BUNDLE: bundle };
    const resumed = await runCli(['resume', run, '-o', 'json'], { env });
    expect(jsonOf(resumed)).toMatchObject({ run, outcome: 'done' });
    expect(resumed.text).toContain('taking it over from the cluster');
    await expectUpgraded();
  });
});

test('an activity that an earlier release scheduled is carried out with the argument that it stored', async () => {
  const { input } = await restoreLock('0.2.0');
  const [{ type, scope, run, epoch, leaseMs, attempt, position, view }] = (await readLockTable(h.lab.kube)).locks;
  const { uid } = (await h.lab.kube.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' })).metadata;
  const ticket = { cluster: 'lab', uid, type, scope, run, epoch, leaseMs };
  const call = { ticket, turn: attempt[0] + 1, afterFailure: false, position, view: { ...view, phase: 'paused' } };
  const old = await h.start(type, input);
  const service = h.client.workflowService;
  const taskQueue = { name: h.taskQueue };
  const { taskToken } = await h.client.withDeadline(Date.now() + 60_000, () =>
    service.pollWorkflowTaskQueue({ namespace: 'default', taskQueue }),
  );
  const scheduleActivityTaskCommandAttributes = {
    activityId: '1',
    activityType: { name: 'markRun' },
    taskQueue,
    input: { payloads: [defaultPayloadConverter.toPayload(call)] },
    startToCloseTimeout: { seconds: 60 },
  };
  const commands = [{ commandType: COMMAND.scheduleActivityTask, scheduleActivityTaskCommandAttributes }];
  await service.respondWorkflowTaskCompleted({ namespace: 'default', taskToken, commands });
  await h.startWorker();
  await waitFor('the pause', async () => (await readLockTable(h.lab.kube)).locks[0].view.phase === 'paused');
  await old.handle.terminate();
});

const replaceAll = () => replaceOldWorkflows(h.client, h.taskQueue, pino({ level: 'silent' }));

test('a blocked run stays blocked through its takeover, which outlasts an outage, and can then be resumed', async () => {
  const { run, input } = await restoreLock('0.1.0');
  const old = await startUnreplayableHolder(input, { run, phase: 'blocked' });
  await replaceAll();
  const heir = h.attach(old.handle.workflowId);
  const nowhere = join(h.lab.dir, 'nowhere.kubeconfig');
  writeFileSync(nowhere, readFileSync(h.lab.kubeconfig, 'utf8').replace(/(https:\/\/[^:]+):\d+/, '$1:1'));
  const cutOff = await h.startWorker({ kubeconfig: nowhere });
  await heir.until(({ waiting }) => waiting?.code === 'takeover/retrying');
  await cutOff.stop();
  await h.startWorker();
  expect(await heir.until('blocked')).toMatchObject({ run, blocked: { code: 'step/recorded' }, controls: [] });
  await heir.send('resume');
  expect((await heir.result()).outcome).toBe('done');
  await expectUpgraded();
});

test('two workers that find the same old workflow start one new workflow between them', async () => {
  await h.clear();
  const old = await startUnreplayable('upgradeProviders', { cluster: 'lab' }, { run: 'run-1', phase: 'running' });
  const started = [];
  await checkOldWorkflows(h.client, h.taskQueue, async (client, found) => {
    started.push((await takeOver(client, found)).runId, (await takeOver(client, found)).runId);
  });
  const { runId, status } = await h.attach(old.handle.workflowId).handle.describe();
  expect([status.name, ...started]).toEqual(['RUNNING', runId, runId]);
});

test('a run whose lock another workflow has taken since is left as it is', async () => {
  const { run, input } = await restoreLock('0.2.0');
  const { locks } = await readLockTable(h.lab.kube);
  const old = await startUnreplayable('upgradeProviders', input, { run, phase: 'running' });
  await replaceAll();
  await h.startWorker();
  expect(await h.attach(old.handle.workflowId).result()).toMatchObject({ causes: [{ code: 'claim/held' }] });
  expect((await readLockTable(h.lab.kube)).locks).toEqual(locks);
});

test.each([
  ['upgradeFleet', 'blocked'],
  ['upgradeProviders', 'awaitingApproval'],
])('%s that does not replay while %s has no lock, so it is terminated, and says what to do', async (type, phase) => {
  await h.clear();
  const old = await startUnreplayable(type, {}, { run: 'run-1', phase });
  await replaceAll();
  await expect(old.handle.result()).rejects.toThrow('Run the command again');
  expect((await old.handle.describe()).status.name).toBe('TERMINATED');
});
