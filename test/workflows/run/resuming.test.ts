import { describe, expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { PROVIDER, snapshot } from '../../../lab/golden.js';
import { resetSamples, sampleImage } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { SERVICE } from '../../../src/kube/types.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { DisplacedError, WriteGuard } from '../../../src/run/lock/write-guard.js';
import { UPGRADE } from '../../../src/run/record/crd.js';
import { CORE, core, INFRASTRUCTURE, managerOf, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const QUICK = { timeouts: { heartbeat: '2s', lease: '3s' } };
const WEBHOOK = 'capi-system/capi-webhook-service';
const lock = async () => (await readLockTable(samples.lab.kube)).locks[0];

test('a worker with no repositories finishes the saved plan after a kill between delete and install (cluster-api#5015, eks-anywhere#4530)', async () => {
  await resetSamples(samples.lab);
  const proxy = await startFaultProxy(samples.lab);
  const worker = await samples.harness.spawnWorker({
    kubeconfig: proxy.kubeconfig,
    clusterctlConfig: samples.repository(),
  });
  let killed = false;
  proxy.intercept = ({ isWrite, method, path }) =>
    isWrite && method === 'DELETE' && path.includes('rolebindings')
      ? {
          after: async () => {
            await worker.stop();
            killed = true;
          },
        }
      : undefined;
  const run = await samples.start({ contract: 'v1beta1', hold: '0s', ...QUICK });
  await waitFor('the kill', () => killed).finally(() => proxy.stop());
  expect([(await samples.get(CORE)).spec.replicas, await samples.inventory()]).toEqual([
    0,
    { 'cluster-api': 'v1.10.0', 'infrastructure-sample': 'v0.1.0' },
  ]);

  await samples.harness.startWorker();
  expect(await run.result()).toMatchObject({ outcome: 'done' });
  expect([await samples.running(CORE), await samples.running(INFRASTRUCTURE)]).toEqual(['v1.10.1', 'v0.1.1']);
});

describe('one writer', () => {
  test('a second run is refused under any name; once the first is gone, the same request finishes its plan though "latest" has moved (eks-anywhere#4821)', async () => {
    await resetSamples(samples.lab);
    const alias = { clusters: { alias: { kubeconfig: samples.lab.kubeconfig } } };
    const worker = await samples.harness.startWorker({ clusterctlConfig: samples.repository() }, alias);
    samples.lab.webhooks.wrongCertificate.add(WEBHOOK);
    const input = { contract: 'v1beta1', hold: '0s', ...QUICK };
    const first = await samples.start(input);
    const { run } = await first.until(({ step }) => step?.id === 'hop-1/verify');
    const causesOf = async (request) =>
      (await samples.upgrade({ cluster: 'alias', ...request })).causes.map(({ message }) => message);
    expect(await causesOf(core('v1.11.0'))).toEqual([matching(new RegExp(`locked by run ${run} `))]);
    expect(await causesOf(input)).toEqual([matching(new RegExp(`locked by run ${run} .*a worker is active`))]);

    await first.handle.terminate();
    await worker.stop();
    const before = await lock();
    samples.lab.webhooks.wrongCertificate.clear();
    await samples.serve({ extraVersions: { 'cluster-api': { 'v1.10.2': 'v1.10.1' } } });
    expect(await samples.upgrade(input)).toMatchObject({ outcome: 'done', run });
    expect(await samples.inventory()).toEqual({ 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' });

    // An attempt of the first workflow that wakes now gets no write through.
    const { writer } = new WriteGuard(samples.lab.kube, { ...before, cluster: 'lab' }, before.attempt);
    await expect(writer.update(CORE, (live) => ({ ...live, spec: { ...live.spec, replicas: 0 } }))).rejects.toThrow(
      DisplacedError,
    );
  });

  test('a run that is taken over between its lock and its record still gets the record', async () => {
    await resetSamples(samples.lab);
    const proxy = await startFaultProxy(samples.lab);
    const worker = await samples.harness.startWorker({
      kubeconfig: proxy.kubeconfig,
      clusterctlConfig: samples.repository(),
    });
    const recording = ({ isWrite, path }) => isWrite && path.includes('/upgrades/');
    proxy.intercept = (request) => (recording(request) ? { fail: 500 } : undefined);
    const input = core('v1.10.1', QUICK);
    const first = await samples.start(input);
    await waitFor('the first try at the record', () => proxy.requests.some(recording));
    await first.handle.terminate();
    await worker.stop().finally(() => proxy.stop());
    const { run } = await lock();

    await samples.harness.startWorker();
    expect(await samples.upgrade(input)).toMatchObject({ outcome: 'done', run });
    const record = await samples.lab.kube.get({ ...UPGRADE, name: run });
    expect(record?.status.conditions).toMatchObject([{ type: 'Ready', status: 'True' }]);
  });

  test('of runs that start at once, one changes the cluster', async () => {
    await samples.prepare();
    const results = await Promise.all(
      ['v1.10.1', 'v1.11.0', 'v1.11.1'].map((version) => samples.upgrade(core(version, { hold: '1s' }))),
    );
    expect(results.map(({ outcome }) => outcome).sort()).toEqual(['done', 'refused', 'refused']);
    expect(await samples.running(CORE)).toBe(
      results.find(({ outcome }) => outcome === 'done').plan.details.targets['cluster-api'],
    );
  });

  test('a blocked run that was terminated is not adopted by its request, but can be rolled back by name', async () => {
    await samples.prepare();
    const before = await snapshot(samples.lab);
    samples.lab.kubelet.crashing.add(sampleImage('cluster-api', 'v1.10.1'));
    const first = await samples.start(core('v1.10.1'));
    const { run } = await first.until('blocked');
    const held = await waitFor('the lock to be marked', async () => (await lock()).view.phase === 'blocked' && lock());
    await first.handle.terminate();
    expect(await samples.refusal(core('v1.10.1'))).toEqual([matching(/^claim: .*blocked since/)]);

    // Within one epoch, an attempt that has been overtaken is shut out too.
    const overtaken = new WriteGuard(samples.lab.kube, { ...held, cluster: 'lab' }, [held.attempt[0] - 1, 1]);
    await expect(overtaken.writer.delete(await samples.get(CORE))).rejects.toThrow(
      'A later attempt of this run has begun.',
    );
    expect(await samples.upgrade({ ...held.input, adopt: { run, action: 'rollback' } })).toMatchObject({
      outcome: 'rolledBack',
      run,
    });
    expect(await snapshot(samples.lab)).toEqual(before);
  });
});

describe('what an interrupted clusterctl left is repaired', () => {
  test('a provider at zero replicas that the request does not name, and one that is half deleted', async () => {
    await resetSamples(samples.lab, { core: 'v1.10.1' });
    const wanted = await snapshot(samples.lab);
    await samples.prepare();
    await samples.edit(INFRASTRUCTURE, ({ spec }) => Object.assign(spec, { replicas: 0 }), 'clusterctl');
    await samples.lab.kube.delete(CORE);
    await samples.lab.kube.delete({ ...SERVICE, namespace: 'capi-system', name: 'capi-webhook-service' });
    const { outcome, plan } = await samples.upgrade(core('v1.10.1'));
    expect([outcome, plan.summary[1]]).toEqual(['done', 'infrastructure-sample: repair v0.1.0 (objects: update 1)']);
    expect(await snapshot(samples.lab)).toEqual(wanted);
  });

  test('one that is recorded as upgraded but runs the old release, and one whose record is gone (cluster-api#5015)', async () => {
    await samples.prepare({ without: ['v0.1.1'] });
    await samples.edit({ ...PROVIDER, namespace: 'capi-system', name: 'cluster-api' }, (record) =>
      Object.assign(record, { version: 'v1.10.1' }),
    );
    await samples.lab.kube.delete({ ...PROVIDER, namespace: 'sample-system', name: 'infrastructure-sample' });
    expect(await samples.upgrade({ contract: 'v1beta1', hold: '0s' })).toMatchObject({ outcome: 'done' });
    const live = await samples.get(CORE);
    // The old release's node selector is not mistaken for the operator's.
    expect([managerOf(live).image, live.spec.template.spec.nodeSelector]).toEqual([
      sampleImage('cluster-api', 'v1.10.1'),
      undefined,
    ]);
    expect(await samples.inventory()).toEqual({ 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.0' });
  });
});
