import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { wipe } from '../../../lab/wipe.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { connectClient } from '../../../src/service/temporal/connection.js';
import { plainServer } from '../../../src/service/temporal/server.js';
import { expectExit, holdScaleDown, jsonOf, QUICK, useLab } from '../../cli/support.js';
import { restore } from '../../released/stored-run.js';
import { CORE } from '../../support/samples.js';

const user = useLab();
const namespace = 'default';
const UPGRADE = ['upgrade', 'apply', '--core=cluster-api:v1.10.1', ...QUICK];

/** A plain client, with no key, of the server that this test's command has started. */
function stranger() {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' }).split('\n');
  const [, port] = /--port=(\d+)/.exec(lines.find((line) => line.includes(`--db-filename=${user.home}/`)));
  return connectClient(plainServer(`127.0.0.1:${port}`));
}

/** Keeps the embedded server and its worker up between commands. */
async function keepServer() {
  const page = user.start('console', '--listen=127.0.0.1:0');
  await page.says(/runs the embedded worker/);
  return page;
}

/** With the bytes of every payload as text. */
function textOf(value): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('latin1');
  return typeof value === 'object' && value ? Object.values(value).map(textOf).join(' ') : String(value);
}

const terminated = (handle) =>
  waitFor('the workflow to be terminated', async () => (await handle.describe()).status.name === 'TERMINATED');

// Each test leaves the cluster as the next one needs it.
test('another user cannot read a plan, approve it, or start a run', async () => {
  await keepServer();
  const mark = user.lab.audit.mark();
  const { run, workflowId, plan } = jsonOf(await user.run(...UPGRADE, '--require-approval', '-o', 'json'), 3);
  const client = await stranger();
  const handle = client.workflow.getHandle(workflowId);

  const asked = { namespace, execution: { workflowId } };
  const query = (queryType) => client.workflowService.queryWorkflow({ ...asked, query: { queryType } });
  const history = await handle.fetchHistory();
  const seen = [history, await client.workflowService.describeWorkflowExecution(asked), await query('status')];
  const readable = textOf([...seen, await query('__temporal_workflow_metadata')]);
  for (const text of ['v1.10.1', 'capi-system', plan.digest, run]) expect(readable).not.toContain(text);

  for (const args of [[], [{ by: 'mallory' }], [{ planDigest: 'wrong' }]]) {
    for (const name of ['approve', 'abort']) {
      const error = await handle.executeUpdate(name, { args }).catch((thrown) => thrown);
      expect(error.name).toBe('WorkflowUpdateFailedError');
      expect(inspect(error)).not.toContain(plan.digest);
    }
  }

  const input = { cluster: workflowId.split('/')[1], core: 'cluster-api:v1.10.1' };
  const own = await client.workflow.start('upgradeProviders', { workflowId: 'own', taskQueue: 'pawl', args: [input] });
  await terminated(own);
  expect(jsonOf(await user.run('status', '-o', 'json'), 3)).toMatchObject({ run, phase: 'awaitingApproval' });

  // All that it can do is to end the wait, and a copy of the start does not bring that back.
  await handle.cancel();
  await waitFor('the workflow to end', async () => (await handle.describe()).status.name !== 'RUNNING');
  const { workflowType, input: copied, taskQueue } = history.events[0].workflowExecutionStartedEventAttributes;
  const copy = { namespace, workflowId, workflowType, taskQueue, input: copied, requestId: randomUUID() };
  await client.workflowService.startWorkflowExecution(copy);
  await terminated(handle);
  expect(await user.lab.audit.writesSince(mark)).toEqual([]);
});

test('whatever another user does to a run in mid-step, the same command finishes it', async () => {
  const release = await holdScaleDown(user.lab);
  const meddlings = {
    cancel: (_client, handle) => handle.cancel(),
    signal: (_client, handle) => handle.signal('resume'),
    reset: ({ workflowService }, { workflowId }) =>
      workflowService.resetWorkflowExecution({
        ...{ namespace, requestId: randomUUID(), workflowTaskFinishEventId: 4 },
        workflowExecution: { workflowId },
      }),
    async 'deprecate the namespace'({ workflowService }, handle) {
      await handle.terminate();
      await workflowService.updateNamespace({ namespace, updateInfo: { state: 2 } });
    },
    async 'throttle the task queue'({ workflowService }, handle) {
      const limit = { updateQueueRateLimit: { rateLimit: { requestsPerSecond: 0 } } };
      await workflowService.updateTaskQueueConfig({ namespace, taskQueue: 'pawl', taskQueueType: 2, ...limit });
      await handle.terminate();
    },
  };
  const runs = new Set();
  for (const [name, meddle] of Object.entries(meddlings)) {
    const command = user.start(...UPGRADE);
    await command.says(/\] Scale down/);
    const { view } = (await readLockTable(user.lab.kube)).locks[0];
    runs.add(view.run);
    const client = await stranger();
    // Frozen, the command keeps its server up for all of the meddling.
    process.kill(command.pid, 'SIGSTOP');
    await meddle(client, client.workflow.getHandle(view.workflowId)).finally(() =>
      process.kill(command.pid, 'SIGCONT'),
    );
    expect(expectExit(await command.ended, 1).stderr, name).toContain('`pawl resume` takes it over');
  }
  await release();
  const { run, outcome } = jsonOf(await user.run(...UPGRADE, '-o', 'json'));
  expect([outcome, ...runs]).toEqual(['done', run]);
  expect(await user.versions()).toMatchObject({ 'cluster-api': 'v1.10.1' });
}, 400_000);

test("an earlier release's folder keeps its open run, which only the owner can then control", async () => {
  await wipe(user.lab);
  user.loseHome();
  const { run } = await restore('0.1.0', user.lab, user.home);
  user.lab.clearFaults();
  await user.lab.waitUntilWorking([await user.lab.kube.get(CORE)]);
  const page = await keepServer();
  const [folder] = readdirSync(join(user.home, 'clusters'));
  // Earlier releases refuse any format but 1.
  expect(readFileSync(join(user.home, 'clusters', folder, 'format'), 'utf8')).toBe('2\n');

  const client = await stranger();
  const handle = client.workflow.getHandle((await readLockTable(user.lab.kube)).locks[0].view.workflowId);
  await expect(handle.executeUpdate('rollback', { args: [{}] })).rejects.toThrow('Update failed');
  const { workflowType, input, taskQueue } = (await handle.fetchHistory()).events[0]
    .workflowExecutionStartedEventAttributes;
  const copy = { namespace, workflowId: 'copy', workflowType, taskQueue, input, requestId: randomUUID() };
  await client.workflowService.startWorkflowExecution(copy);
  await terminated(client.workflow.getHandle('copy'));
  await page.kill('SIGINT');

  const resumed = await user.run('resume', run, '-o', 'json');
  expect(jsonOf(resumed)).toMatchObject({ run, outcome: 'done' });
  expect(resumed.text).toContain('Going on with: Verify.');
});
