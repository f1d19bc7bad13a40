import { describe, expect, onTestFinished, test } from 'vitest';
import { certManagerImage, sampleImage } from '../../../lab/samples/index.js';
import { removePod } from '../../../lab/stand-ins/pod-requests.js';
import { waitFor } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { LEASE } from '../../../src/kube/types.js';
import { PROVIDER_LABEL } from '../../../src/releases/labels.js';
import { CORE, core, find, inRelease, managerOf, matching, useSamples } from '../../support/samples.js';
import { blockedOn, resumeUntil } from '../workload/support.js';
import { forbidZeroReplicas } from './hardened-support.js';

const samples = useSamples();
const NEVER_MS = 3_600_000;
const SHORT_HEARTBEAT = { timeouts: { heartbeat: '2s' } };
const PATCHES = { extraVersions: { 'cluster-api': { 'v1.10.2': 'v1.10.1' } } };

/** Gives the names of the providers' Leases that pawl has written since. */
async function prepare({ leaseMs, podStopMs = 50 }, options = {}) {
  await samples.prepare(options);
  const { elections, kubelet, audit } = samples.lab;
  const usual = [{ leaseMs: elections.leaseMs }, { podStopMs: kubelet.podStopMs }];
  onTestFinished(() => [elections, kubelet].forEach((each, index) => void Object.assign(each, usual[index])));
  await waitFor('a leader', async () =>
    (await samples.lab.kube.list(LEASE, { namespace: CORE.namespace })).some(isHeldByPod),
  );
  elections.leaseMs = leaseMs;
  kubelet.podStopMs = podStopMs;
  const mark = audit.mark();
  return async () =>
    (await audit.writesSince(mark))
      .filter(({ resource, namespace }) => resource === 'leases' && namespace === CORE.namespace)
      .map(({ name }) => name);
}

const pods = () => samples.lab.world.pods.list().filter(({ metadata }) => metadata.name.startsWith(CORE.name));
const isHeldByPod = ({ spec }) => pods().some(({ metadata }) => spec.holderIdentity?.startsWith(metadata.name));
const endingPod = () =>
  waitFor('the old pod to be deleted', () => pods().find(({ metadata }) => metadata.deletionTimestamp));
const OWN = `${CORE.name}-leader-election`;

test("the Lease of a pod that has ended is released with either strategy, and nobody else's", async () => {
  const released = await prepare({ leaseMs: NEVER_MS }, PATCHES);
  const spec = { holderIdentity: `${CORE.name}-elsewhere_1`, renewTime: '2020-01-01T00:00:00.000000Z' };
  const other = await samples.lab.kube.create({
    ...LEASE,
    metadata: { name: 'other', namespace: CORE.namespace },
    spec,
  });
  onTestFinished(() => samples.lab.kube.delete(refOf(other)));
  for (const [version, strategy] of [
    ['v1.10.1', 'recreate'],
    ['v1.10.2', 'rolling'],
  ]) {
    expect(await samples.upgrade(core(version))).toMatchObject({ outcome: 'done', plan: { details: { strategy } } });
  }
  expect(await released()).toEqual([OWN, OWN]);
});

test('a worker that restarts while the pod is ending still releases it', async () => {
  const released = await prepare({ leaseMs: NEVER_MS, podStopMs: NEVER_MS });
  const run = await samples.start(core('v1.10.1', SHORT_HEARTBEAT));
  const pod = await endingPod();
  await samples.worker.stop();
  const mark = samples.lab.audit.mark();
  await samples.serve();
  // The watch is opened before the pods are listed.
  await waitFor('the new worker to look at the pods', async () =>
    (await samples.lab.audit.since(mark)).some(({ verb, resource }) => verb === 'list' && resource === 'pods'),
  );
  samples.lab.kubelet.podStopMs = 0;
  await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { annotations: { woken: 'yes' } } });
  expect([(await run.result()).outcome, await released()]).toEqual(['done', [OWN]]);
});

test('a new cert-manager pod that has missed its free Lease is replaced, once', async () => {
  const edit = inRelease('cert-manager', 'v1.17.1', (objects) => {
    const controller = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'cert-manager');
    managerOf(controller).args = ['--leader-election-namespace=kube-system'];
  });
  await samples.prepare({ edit });
  const { kube, elections, world, audit } = samples.lab;
  const image = certManagerImage('controller', 'v1.17.1');
  elections.losing.add(image);
  const run = await samples.harness.start('ensureCertManager', { certManagerVersion: 'v1.17.1' });
  const newPod = () => world.servingPods({}).find((pod) => pod.spec.containers[0].image === image);
  const first = await waitFor('the new pod', () => newPod()?.metadata.name.includes('-pull-') === false && newPod());
  const mark = audit.mark();
  const lease = await kube.create({
    ...LEASE,
    metadata: { name: 'cert-manager-controller', namespace: 'kube-system' },
    spec: { holderIdentity: '', renewTime: new Date().toISOString().replace('Z', '000Z') },
  });
  onTestFinished(() => kube.delete(refOf(lease)));
  await waitFor('its successor', () => newPod() && newPod().metadata.uid !== first.metadata.uid);
  await run.until(({ waiting }) => /cert-manager to win its leader election/.test(waiting?.on));
  elections.losing.clear();
  expect((await run.result()).outcome).toBe('done');
  const deleted = (await audit.writesSince(mark)).filter(
    ({ verb, resource }) => `${verb} ${resource}` === 'delete pods',
  );
  expect(deleted.map(({ name }) => name)).toEqual([first.metadata.name]);
});

describe('the Lease is left to run out', () => {
  const LEASE_MS = 6000;

  test('where the pod is deleted by force, and may still run', async () => {
    const released = await prepare({ leaseMs: LEASE_MS, podStopMs: NEVER_MS });
    const run = await samples.start(core('v1.10.1'));
    await removePod(samples.lab.world, await endingPod());
    expect([(await run.result()).outcome, await released()]).toEqual(['done', []]);
  });

  test('where the pod ends while no worker is there to see it', async () => {
    const released = await prepare({ leaseMs: LEASE_MS, podStopMs: NEVER_MS });
    const run = await samples.start(core('v1.10.1', SHORT_HEARTBEAT));
    const pod = await endingPod();
    await samples.worker.stop();
    samples.lab.kubelet.podStopMs = 0;
    await samples.lab.kube.patch(refOf(pod), 'merge', { metadata: { annotations: { woken: 'yes' } } });
    await waitFor('the pod to be gone', () => pods().length === 0);
    await samples.serve();
    expect([(await run.result()).outcome, await released()]).toEqual(['done', []]);
  });

  test("where the holder has its node's name", async () => {
    const edit = (label, _version, objects) => {
      if (label === 'cluster-api') find(objects, 'Deployment').spec.template.spec.hostNetwork = true;
    };
    const released = await prepare({ leaseMs: LEASE_MS }, { edit });
    expect([(await samples.upgrade(core('v1.10.1'))).outcome, await released()]).toEqual(['done', []]);
  });
});

/** A patch release that rolls, until a quota has room for only one pod. */
async function prepareTightQuota() {
  await samples.prepare({
    edit(label, _version, objects) {
      if (label !== 'cluster-api') return;
      managerOf(find(objects, 'Deployment')).resources = { limits: { memory: '300Mi' } };
      find(objects, 'RoleBinding').roleRef.name = 'view';
    },
  });
  const { kube } = samples.lab;
  expect((await samples.plan(core('v1.10.1', { hold: undefined }))).details.strategy).toBe('rolling');
  const hard = { 'limits.memory': '500Mi' };
  const metadata = { name: 'tight', namespace: CORE.namespace };
  const quota = await kube.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard } });
  // The lab has no quota controller.
  await kube.patch(
    refOf(quota),
    'merge',
    { status: { hard, used: { 'limits.memory': '300Mi' } } },
    { subresource: 'status' },
  );
  return refOf(quota);
}

test('a release is recreated by default where a quota has room for only one pod, and then as it was approved', async () => {
  const quota = await prepareTightQuota();
  const run = await samples.start(core('v1.10.1', { requireApproval: true }));
  const { plan } = await run.until('awaitingApproval');
  expect(plan.details.strategy).toBe('recreate');
  expect(plan.details.rolling.reason).toMatch(/quota has no room/);

  // Now it would roll, as would many a plan that an earlier release has shown.
  await samples.lab.kube.delete(quota);
  await run.send('approve');
  expect(await run.result()).toMatchObject({ outcome: 'done', plan: { digest: plan.digest } });
  const back = await samples.harness.run('rollbackUpgrade', { planOnly: true });
  expect(back.plan.details).toMatchObject({ strategy: 'rolling', rolling: { qualifies: true } });
});

test('a rolling run whose new pod finds no room keeps the old one up, and the way out that it names works', async () => {
  const quota = await prepareTightQuota();
  const waive = ['pods', 'rollback', 'image-pull'];
  const run = await samples.start(core('v1.10.1', { strategy: 'rolling', waive, timeouts: { verify: '1s' } }));
  const { blocked, controllersDown, run: supersede } = await resumeUntil(run, blockedOn(/cannot create pods/));
  expect([blocked.remedy, controllersDown]).toEqual([matching(/supersede the run with --strategy recreate/), false]);

  const successor = await samples.start(core('v1.10.1', { strategy: 'recreate', supersede }));
  await waitFor('the old pod to go', () => pods().length === 0);
  const status = { used: { 'limits.memory': '0' } };
  await samples.lab.kube.patch(quota, 'merge', { status }, { subresource: 'status' });
  expect([(await successor.result()).outcome, await samples.running(CORE)]).toEqual(['done', 'v1.10.1']);
});

test('where the next minor never starts, its rollback keeps the old pod up', async () => {
  const { lab } = samples;
  await samples.prepare({ extraVersions: { 'cluster-api': { 'v1.11.2': 'v1.10.1' } } });
  const image = sampleImage('cluster-api', 'v1.11.2');
  lab.kubelet.crashing.add(image);
  onTestFinished(() => void lab.kubelet.crashing.delete(image));
  const before = pods().map(({ metadata }) => metadata.uid);
  const run = await samples.start(core('v1.11.2', { strategy: 'rolling', waive: ['image-pull'] }));
  await run.until('blocked');
  await run.send('rollback');
  expect((await run.result()).outcome).toBe('rolledBack');
  expect(lab.world.servingPods({ [PROVIDER_LABEL]: 'cluster-api' }).map(({ metadata }) => metadata.uid)).toEqual(
    before,
  );
});

test('where a policy forbids stopping the next minor, its rollback rolls', async () => {
  await samples.prepare({ extraVersions: { 'cluster-api': { 'v1.11.2': 'v1.10.1' } } });
  onTestFinished(await forbidZeroReplicas(samples.lab, CORE.namespace));
  const run = await samples.start(core('v1.11.2', { strategy: 'rolling', hold: '1h' }));
  await run.until(({ step }) => step?.id === 'hold');
  await run.send('rollback');
  expect([(await run.result()).outcome, await samples.running(CORE)]).toEqual(['rolledBack', 'v1.10.0']);
});
