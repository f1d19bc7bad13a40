import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PROVIDER } from '../../lab/golden.js';
import { startLab } from '../../lab/lab.js';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { readInputFile } from '../../src/cli/input-file.js';
import { rolloutGap } from '../../src/kube/readiness.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { expectExit, holdScaleDown, jsonOf } from '../cli/support.js';
import { ROOT, runCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { CORE, managerOf } from '../support/samples.js';
import { failedRunsOf, startFleet, statesOf } from './stand-ins.js';

const LABELS = { staging: { env: 'staging' }, prod: { env: 'prod' }, 'prod-us': { env: 'prod' } };
const PATCHES = join(ROOT, 'examples/fleet/patches.yaml');
const labs = {};
let harness;
let workers;
let publish;

beforeAll(async () => {
  harness = await startHarness();
  labs.staging = harness.lab;
  labs.prod = await startLab();
  labs['prod-us'] = await startLab();
  await Promise.all(Object.values(labs).map((lab) => installSamples(lab)));
  publish = (options) => writeSampleRepository(join(harness.lab.dir, 'releases'), { without: ['v1.12.0'], ...options });
  const clusterctlConfig = publish();
  const clusters = Object.fromEntries(
    Object.entries(labs).map(([name, { kubeconfig }]) => [name, { kubeconfig, labels: LABELS[name] }]),
  );
  // The harness always names a cluster `lab`; on a queue of its own, it stays out of these fleets' way.
  const spawn = () => harness.spawnWorker({ taskQueue: 'unused' }, { clusters, clusterctlConfig });
  workers = { first: await spawn(), spawn };
}, 400_000);

afterAll(async () => {
  await harness?.stop();
  await Promise.all([labs.prod?.stop(), labs['prod-us']?.stop()]);
});

const pawl = (...args: string[]) =>
  runCli(args, { env: { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue } });

const startQuickly = (fleet) => startFleet(harness, { ...fleet, upgrade: { ...fleet.upgrade, hold: '0s' } });

async function expectEverywhere(core, infrastructure) {
  for (const { kube } of Object.values(labs)) {
    const inventory = (await kube.list(PROVIDER)).map(({ version }) => version);
    expect(inventory).toEqual([core, infrastructure]);
    const deployment = await kube.get(CORE);
    expect(managerOf(deployment).image).toContain(`:${core}`);
    expect([deployment.spec.replicas, rolloutGap(deployment)]).toEqual([1, undefined]);
    expect((await readLockTable(kube)).locks).toEqual([]);
  }
}

async function withoutWrites(work) {
  const marks = Object.values(labs).map(({ audit }) => [audit, audit.mark()]);
  const result = await work();
  for (const [audit, mark] of marks) expect(await audit.writesSince(mark)).toEqual([]);
  return result;
}

test("three clusters get the canary's versions, though a worker is killed with controllers down", async () => {
  const { stdout } = expectExit(await withoutWrites(() => pawl('fleet', 'plan', '-f', PATCHES)), 0);
  expect(stdout).toMatch(/^wave-2 +prod-us +pending +cluster-api v1.10.0/m);

  const release = await holdScaleDown(labs.staging);
  const fleet = await startQuickly(await readInputFile(PATCHES));
  await waitFor('the scale-down', async () => (await labs.staging.kube.get(CORE)).spec.replicas === 0);
  publish({ extraVersions: { 'cluster-api': { 'v1.10.2': 'v1.10.1' } } });
  // Only now, so that the worker which is killed is the one that has the fleet and the canary's run.
  await workers.spawn();
  await workers.first.stop();
  await release();

  const result = await fleet.result();
  expect(statesOf(result)).toEqual({ staging: 'done', prod: 'done', 'prod-us': 'done' });
  expect(await failedRunsOf(fleet)).toEqual([]);
  await expectEverywhere('v1.10.1', 'v0.1.1');

  const [, advised] = /To undo prod: pawl (.*)/.exec(expectExit(await pawl('rollback', result.run), 1).stderr);
  expect(advised).toBe(`rollback ${result.clusters[1].run}`);
  const { plan } = jsonOf(await withoutWrites(() => pawl(...advised.split(' '), '--dry-run', '-o', 'json')));
  expect(plan).toMatchObject({ type: 'rollbackUpgrade', cluster: 'prod', changes: true });
}, 400_000);

test('a soak halts on a controller that crashes, and a finished fleet has nothing to do', async () => {
  const example = await readInputFile(join(ROOT, 'examples/fleet/contract.yaml'));
  const [staging, firstProd, rest] = example.waves;
  const waves = [
    { ...staging, soak: '8s' },
    { ...firstProd, soak: '1s' },
    { ...rest, except: ['lab'] },
  ];
  const fleet = await startQuickly({ ...example, waves });
  await fleet.until(({ counts }) => counts.done === 1);
  labs.staging.kubelet.crashing.add(managerOf(await labs.staging.kube.get(CORE)).image);
  const halted = await fleet.until('blocked');
  expect(statesOf(halted)).toEqual({ staging: 'unhealthy', prod: 'pending', 'prod-us': 'pending' });
  expect(halted.clusters[0].reason).toContain('capi-controller-manager');

  labs.staging.clearFaults();
  await waitFor('the controller to heal', async () => !rolloutGap(await labs.staging.kube.get(CORE)));
  await fleet.send('resume');
  await fleet.until('awaitingApproval');
  expect(jsonOf(await pawl('approve', halted.run, '-o', 'json')).counts).toEqual({ done: 3 });
  expect(await failedRunsOf(fleet)).toEqual([]);
  await expectEverywhere('v1.11.1', 'v0.2.0');
  expect(jsonOf(await withoutWrites(() => pawl('fleet', 'upgrade', '-f', PATCHES, '-o', 'json')))).toMatchObject({
    outcome: 'nothingToDo',
    counts: { upToDate: 3 },
  });
}, 400_000);
