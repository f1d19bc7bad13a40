import assert from 'node:assert/strict';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { waitFor } from '../../../lab/wait.js';
import { PATCH_RELEASES, resetWithClusters, sampleRepository } from '../../chaos/samples.js';
import { loadScenarios } from '../../chaos/scenario.js';
import bundleOnce from '../../support/bundle.js';
import { startHarness } from '../../support/harness.js';
import { VERSION, writeHistories } from './histories.js';

const PATCH = { providers: PATCH_RELEASES, hold: '0s' };
const recorded = new Map();

async function keep(name, handle): Promise<void> {
  const history = await handle.fetchHistory();
  recorded.set(name, { workflowId: handle.workflowId, history });
  console.log(`${name}: ${history.events.length} events`);
}

async function finish(name, run, outcome): Promise<void> {
  const result = await run.result();
  assert.equal(result.outcome, outcome, result.message);
  await keep(name, run.handle);
}

async function recordScenario(h, scenario): Promise<void> {
  const { name, type, input, whenBlocked, outcome } = scenario;
  const setup = await scenario.setUp(h.lab);
  await scenario.prepare(h, setup);
  await h.clear();
  await h.startWorker(setup.planning);
  const run = await h.start(type, input);
  if (whenBlocked) {
    await run.until('blocked');
    await keep(`${name}-open`, run.handle);
    await run.send(whenBlocked);
  }
  await finish(`${name}-${outcome}`, run, outcome);
  await h.clear();
  await setup.stop?.();
}

async function recordControls(h): Promise<void> {
  await resetWithClusters(h.lab);
  const proxy = await startFaultProxy(h.lab);
  await h.startWorker({ ...sampleRepository(h.lab).planning, kubeconfig: proxy.kubeconfig });
  await finish('plan', await h.start('planUpgrade', {}), undefined);
  await finish('refused', await h.start('upgradeProviders', { providers: { 'cluster-api': 'v9.9.9' } }), 'refused');
  await finish('nothing-to-do', await h.start('ensureCertManager', {}), 'nothingToDo');
  await finish('planned', await h.start('upgradeProviders', { ...PATCH, planOnly: true }), 'planned');

  const startPaused = async () => {
    const run = await h.start('upgradeProviders', { ...PATCH, requireApproval: true });
    await run.until('awaitingApproval');
    await keep('awaiting-approval', run.handle);
    await run.send('pause');
    await run.send('approve');
    return { run, id: (await run.until('paused')).run };
  };
  const old = await startPaused();
  await keep('paused', old.run.handle);
  const heir = await h.start('upgradeProviders', { ...PATCH, adopt: { run: old.id, action: 'abort' } });
  await finish('adopted-and-aborted', heir, 'aborted');
  await finish('superseded', old.run, 'superseded');

  const { run } = await startPaused();
  const { runId } = await run.handle.describe();
  const continued = async () => {
    await run.handle.signal('recheck');
    return (await run.handle.describe()).runId !== runId;
  };
  await waitFor('the run to continue as new', continued, { timeoutMs: 300_000 });
  await keep('continued-as-new-first', h.client.workflow.getHandle(run.handle.workflowId, runId));
  proxy.intercept = ({ isWrite, path }) => (isWrite && path.includes('/deployments/') ? { fail: 500 } : undefined);
  await run.send('resume');
  await run.until((status) => status.waiting?.failing);
  await keep('retrying', run.handle);
  proxy.intercept = undefined;
  await finish('continued-as-new-last', run, 'done');

  await finish('cert-manager', await h.start('ensureCertManager', { certManagerVersion: 'v1.17.1' }), 'done');
  await finish('list', await h.start('listRuns', {}), undefined);
  await h.clear();
  await proxy.stop();
}

async function recordFleet(h): Promise<void> {
  await resetWithClusters(h.lab);
  await h.startWorker(sampleRepository(h.lab).planning);
  const waves = [{ clusters: ['lab'], requireApproval: true, soak: '1s' }];
  const run = await h.start('upgradeFleet', {
    cluster: undefined,
    waves,
    upgrade: { type: 'upgradeProviders', ...PATCH },
  });
  await run.until('awaitingApproval');
  await keep('fleet-awaiting-approval', run.handle);
  await run.send('approve');
  await finish('fleet-done', run, 'done');
  await h.clear();
}

const removeBundle = await bundleOnce();
let h = await startHarness();
try {
  await recordControls(h);
  await recordFleet(h);
  let spent = false;
  for (const scenario of await loadScenarios()) {
    if (spent) {
      await h.stop();
      h = await startHarness();
    }
    await recordScenario(h, scenario);
    spent = scenario.keepsLab;
  }
  writeHistories(recorded);
  console.log(`Wrote ${recorded.size} histories to test/histories/${VERSION}.`);
} finally {
  await h.stop();
  await removeBundle();
}
process.exit(0);
