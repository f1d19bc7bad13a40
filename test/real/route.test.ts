/** From a goal to its end under the real controllers, by one fleet whose worker is killed in each stage. */
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { PROVIDER } from '../../lab/golden.js';
import { reportKubeletVersions } from '../../lab/real/kubelets.js';
import { startRealLab } from '../../lab/real/lab.js';
import { runnableState, TO_1_11, TO_1_14, writeRunnableConfig } from '../../lab/real/releases.js';
import { capiType } from '../../lab/real/workload.js';
import { waitFor } from '../../lab/wait.js';
import { Informer } from '../../lab/watch.js';
import { runCli, startCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { managementOf } from './support.js';

const VERSIONS = ['v1.32.13', 'v1.33.13', 'v1.34.13', 'v1.35.12'];
const PATIENTLY = { timeoutMs: 900_000, intervalMs: 200 };

let harness, management, clusters, machines, startWorker, env;
const seen = new Map();

beforeAll(async () => {
  harness = await startHarness({ kubernetes: TO_1_11.kubernetes.newest }, startRealLab);
  const { lab } = harness;
  await lab.load(runnableState(`init-${TO_1_11.from}`));
  reportKubeletVersions(lab);
  management = managementOf(lab, writeRunnableConfig(lab.dir, TO_1_14));
  const workloads = { versions: VERSIONS.map((version) => ({ version })) };
  startWorker = () => harness.spawnWorker({ clusterctlConfig: management.config, workloads });
  env = { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue };
  clusters = await management.twoClusters({ controlPlane: 1 });
  machines = new Informer(lab.kube, capiType('Machine')).onChange(({ metadata, spec }) =>
    seen.set(metadata.uid, spec.version),
  );
});
afterAll(() => {
  machines?.stop();
  return harness?.stop();
});

async function pawl(...args) {
  const { status, stdout, text } = await runCli([...args, '-o', 'json'], { env });
  expect(status, text).toBe(0);
  return JSON.parse(stdout);
}

it('takes Cluster API v1.10 with clusters on 1.31 to Kubernetes 1.35', { timeout: 3_000_000 }, async () => {
  const file = join(harness.lab.dir, 'route.yaml');
  let worker = await startWorker();
  const mark = harness.lab.audit.mark();
  const route = await pawl('route', '--kubernetes-version', 'v1.35', '--write', file);
  expect(await harness.lab.audit.writesSince(mark)).toEqual([]);
  expect(route).toMatchObject({ needs: [], blockers: [], machines: 24, machinesIfWorkersSkipMinors: 20 });
  expect(route.stages).toMatchObject([
    { type: 'upgradeProviders', pointOfNoReturn: expect.stringContaining('v1beta2') },
    { type: 'upgradeWorkloadCluster' },
  ]);

  const fleet = startCli(['fleet', 'upgrade', '-f', file, '-o', 'json'], { env });
  const ended = fleet.ended.then(({ text }) => Promise.reject(new Error(`The fleet ended early:\n${text}`)));
  ended.catch(() => {});
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    name: 'clusters.cluster.x-k8s.io',
  };
  const moments = {
    'the new CRDs': async () => (await harness.lab.kube.get(crd)).spec.versions.some(({ name }) => name === 'v1beta2'),
    'the second hop': () => [...seen.values()].includes(VERSIONS[1]),
  };
  for (const [moment, hasCome] of Object.entries(moments)) {
    await Promise.race([waitFor(moment, hasCome, PATIENTLY), ended]);
    await worker.stop();
    worker = await startWorker();
  }
  const { status, stdout, text } = await fleet.ended;
  expect([status, JSON.parse(stdout).outcome], text).toEqual([0, 'done']);

  expect(new Set((await harness.lab.kube.list(PROVIDER)).map(({ version }) => version))).toEqual(
    new Set([TO_1_14.from]),
  );
  expect(await management.issueCertificate()).toBe(TO_1_14.certManager.to);
  for (const cluster of clusters) {
    await cluster.untilHealthy();
    expect(await cluster.machines()).toEqual(['control-plane', 'worker', 'worker'].map((role) => `${role} v1.35.12`));
  }
  expect([...seen.values()].filter((version) => VERSIONS.includes(version))).toHaveLength(route.machines);

  expect((await pawl('fleet', 'upgrade', '-f', file)).outcome).toBe('nothingToDo');
  expect((await pawl('route', '--kubernetes-version', 'v1.35')).stages).toEqual([]);
});
