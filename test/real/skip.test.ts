/** Workers that skip minors, under the real controllers. A watch counts the Machines. */
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startRealLab } from '../../lab/real/lab.js';
import { runnableState, TO_1_14 } from '../../lab/real/releases.js';
import { capiType, RealWorkload } from '../../lab/real/workload.js';
import { waitFor } from '../../lab/wait.js';
import { Informer } from '../../lab/watch.js';
import { conditionOf } from '../../src/kube/objects.js';
import { startHarness } from '../support/harness.js';

const VERSIONS = ['v1.31.4', 'v1.32.8', 'v1.33.4', 'v1.34.1'];
const via = VERSIONS.slice(1, -1).map((version) => ({ version }));
const THREE_MINORS = { version: 'v1.34.1', via, workersSkipMinors: true };

let harness, machines;
const seen = new Map();
beforeAll(async () => {
  harness = await startHarness({ kubernetes: TO_1_14.kubernetes.newest }, startRealLab);
  await Promise.all([harness.lab.load(runnableState(`upgraded-${TO_1_14.to}`)), harness.startWorker()]);
  machines = new Informer(harness.lab.kube, capiType('Machine')).onChange((each) => seen.set(each.metadata.uid, each));
});
afterAll(() => {
  machines?.stop();
  return harness?.stop();
});

async function cluster(name, topology) {
  const web = await new RealWorkload(harness.lab, { name, controlPlane: 1, workers: 2, topology }).create();
  const start = (input) => harness.start('upgradeWorkloadCluster', { namespace: name, name, ...input });
  return Object.assign(web, {
    start,
    upgrade: async (input) => (await start(input)).result(),
    /** The version of every Machine that it has had since its first. */
    made: () =>
      [...seen.values()]
        .filter(({ metadata, spec }) => metadata.namespace === name && spec.version !== VERSIONS[0])
        .map(({ spec }) => spec.version),
    async listVersions() {
      const { kube } = harness.lab;
      const ref = (kind) => ({ apiVersion: 'cluster.x-k8s.io/v1beta2', kind, namespace: name, name });
      const { metadata } = await kube.patch(ref('ClusterClass'), 'merge', { spec: { kubernetesVersions: VERSIONS } });
      await waitFor(
        'the class to be reconciled',
        async () => (await kube.get(ref('ClusterClass'))).status.observedGeneration >= metadata.generation,
      );
      // A plan rightly refuses a Cluster that has met the class before that.
      await waitFor(
        'the topology to be reconciled',
        async () => conditionOf(await kube.get(ref('Cluster')), 'TopologyReconciled').status === 'True',
      );
    },
    marks: async () =>
      JSON.stringify((await web.list('Cluster')).map(({ metadata, spec }) => [metadata.annotations, spec])),
    /** Returns once the run has stopped between its first two hops. */
    async pausedAfterOneMinor() {
      const run = await start(THREE_MINORS);
      await run.until(({ step, waiting }) => step?.id === 'hop-1/control-plane' && /^machine\//.test(waiting?.code));
      await run.send('pause');
      await run.until(({ phase }) => phase === 'paused');
      return run;
    },
  });
}

const ONCE = ['v1.32.8', 'v1.33.4', 'v1.34.1', 'v1.34.1', 'v1.34.1'];

it.concurrent('a plain cluster rolls its workers once, also when they were asked to scale meanwhile', async () => {
  const web = await cluster('plain');
  const run = await web.pausedAfterOneMinor();
  const scaled = web.scale({ workers: 3 });
  await sleep(15_000);
  expect(await web.machines()).toEqual(['control-plane v1.32.8', 'worker v1.31.4', 'worker v1.31.4']);
  await run.send('resume');
  const { outcome, plan } = await run.result();
  await scaled;
  expect([outcome, plan.details.skipping]).toEqual(['done', { used: true, with: 5, without: 9 }]);
  expect(web.made()).toEqual([...ONCE, 'v1.34.1']);
});

it.concurrent('a chain is held by an abort, and the same command finishes it', async () => {
  const web = await cluster('chain', true);
  const refused = await web.upgrade(THREE_MINORS);
  expect(refused.causes.map(({ code }) => code)).toContain('skip/class-lists-no-versions');
  await web.listVersions();
  await web.untilHealthy();
  const run = await web.pausedAfterOneMinor();
  await run.send('abort');
  expect((await run.result()).warningReasons.map(({ code }) => code)).toContain('skip/left-held');
  await sleep(15_000);
  expect(web.made()).toEqual(['v1.32.8']);

  expect((await web.upgrade(THREE_MINORS)).outcome).toBe('done');
  await web.untilHealthy();
  expect(web.made()).toEqual(ONCE);
  expect(await web.marks()).not.toContain('"pawl"');
});

it.concurrent('a successor ends a chain where it is, and the workers follow', async () => {
  const web = await cluster('early', true);
  await web.listVersions();
  await web.untilHealthy();
  const run = await web.pausedAfterOneMinor();
  const result = await web.upgrade({ version: 'v1.32.8', supersede: (await run.status()).run });
  expect(result.outcome, JSON.stringify(result.causes)).toBe('done');
  await web.untilHealthy();
  expect(web.made()).toEqual(['v1.32.8', 'v1.32.8', 'v1.32.8']);
  expect(await web.marks()).not.toContain('"pawl"');
});
