import { expect, test } from 'vitest';
import { startVersionApi } from '../../lab/constellation/images.js';
import { installConstellation } from '../../lab/constellation/index.js';
import { waitFor } from '../../lab/wait.js';
import { wipe } from '../../lab/wipe.js';
import { Workloads } from '../../lab/workload/index.js';
import { fleetResultLines } from '../../src/cli/render/fleet.js';
import { holdScaleDown } from '../cli/support.js';
import { CORE, core, useSamples } from '../support/samples.js';
import { failedRunsOf, startFleet } from './stand-ins.js';

const samples = useSamples();
const start = (upgrade, waves = [['lab']]) => startFleet(samples.harness, { waves, upgrade, soak: '1s' });
async function run(upgrade, waves?) {
  const fleet = await start(upgrade, waves);
  const result = await fleet.result();
  expect(await failedRunsOf(fleet)).toEqual([]);
  return result;
}
const AHEAD = {
  outcome: 'nothingToDo',
  clusters: [{ state: 'upToDate', reason: expect.stringContaining("is ahead of the fleet's") }],
};

test("a fleet waits for another's run, and then upgrades providers and cert-manager, and rolls back", async () => {
  await samples.prepare();
  const release = await holdScaleDown(samples.lab);
  const other = await samples.start({ providers: { 'infrastructure-sample': 'v0.1.1' }, hold: '0s' });
  const { run: holder } = await other.until(({ controllersDown }) => controllersDown);
  const fleet = await start({ type: 'upgradeProviders', ...core('v1.10.1') });
  await fleet.until(({ clusters: [row] }) => row?.state === 'running' && row.reason?.includes(holder));
  await release();
  expect((await fleet.result()).counts).toEqual({ done: 1 });
  expect(await samples.inventory()).toEqual({ 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' });

  expect(await run({ type: 'upgradeProviders', ...core('v1.10.0') })).toMatchObject(AHEAD);
  expect((await run({ type: 'upgradeProviders', contract: 'v1alpha4' })).clusters).toMatchObject([
    { state: 'upToDate', reason: expect.stringContaining('is past the contract v1alpha4') },
  ]);
  const withCertManager = { type: 'upgradeProviders', ...core('v1.10.0'), certManagerVersion: 'v1.17.1' };
  const plan = await startFleet(samples.harness, { waves: [['lab']], upgrade: withCertManager, planOnly: true });
  expect((await plan.result()).clusters).toMatchObject([
    { state: 'pending', change: expect.stringContaining('v1.17.1') },
  ]);
  const misspelt = await run({ type: 'upgradeProviders', providers: { 'cluster-apy': 'v1.10.1' } });
  expect(misspelt.message).toContain('No cluster of the fleet has the provider cluster-apy.');
  const rolledBack = await run({ type: 'rollbackUpgrade', hold: '0s' });
  expect(rolledBack.counts).toEqual({ done: 1 });
  expect(rolledBack.clusters[0].upgradedTo).toContain('cluster-api v1.10.0, infrastructure-sample v0.1.1');
  expect(await samples.running(CORE)).toBe('v1.10.0');
  const certManager = await run({ type: 'ensureCertManager', certManagerVersion: 'v1.17.1' });
  expect(certManager).toMatchObject({ counts: { done: 1 }, versions: [{ name: 'cert-manager', version: 'v1.17.1' }] });
  expect(certManager.clusters[0].upgradedTo).toMatch(/^cluster-api v1.10.0, .*cert-manager v1.17.1$/);
}, 400_000);

test('a fleet takes over a run whose workflow was lost only where it has the same versions', async () => {
  await samples.prepare();
  const release = await holdScaleDown(samples.lab);
  const upgrade = { type: 'upgradeProviders', contract: 'current', hold: '0s', timeouts: { lease: '2s' } };
  const first = await start(upgrade);
  await waitFor('the scale-down', async () => (await samples.get(CORE)).spec.replicas === 0);
  await first.handle.terminate();
  await samples.harness.clear();
  await release();

  await samples.serve();
  const unsettled = await start(upgrade);
  const [lost] = (await unsettled.until('blocked')).clusters;
  expect(lost.reason).toContain(`pawl resume ${lost.run}`);
  await unsettled.send('abort');
  const providers = { 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' };
  const result = await run({ ...upgrade, contract: undefined, providers, certManagerVersion: 'v1.16.3' });
  expect(result, JSON.stringify(result)).toMatchObject({ outcome: 'done', counts: { done: 1 } });
  expect(await samples.running(CORE)).toBe('v1.10.1');
}, 400_000);

test('a fleet upgrades workload clusters of one management cluster', async () => {
  await wipe(samples.lab);
  const workloads = new Workloads(samples.lab, 'v1beta2');
  await Promise.all([workloads.installCrds(), samples.harness.startWorker()]);
  const clusters = await Promise.all(['a', 'b'].map((namespace) => workloads.create({ namespace })));
  const waves = clusters.map(({ namespace, name }) => [{ cluster: 'lab', namespace, name }]);
  const to = (version) => ({ type: 'upgradeWorkloadCluster', version, image: `node:${version}` });
  const result = await run(to('v1.32.0'), waves);
  expect(result.counts).toEqual({ done: 2 });
  expect(result.clusters.map(({ upgradedTo }) => upgradedTo)).toEqual(['kubernetes v1.32.0', 'kubernetes v1.32.0']);
  for (const web of clusters) expect((await web.fleet()).filter((each) => !each.endsWith(':v1.32.0'))).toEqual([]);
  expect(await run(to('v1.31.9'), waves.slice(0, 1))).toMatchObject(AHEAD);
}, 400_000);

test('a fleet upgrades a Constellation cluster', async ({ onTestFinished }) => {
  const [api] = await Promise.all([startVersionApi(), wipe(samples.lab)]);
  onTestFinished(() => api.stop());
  await installConstellation(samples.lab, { services: [], nodes: 2 });
  await samples.harness.startWorker({ constellation: { versionApi: api.url, publicKey: api.publicKey } });
  const result = await run({ type: 'upgradeConstellation', image: 'v2.7.0' });
  expect(result.clusters).toMatchObject([{ state: 'done', installed: expect.stringContaining('image v2.6.0') }]);
  expect(fleetResultLines(result)[1]).toMatch(/ done +image v2\.7\.0/);
  expect(await run({ type: 'upgradeConstellation', image: 'v2.6.0' })).toMatchObject(AHEAD);
}, 400_000);
