/**
 * Records runs that meet controls and failures at random, also in the same workflow task. Activities are stand-ins.
 * Usage: npx tsx test/workflows/replay/record-controls.ts FOLDER RUNS [WORKFLOW_BUNDLE]
 */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, activityInfo } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { pino } from 'pino';
import { startTemporal } from '../../../lab/temporal.js';
import { installRuntime } from '../../../src/service/temporal/runtime.js';
import { createWorker } from '../../../src/service/temporal/worker.js';
import { writeHistories } from './histories.js';

const [folder, runs, bundle] = process.argv.slice(2);
assert(folder && Number(runs) > 0, 'Give a folder under test/histories, and a number of runs.');
if (bundle) process.env.PAWL_WORKFLOW_BUNDLE = bundle;
const CONTROLS = ['pause', 'resume', 'resume', 'resume', 'abort', 'rollback', 'cancel', 'recheck'];
const STEPS = ['pullImages', 'migrateCrds', 'scaleDown', 'deleteDropped', 'installProviders', 'verifyProviders'];
const MORE_STEPS = ['writeInventory', 'holdHealth', 'scaleBackUp', 'removeProbes', 'releaseRun'];
const pick = (...choices) => choices[Math.floor(Math.random() * choices.length)];
const oneIn = (count: number) => Math.random() * count < 1;

installRuntime(pino({ level: 'silent' }));
const temporal = await startTemporal();
const client = new Client({ connection: await Connection.connect({ address: temporal.address }) });

function send(workflowId: string, control = pick(...CONTROLS)): void {
  const handle = client.workflow.getHandle(workflowId);
  const ask = { cancel: () => handle.cancel(), recheck: () => handle.signal(control) }[control];
  // Many are refused, as they should be.
  (ask?.() ?? handle.executeUpdate(control)).catch(() => {});
}

const unreliable = (answer) => async () => {
  const { activityType, workflowExecution } = activityInfo();
  const { workflowId } = workflowExecution;
  if (oneIn(4)) send(workflowId);
  else if (oneIn(2)) for (const control of ['pause', 'resume']) send(workflowId, control);
  await sleep(pick(0, 0, 0, 20));
  if (oneIn(activityType === 'judgeUndo' ? 2 : 4))
    throw ApplicationFailure.create({ message: 'Away.', details: [pick(0, 5000)], nonRetryable: true });
  return oneIn(60) ? { state: 'superseded', by: 'another workflow', triedMs: 0 } : answer();
};

const step = unreliable(() => {
  const report = oneIn(4) ? pick({ state: 'waiting', on: 'a pod' }, { state: 'blocked', cause: 'Broken.' }) : {};
  return { state: 'done', triedMs: 0, ...report };
});
const settings = { stepMs: 3000, verifyMs: 3000, heartbeatMs: 60_000, remindMs: 4000, searchAttributes: [] };
const details = { certManager: { managedBy: 'absent' }, hops: [{}] };
const activities = {
  ...Object.fromEntries([...STEPS, ...MORE_STEPS].map((name) => [name, step])),
  planRun: async ({ input }) => {
    return { kind: 'planned', input, settings, plan: { changes: true, summary: [], checks: [], details } };
  },
  claimRun: async ({ run }) => ({ kind: 'claimed', lockRef: { run, epoch: 1 } }),
  checkWindow: async () => {
    if (oneIn(2)) send(activityInfo().workflowExecution.workflowId, pick('pause', 'recheck', 'rollback'));
    return oneIn(3) ? { open: false, opensAt: new Date().toISOString() } : { open: true };
  },
  markRun: unreliable(() => ({ state: 'marked', controllersDown: false })),
  judgeUndo: unreliable(() =>
    oneIn(3) ? { state: 'allowed', undo: { scaleUp: 0 } } : { state: 'denied', reason: 'No.' },
  ),
  notify: async () => {},
};

const connection = await NativeConnection.connect({ address: temporal.address });
const worker = await createWorker({ connection, namespace: 'default', taskQueue: 'pawl', activities });
const recorded = new Map();
async function record(workflowId: string): Promise<void> {
  const args = [{ cluster: 'lab', onFailure: pick('block', 'rollback'), window: pick(undefined, {}) }];
  const handle = await client.workflow.start('upgradeProviders', { workflowId, taskQueue: 'pawl', args });
  for (let turns = 0; turns < 45; turns++) {
    await sleep(1000);
    const { status, memo } = await handle.describe();
    if (status.name !== 'RUNNING') break;
    if (['paused', 'blocked'].includes(memo?.pawl?.phase)) send(workflowId, pick('resume', pick(...CONTROLS)));
  }
  recorded.set(workflowId, { workflowId, history: await handle.fetchHistory() });
}
worker.run();
await Promise.all(Array.from({ length: Number(runs) }, (_, index) => record(`controls-${index + 1}`)));
writeHistories(recorded, folder);
await temporal.stop();
process.exit(0);
