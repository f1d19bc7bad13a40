import { afterEach, describe, expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { snapshot } from '../../../lab/golden.js';
import { resetSamples, sampleImage } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { CORE, core, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const WEBHOOK = 'capi-system/capi-webhook-service';
const AWAY = { drop: 'before' };
const locks = async () => (await readLockTable(samples.lab.kube)).locks;
const isFailing = ({ waiting }) => waiting?.failing;
let proxy;

/** Gives the providers as they are before the run. The worker reaches the cluster through the proxy. */
async function prepare() {
  await resetSamples(samples.lab);
  proxy = await startFaultProxy(samples.lab);
  await samples.serve({}, { kubeconfig: proxy.kubeconfig });
  return snapshot(samples.lab);
}
afterEach(() => proxy?.stop());

/** The API server goes away at the first request that `isFirst` picks. */
function outageFrom(isFirst) {
  let away = false;
  proxy.intercept = (request) => {
    away ||= isFirst(request);
    return away ? AWAY : undefined;
  };
}

async function endOutageAndExpect(run, outcome, before) {
  proxy.intercept = undefined;
  expect(await run.result()).toMatchObject({ outcome });
  expect([await snapshot(samples.lab), await locks()]).toEqual([before, []]);
  expect(await samples.running(CORE)).toBe('v1.10.0');
}

describe('while the API server is away', () => {
  test.each(['abort', 'cancel'])('%s before the first change keeps the run from making it', async (control) => {
    const before = await prepare();
    outageFrom(({ method, path }) => method === 'POST' && path.includes('/pods') && !path.includes('dryRun'));
    const run = await samples.start(core('v1.11.0'));
    await run.until(isFailing);
    if (control === 'abort') expect(await run.send('abort')).toBe('Aborting.');
    else await run.handle.cancel();
    const sent = proxy.requests.length;
    await waitFor('the run to try again and again', () => proxy.requests.length > sent + 20);
    await endOutageAndExpect(run, 'aborted', before);
  });

  test('onFailure: rollback waits for it', async () => {
    const before = await prepare();
    samples.lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
    outageFrom(({ path, body }) => path.includes('pawl-claims') && body.includes('keeps crashing'));
    const run = await samples.start(core('v1.10.1', { onFailure: 'rollback' }));
    const status = await run.until('blocked');
    expect([status.pending, status.blocked.noRollback]).toEqual(['rollback', undefined]);
    await endOutageAndExpect(run, 'rolledBack', before);
  });

  test('a rollback is not denied because a read fails, and outlasts its workflow', async () => {
    const before = await prepare();
    samples.lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
    const input = core('v1.10.1');
    const first = await samples.start(input);
    const { run } = await first.until('blocked');
    proxy.intercept = ({ path }) => (path.includes('/customresourcedefinitions') ? { fail: 500 } : undefined);
    expect(await first.send('rollback')).toMatch(
      /^Rollback queued\. The cluster is unreachable; pawl will roll back when it responds/,
    );
    expect(await first.status()).toMatchObject({ pending: 'rollback', waiting: { on: matching(/injected fault/) } });
    await first.handle.terminate();
    proxy.intercept = undefined;
    await endOutageAndExpect(await samples.start({ ...input, adopt: { run, action: 'resume' } }), 'rolledBack', before);
  });

  test('an abort reaches the workflow that takes the run over meanwhile', async () => {
    const before = await prepare();
    samples.lab.webhooks.wrongCertificate.add(WEBHOOK);
    const input = core('v1.10.1', { timeouts: { lease: '1s' } });
    const first = await samples.start(input);
    await first.until(({ step }) => step?.id === 'hop-1/verify');
    outageFrom(() => true);
    expect(await first.send('abort')).toMatch(/^Abort queued/);

    samples.harness.taskQueue = 'elsewhere';
    await samples.harness.startWorker();
    const second = await samples.start(input);
    await second.until('running');
    proxy.intercept = undefined;
    expect(await first.result()).toMatchObject({ outcome: 'superseded', message: matching(/been given its abort/) });
    await second.until(({ mode }) => mode === 'abort');
    samples.lab.clearFaults();
    await endOutageAndExpect(second, 'aborted', before);
  });
});

test('a cancelled run still continues as new, and stops at its next safe point', async () => {
  await prepare();
  samples.lab.webhooks.wrongCertificate.add(WEBHOOK);
  const run = await samples.start(core('v1.11.0'));
  await run.until(({ step }) => step?.id === 'hop-1/verify');
  const { runId } = await run.handle.describe();
  await run.handle.cancel();
  // Signals are the cheapest way to a long history.
  for (let batch = 0; batch < 20; batch++) {
    await Promise.all(Array.from({ length: 50 }, () => run.handle.signal('recheck')));
  }
  const continued = async () => (await run.handle.describe()).runId !== runId;
  await waitFor('the run to continue as new', continued, { timeoutMs: 60_000 });
  samples.lab.clearFaults();
  expect(await run.result()).toMatchObject({ outcome: 'aborted' });
  expect([await samples.running(CORE), await locks()]).toEqual(['v1.11.0', []]);
});
