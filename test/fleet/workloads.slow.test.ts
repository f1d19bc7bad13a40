import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startLab } from '../../lab/lab.js';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { workloadCrds } from '../../lab/workload/crds.js';
import { Workloads } from '../../lab/workload/index.js';
import { WEEKDAYS } from '../../src/api/window.js';
import { readInputFile } from '../../src/cli/input-file.js';
import { refOf } from '../../src/kube/objects.js';
import { NODE } from '../../src/kube/types.js';
import { expectExit, jsonOf } from '../cli/support.js';
import { kubectl } from '../service/account.js';
import { startWebhook } from '../service/servers.js';
import { ROOT, runCli } from '../support/cli.js';
import { startHarness } from '../support/harness.js';
import { fleetOf, startFleet, statesOf } from './stand-ins.js';

const LONG = 300_000;
const [STAGING, PROD] = ['staging', 'prod'].map((env) => ({ workloadLabels: { env } }));
const PATCH = { type: 'upgradeWorkloadCluster', version: 'latest-patch' };

/** Stands in for Kubernetes' release markers. */
const newest = { '/stable-1.33.txt': 'v1.33.1', '/stable-1.34.txt': 'v1.34.1' };
const markers = createServer(({ url }, response) => response.writeHead(newest[url] ? 200 : 404).end(newest[url]));

const webs = {};
const managers = [];
let harness;
let east;
let webhook;

beforeAll(async () => {
  [harness, east, webhook] = await Promise.all([startHarness(), startLab(), startWebhook()]);
  await once(markers.listen(0, '127.0.0.1'), 'listening');
  const { lab } = harness;
  managers.push(new Workloads(lab, 'v1beta2'), new Workloads(east, 'v1beta2'));
  // The sample Cluster API brings the Cluster's own CRD.
  const otherCrds = workloadCrds('v1beta2').filter(({ spec }) => spec.names.kind !== 'Cluster');
  await Promise.all([lab.load(otherCrds, { fieldManager: 'lab' }), managers[1].installCrds()]);
  await installSamples(lab, { core: 'v1.11.0', infrastructure: false });

  const ENVS = {
    'lab/trial': 'staging',
    'lab/shop': 'prod',
    'east/shop': 'prod',
    'east/old': 'prod',
    'east/own': 'dev',
  };
  const create = async ([key, env]) => {
    const [cluster, namespace] = key.split('/');
    const web = await managers[Number(cluster === 'east')].create({ namespace, version: 'v1.33.0', image: false });
    await web.kube.patch(refOf(await web.get('Cluster', 'web')), 'merge', { metadata: { labels: { env } } });
    webs[key] = web;
  };
  await Promise.all(Object.entries(ENVS).map(create));
  await harness.startWorker(
    { clusterctlConfig: writeSampleRepository(join(lab.dir, 'releases'), { without: ['v1.12.0'] }) },
    {
      clusters: { east: { kubeconfig: east.kubeconfig } },
      workloads: { releaseMarkers: `http://127.0.0.1:${markers.address().port}` },
      notifications: { url: webhook.url },
    },
  );
}, LONG);

afterAll(async () => {
  for (const each of managers) each.stop();
  markers.close().closeAllConnections();
  webhook?.close();
  await harness?.stop();
  await east?.stop();
});

const pawl = (...args: string[]) =>
  runCli(args, { env: { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue } });
const example = (name) => readInputFile(join(ROOT, 'examples/fleet', name));
const noticeOf = (run, event) =>
  waitFor(`the notice ${event}`, () => webhook.notices.find((each) => each.run === run && each.event === event));

/** The kubelets' versions, by `CLUSTER/NAMESPACE`. */
async function kubeletsOf(...keys) {
  const versionsOf = async (key) => [...new Set((await webs[key].fleet()).map((each) => each.split(' ')[1]))].join();
  return Promise.all(keys.map(versionsOf));
}

test('production gets the patch that staging got, in every management cluster', { timeout: LONG }, async () => {
  const marks = [harness.lab, east].map(({ audit }) => [audit, audit.mark()]);
  const input = { waves: [STAGING, { ...PROD, concurrency: 3, requireApproval: true }], upgrade: PATCH };
  const plan = await (await startFleet(harness, { ...input, planOnly: true })).result();
  expect(plan.message).toBe('The plan: 4 pending. Versions: kubernetes v1.33.1.');
  for (const [audit, mark] of marks) expect(await audit.writesSince(mark)).toEqual([]);

  const fleet = await startFleet(harness, input);
  const { run } = await fleet.until('awaitingApproval');
  expect((await noticeOf(run, 'approvalNeeded')).text).toContain('east/old/web, east/shop/web, lab/shop/web');
  expect(await kubeletsOf('lab/trial', 'lab/shop')).toEqual(['v1.33.1', 'v1.33.0']);
  newest['/stable-1.33.txt'] = 'v1.33.2';
  await east.kube.delete(refOf(await webs['east/old'].get('Cluster', 'web')));
  await fleet.send('approve');
  expect(statesOf(await fleet.result())).toEqual({
    'lab/trial/web': 'done',
    'east/old/web': 'skipped',
    'east/shop/web': 'done',
    'lab/shop/web': 'done',
  });
  expect(await kubeletsOf('lab/shop', 'east/shop', 'east/own')).toEqual(['v1.33.1', 'v1.33.1', 'v1.33.0']);
  await noticeOf(run, 'done');
  expect(webhook.notices.filter((notice) => notice.run === plan.run)).toEqual([]);
});

test('a schedule upgrades staging in its window, and production waits for its own', { timeout: LONG }, async () => {
  const input = await example('kubernetes-patches.yaml');
  const [staging, production] = input.waves;
  const inThreeDays = WEEKDAYS[(new Date().getUTCDay() + 2) % 7];
  Object.assign(staging, { soak: '1s', window: { open: [{ start: '00:00', end: '24:00' }] } });
  production.window.open[0].days = [inThreeDays];
  const file = join(east.dir, 'fleet.json');
  writeFileSync(file, JSON.stringify(input));
  expectExit(await pawl('schedule', 'create', 'weekly', '-f', file, '--cron=0 9 * * tue', '--paused'), 0);
  newest['/stable-1.33.txt'] = 'v1.33.2';

  const schedule = harness.client.schedule.getHandle('weekly');
  await schedule.trigger();
  const { action } = await waitFor('the run', async () => (await schedule.describe()).info.recentActions[0]);
  const fleet = fleetOf(harness.client.workflow.getHandle(action.workflow.workflowId));
  const { waiting, step } = await fleet.until('waitingForWindow');
  const opensAt = new Date(/opens at (\S+Z)/.exec(waiting.on)[1]);
  const inBerlin = opensAt.toLocaleString('en-GB', { timeZone: 'Europe/Berlin', weekday: 'short', hour: '2-digit' });
  expect([step.id, ...inBerlin.toLowerCase().split(/\W+/)]).toEqual(['production', inThreeDays, '09']);
  expect(await kubeletsOf('lab/trial', 'lab/shop', 'east/shop')).toEqual(['v1.33.2', 'v1.33.1', 'v1.33.1']);
  await fleet.send('abort');
});

test('a run names its workload cluster wherever it is shown', { timeout: LONG }, async () => {
  const own = { cluster: 'east', namespace: 'own', name: 'web', version: 'v1.33.1' };
  const mistakes = [{ name: 'wbe' }, { cluster: 'west' }, { version: '1,33' }, { version: 'v1.99' }];
  const quiet = await Promise.all(
    [{ planOnly: true }, ...mistakes].map((each) => harness.run('upgradeWorkloadCluster', { ...own, ...each })),
  );
  expect(quiet.map(({ outcome }) => outcome)).toEqual(['planned', ...mistakes.map(() => 'refused')]);

  const started = await harness.start('upgradeWorkloadCluster', { ...own, requireApproval: true });
  const { run } = await started.until('awaitingApproval');
  expect(await noticeOf(run, 'approvalNeeded')).toMatchObject({
    workload: 'own/web',
    text: expect.stringContaining('upgradeWorkloadCluster on own/web of east needs approval'),
  });
  const [list, status] = await Promise.all([pawl('list'), pawl('status', run)]);
  expect(expectExit(list, 0).stdout).toMatch(new RegExp(`^${run} +upgradeWorkloadCluster +east +own/web +await`, 'm'));
  expect(expectExit(status, 3).stdout).toContain(`${run} (upgradeWorkloadCluster) on own/web of "east"`);
  expect(await started.send('approve')).toContain('Approved for own/web of "east".');
  expect(await started.result()).toMatchObject({ outcome: 'done', workload: 'own/web' });

  const { runs } = jsonOf(await pawl('list', '--cluster=east', '-o', 'json'));
  expect(runs.find((each) => each.run === run).workload).toBe('own/web');
  expect(await kubectl(east, 'get', 'upgrades')).toMatch(
    new RegExp(`^${run} +upgradeWorkloadCluster +own +web +True`, 'm'),
  );
  await noticeOf(run, 'done');
  expect(webhook.notices.filter((notice) => quiet.some((each) => each.run === notice.run))).toEqual([]);
});

/** Deletes the Cluster, and makes it again as it was. */
async function makeAgain(web) {
  const { metadata, apiVersion, kind, spec } = await web.get('Cluster', 'web');
  const { name, namespace, labels } = metadata;
  await web.kube.delete({ apiVersion, kind, name, namespace });
  await web.kube.create({ apiVersion, kind, metadata: { name, namespace, labels }, spec });
  await web.settle();
}

test('a Cluster that is made again is not upgraded under the approval of the old one', { timeout: LONG }, async () => {
  const web = await managers[1].create({ namespace: 'again', version: 'v1.33.0', image: false });
  webs['east/again'] = web;
  const upgrade = { ...PATCH, namespace: 'again', version: 'v1.33.1', waive: ['settled'] };
  const file = join(east.dir, 'again.json');
  writeFileSync(file, JSON.stringify({ waves: [{ clusters: ['east'], workloadLabels: {} }], upgrade }));
  const asked = expectExit(await pawl('fleet', 'upgrade', '-f', file, '--require-approval'), 3).stdout;
  const [, run] = /^Run: +(\S+)/m.exec(asked);
  const risks = /Point of no return: the first Machine of control-plane that joins with v1.33.1\s+Waived: settled/;
  expect(asked).toMatch(risks);
  expect((await noticeOf(run, 'approvalNeeded')).text).toMatch(risks);
  await makeAgain(web);
  const { clusters } = jsonOf(await pawl('approve', run, '-o', 'json'));
  expect(clusters).toMatchObject([{ state: 'skipped', reason: expect.stringContaining('made again') }]);

  const { type, ...request } = upgrade;
  const single = await harness.start(type, { ...request, cluster: 'east', name: 'web', requireApproval: true });
  const waiting = await single.until('awaitingApproval');
  expect((await noticeOf(waiting.run, 'approvalNeeded')).text).toMatch(risks);
  await makeAgain(web);
  await single.send('approve');
  expect((await single.result()).causes).toMatchObject([{ check: 'stale-plan' }]);
  expect(await kubeletsOf('east/again')).toEqual(['v1.33.0']);
});

test('a fleet that allows no failure waits for a Machine that an autoscaler has just added', {
  timeout: LONG,
}, async () => {
  const web = await managers[1].create({ namespace: 'scaling', version: 'v1.33.0', image: 'os' });
  web.setFaults({ unjoinable: ['os'] });
  await web.patch('MachineDeployment', 'workers', { spec: { replicas: 2 } });
  await web.settle();
  const upgrade = { ...PATCH, namespace: 'scaling', version: 'v1.33.1', image: 'newer' };
  const fleet = await startFleet(harness, { waves: [{ clusters: ['east'], workloadLabels: {} }], upgrade });
  await fleet.until(({ clusters }) => clusters[0]?.state === 'running');
  expect(web.made).toEqual(['workers v1.33.0 os']);
  web.setFaults({});
  expect(statesOf(await fleet.result())).toEqual({ 'east/scaling/web': 'done' });
});

test('a blocked run does not go on with a Cluster that is made again', { timeout: LONG }, async () => {
  const web = await managers[1].create({ namespace: 'blocked', version: 'v1.33.0' });
  const input = {
    cluster: 'east',
    namespace: 'blocked',
    name: 'web',
    version: 'v1.33.1',
    image: 'node:v1.32.0',
    waive: ['pinned-image'],
  };
  const run = await harness.start('upgradeWorkloadCluster', input);
  const { since } = await run.until('blocked');
  await makeAgain(web);
  const mark = east.audit.mark();
  await run.send('resume');
  const { blocked } = await run.until((status) => status.phase === 'blocked' && status.since !== since);
  expect(blocked).toMatchObject({
    cause: expect.stringContaining('was deleted'),
    remedy: expect.stringMatching(/^Abort the run: pawl abort \S+$/),
  });
  await run.send('abort');
  expect((await run.result()).outcome).toBe('aborted');
  expect((await east.audit.writesSince(mark)).filter((write) => JSON.stringify(write).includes('x-k8s.io'))).toEqual(
    [],
  );
});

const stageOf = (namespace, version) => ({
  upgrade: { type: PATCH.type, version },
  waves: [[{ cluster: 'lab', namespace, name: 'web' }]],
});
const CORE_STAGE = {
  upgrade: { type: 'upgradeProviders', providers: { 'cluster-api': 'v1.11.1' }, hold: '0s' },
  waves: [['lab']],
};
const resultOf = async (input) => (await startFleet(harness, input)).result();
const codesOf = ({ clusters }) => clusters.map(({ state, code }) => code ?? state);

test('providers do not go ahead of a workload cluster that an earlier stage has left behind', {
  timeout: LONG,
}, async () => {
  const web = await managers[0].create({ namespace: 'ancient', version: 'v1.27.0', topology: true });
  const stages = [stageOf('ancient', 'v1.28.99'), CORE_STAGE];
  const plan = await resultOf({ stages, failureBudget: 1, planOnly: true });
  expect(plan.outcome).toBe('refused');
  expect(plan.clusters[1]).toMatchObject({
    code: 'workload-support/left-behind',
    reason: expect.stringContaining('ancient/web (v1.27.0)'),
  });
  await web.kube.delete(refOf(await web.get('Cluster', 'web')));
  expect(codesOf(await resultOf({ stages, failureBudget: 1, planOnly: true }))[1]).toBe('member/planned-again');
});

test('stages take a cluster to a version that its providers do not support yet', { timeout: LONG }, async () => {
  webs['lab/staged'] = await managers[0].create({ namespace: 'staged', version: 'v1.32.0', image: false });
  const stages = [stageOf('staged', 'v1.33.1'), CORE_STAGE, stageOf('staged', 'v1.34.1')];
  const [plan, tooFar] = await Promise.all(
    [stages, stages.with(2, stageOf('staged', 'v1.35.0'))].map((each) => resultOf({ stages: each, planOnly: true })),
  );
  expect([plan.outcome, ...codesOf(plan)]).toEqual([
    'planned',
    'pending',
    'member/planned-again',
    'member/after-earlier-stages',
  ]);
  expect(plan.clusters[2]).toMatchObject({
    changes: ['To kubernetes v1.34.1'],
    reason: expect.stringContaining('and not v1.34'),
  });
  expect(tooFar.clusters[2].reason).toMatch(/no version for .*v1.34.*and not v1.35/);

  expect((await resultOf({ stages })).counts).toEqual({ done: 3 });
  expect(await kubeletsOf('lab/staged')).toEqual(['v1.34.1']);
  // No marker names a release of v1.31, so that stage can no longer be planned at all.
  const again = await resultOf({ stages: [stageOf('staged', 'v1.31'), ...stages] });
  expect(again).toMatchObject({ outcome: 'nothingToDo', counts: { upToDate: 4 } });
});

test('a fleet is refused where a management cluster cannot be listed, until that is excepted', {
  timeout: LONG,
}, async () => {
  await harness.clear();
  await harness.startWorker({}, { clusters: { lost: { kubeconfig: join(east.dir, 'absent') } } });
  const upgrade = { ...PATCH, version: 'v1.33.2' };
  const planOf = async (wave) => (await startFleet(harness, { waves: [wave], upgrade, planOnly: true })).result();
  expect((await planOf(PROD)).message).toMatch(/^The workload clusters of "lost" cannot be listed: .*"except"/);
  expect(statesOf(await planOf({ ...PROD, except: ['lost'] }))).toEqual({ 'lab/shop/web': 'pending' });
});

test('a management cluster that manages itself rolls alone, and outlives the worker that it drains', {
  timeout: LONG,
}, async () => {
  await harness.clear();
  const create = (name) => managers[1].create({ namespace: name, version: 'v1.33.0', image: false });
  // By their names, the management cluster would go first.
  const [self, other] = await Promise.all(['a-self', 'b-other'].map(create));
  for (const { spec, status } of await self.list('Machine'))
    await east.kube.create({ ...NODE, metadata: { name: status.nodeRef.name }, spec: { providerID: spec.providerID } });
  for (const web of [self, other]) await web.patch('Cluster', 'web', { metadata: { labels: { env: 'last' } } });
  self.setFaults({ undrainable: ['workers'] });
  const config = { clusters: { east: { kubeconfig: east.kubeconfig } } };
  const drained = await harness.spawnWorker({}, config);
  const upgrade = { type: PATCH.type, version: 'v1.33.1', timeouts: { heartbeat: '3s' } };
  const waves = [{ clusters: ['east'], workloadLabels: { env: 'last' }, concurrency: 2 }];
  const fleet = await startFleet(harness, { waves, upgrade });

  const isDraining = async () =>
    (await self.list('Machine')).some(
      (each) => each.metadata.deletionTimestamp && each.metadata.name.startsWith('workers'),
    );
  await waitFor("the drain of the worker's Node", isDraining, { timeoutMs: 120_000 });
  expect(statesOf(await fleet.status())).toEqual({ 'east/a-self/web': 'running', 'east/b-other/web': 'done' });
  await drained.stop();
  await east.restartApiServer(() => harness.startWorker({}, config));
  const beside = { cluster: 'east', namespace: 'b-other', name: 'web', version: 'v1.33.2' };
  expect((await harness.run(PATCH.type, beside)).causes).toMatchObject([{ check: 'claim' }]);
  self.setFaults({});
  expect((await fleet.result()).counts).toEqual({ done: 2 });
  for (const web of [self, other])
    expect(web.made).toEqual(
      ['web-control-plane v1.33.1', 'workers v1.33.1'].map((each) => expect.stringContaining(each)),
    );
});
