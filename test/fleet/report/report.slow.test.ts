/** `pawl report` on a real API server, under the shipped roles. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { installedSamples, writeSampleRepository } from '../../../lab/samples/index.js';
import { waitFor } from '../../../lab/wait.js';
import { Workloads } from '../../../lab/workload/index.js';
import { concurrently } from '../../../src/kube/concurrently.js';
import { NAMESPACE } from '../../../src/kube/types.js';
import { deploy, forbiddenSince } from '../../service/account.js';
import { runCli, startCli } from '../../support/cli.js';
import { startHarness } from '../../support/harness.js';

let harness, lab, proxy, workloads, config, clusterctlConfig, own, web;

const OF_CORE = { oldest: 'v1.29', newest: 'v1.32', supported: false };

const report = (input) => harness.run('reportCluster', input);
const namesIn = ({ workloads }) => workloads.map(({ name }) => name);
const checksOf = ({ obstacles }) => obstacles.map(({ check }) => check);
const pawl = (...args) =>
  runCli(['report', ...args], {
    env: { TEMPORAL_ADDRESS: harness.temporal.address, PAWL_TASK_QUEUE: harness.taskQueue },
  });

beforeAll(async () => {
  harness = await startHarness();
  lab = harness.lab;
  workloads = new Workloads(lab, 'v1beta2');
  const [kubeconfig] = await Promise.all([deploy(lab), workloads.installCrds()]);
  // What a report reads of the providers. The sample's own Cluster CRD would clash with that of the workload clusters.
  const isRead = ({ kind, metadata }) =>
    ['Namespace', 'Provider', 'Deployment'].includes(kind) || metadata.name.startsWith('providers.');
  await lab.load(installedSamples().filter(isRead), { wait: false });
  clusterctlConfig = writeSampleRepository(join(lab.dir, 'releases'));
  // A tag whose files are not there yet.
  rmSync(join(lab.dir, 'releases/cluster-api/v1.12.0/metadata.yaml'));
  proxy = await startFaultProxy(lab);
  const gone = await startFaultProxy(lab);
  await gone.stop();
  own = { kubeconfig, clusterctlConfig, labels: { env: 'prod' } };
  config = {
    clusters: {
      '=down': { kubeconfig: gone.kubeconfig, labels: { env: 'prod' } },
      far: { taskQueue: 'nobody', labels: { env: 'prod' } },
      flaky: { kubeconfig: proxy.kubeconfig, clusterctlConfig: join(lab.dir, 'absent.yaml') },
      listed: { kubeconfig, clusterctlConfig, workloads: { versions: [{ version: 'v1.31.5' }] } },
    },
  };
  await harness.startWorker(own, config);

  const create = (name, options) => workloads.create({ namespace: 'team', name, deployments: {}, ...options });
  let held;
  [web, held] = await Promise.all([
    create('web', { deployments: { workers: 1 } }),
    create('held', { topology: true, version: 'v1.32.13', deployments: { workers: 1 } }),
    create('skewed', { version: 'v1.28.0', image: false, deployments: { old: 1 } }).then(async (skewed) => {
      for (const version of ['v1.29.0', 'v1.30.0', 'v1.31.0']) {
        await skewed.patch('KubeadmControlPlane', 'skewed-control-plane', { spec: { version } });
        await skewed.settle();
      }
    }),
    create('hosted', { namespace: 'other', controlPlane: 'hosted', pools: { pool: 2 } }),
  ]);
  await web.patch('Cluster', 'web', { metadata: { labels: { env: 'prod' } } });
  const annotations = {
    'before-upgrade.hook.cluster.cluster.x-k8s.io/backup': '',
    'meta.helm.sh/release-name': 'held',
  };
  await held.patch('Cluster', 'held', { metadata: { annotations }, spec: { paused: true } });
  const controlPlaneRef = { apiGroup: 'controlplane.cluster.x-k8s.io', kind: 'LostControlPlane', name: 'lost' };
  await web.create('Cluster', 'lost', { controlPlaneRef });
  await web.create('Cluster', 'bare', {});
});
afterAll(async () => {
  await proxy?.stop();
  await harness?.stop();
});

test('says what is behind and what stands in the way, and writes nothing', async () => {
  const mark = lab.audit.mark();
  const found = await report();
  expect(found).toMatchObject({ state: 'complete', faults: [], version: await lab.kube.serverVersion() });
  expect(found.components).toEqual([
    {
      ...{ name: 'cluster-api', type: 'CoreProvider', version: 'v1.10.0', newestPatch: 'v1.10.1', newest: 'v1.11.1' },
      ...{ contract: 'v1beta1', kubernetes: OF_CORE },
    },
    expect.objectContaining({ name: 'infrastructure-sample', newestPatch: 'v0.1.1', newest: 'v0.2.0' }),
    {
      name: 'cert-manager',
      version: 'v1.16.3',
      newestPatch: 'v1.16.3',
      newest: 'v1.17.1',
      kubernetes: { oldest: 'v1.25', newest: 'v1.32', supported: false },
    },
  ]);
  expect(found.v1beta1).toMatchObject({ endsWith: 'v1.16', counts: { provider: 2, file: 0 }, unread: [] });
  const byName = Object.fromEntries(found.workloads.map((each) => [each.name, each]));
  expect(byName.web).toEqual({
    ...{ namespace: 'team', name: 'web', version: 'v1.31.0', endOfLife: '2025-11-11', pastEndOfLife: true, skew: 0 },
    ...{ machines: { ready: 2, total: 2 }, next: { patch: 'v1.31.14', minor: 'v1.32.13' }, obstacles: [] },
    labels: { 'cluster.x-k8s.io/cluster-name': 'web', env: 'prod' },
  });
  expect(byName.skewed.skew).toBe(3);
  expect(found.workloads.map((each) => [each.name, ...checksOf(each)].join(' '))).toEqual([
    'hosted',
    'bare workload-cluster',
    'held paused settled hold gitops cluster-api-support',
    'lost contract',
    'skewed skew',
    'web',
  ]);
  expect([await lab.audit.writesSince(mark), await forbiddenSince(lab, mark)]).toEqual([[], []]);
});

test('selects by label and by namespace, and takes its targets from the version list', async () => {
  expect(namesIn(await report({ selector: 'env in (prod)' }))).toEqual(['web']);
  expect(namesIn(await report({ namespace: 'other', selector: '!env' }))).toEqual(['hosted']);
  expect(namesIn(await report({ after: 'team/lost' }))).toEqual(['skewed', 'web']);
  const [{ next }] = (await report({ cluster: 'listed', selector: 'env' })).workloads;
  expect(next).toEqual({ patch: 'v1.31.5' });
  expect((await report({ selector: 'env:prod' })).message).toContain('expected a label selector');
});

test('has the pools of a workload cluster that is asked for by name', async () => {
  const [{ details }, ...others] = (await report({ namespace: 'team', name: 'skewed' })).workloads;
  const on = (version) => ({ version, kubelets: [version], desired: 1, machines: { ready: 1, total: 1 } });
  const pools = [
    { kind: 'KubeadmControlPlane', name: 'skewed-control-plane', ...on('v1.31.0') },
    { kind: 'MachineDeployment', name: 'old', ...on('v1.28.0') },
  ];
  expect([details, others]).toEqual([{ pools, charts: [] }, []]);
  const [hosted, pool] = (await report({ name: 'hosted' })).workloads[0].details.pools;
  expect([hosted.desired, hosted.machines, pool.kind, pool.desired]).toEqual([undefined, undefined, 'MachinePool', 2]);
  expect((await report({ name: 'held' })).workloads[0].details.clusterClass).toBe('held');
});

test('shows a run that is stuck, and the version that still runs', async () => {
  const stuck = await workloads.create({ namespace: 'stuck', name: 'stuck' });
  stuck.setFaults({ unjoinable: ['bad'] });
  const input = { namespace: 'stuck', name: 'stuck', version: 'v1.32.0', image: 'bad', timeouts: { step: '2s' } };
  const { run } = await (await harness.start('upgradeWorkloadCluster', input)).until('blocked');
  const row = await waitFor('the lock', async () => {
    const [first] = (await report({ namespace: 'stuck' })).workloads;
    return first.run.phase === 'blocked' && first;
  });
  expect(row).toMatchObject({ version: 'v1.31.0', run: { run }, machines: { ready: 2, total: 3 } });
  expect([row.next.minor, ...checksOf(row)]).toEqual(['v1.32.13', 'claim', 'settled']);
});

test('keeps what it could read where a part fails', async () => {
  proxy.intercept = ({ path }) => (path.includes('/machines?') ? { fail: 403, message: 'no Machines' } : undefined);
  const { state, faults, components, v1beta1 } = await report({ cluster: 'flaky' });
  proxy.intercept = undefined;
  expect([state, components[0]]).toEqual([
    'partial',
    { name: 'cluster-api', type: 'CoreProvider', version: 'v1.10.0', kubernetes: OF_CORE },
  ]);
  expect(v1beta1.unread).toEqual([
    'The contract of cluster-api, infrastructure-sample could not be read.',
    expect.stringMatching(/^The objects of Machine could not be read.*no Machines/),
  ]);
  expect(faults[0]).toMatch(/^The newest release of cluster-api is not known.*absent.yaml/);
  expect(faults.at(-1)).toMatch(/Machine list: no Machines/);
});

test('the command covers all that the worker knows, with a row for each cluster that cannot be reached', async () => {
  const [table, csv, typo, usage] = await Promise.all([
    pawl('-n', 'team'),
    pawl('--cluster-selector', 'env=prod', '-l', 'env', '-o', 'csv'),
    pawl('--cluster', 'lba'),
    pawl('-l', 'env:prod'),
  ]);
  expect(table.status, table.text).toBe(0);
  expect(table.stdout).toMatch(/^=down +- +- +- +unreachable$/m);
  expect(table.stdout).toMatch(
    /^lab +team\/web +v1.31.0 +2025-11-11 \(past\) +0 +2\/2 +- +- +v1.31.14, v1.32.13 +- +-$/m,
  );
  expect(table.stdout).toMatch(/^lab team\/held:\n {2}Cluster team\/held is paused by spec.paused. \[paused\]$/m);
  expect(csv.stdout.split('\n').filter((line) => !line.startsWith('component'))).toEqual([
    expect.stringMatching(/^kind,cluster,/),
    expect.stringMatching(/^cluster,'=down,,,unreachable,.*Cannot reach the API server/),
    expect.stringMatching(/^cluster,far,,,unreachable,.*No worker is taking tasks from the task queue ""nobody""/),
    expect.stringMatching(/^cluster,lab,,,complete,v1/),
    'workload,lab,team,web,,v1.31.0,2025-11-11,v1.31.14,v1.32.13,0,2,2,,,,,,',
    '',
  ]);
  expect([typo.status, typo.stderr, usage.status]).toEqual([1, expect.stringContaining('knows no cluster "lba"'), 2]);
});

test('the command needs no Temporal server, and a worker serves the same gauges', async ({ onTestFinished }) => {
  const path = join(lab.dir, 'metrics.json');
  const metrics = { listen: '127.0.0.1:0', reportEvery: '1h' };
  const workloads = { versions: [{ version: 'v1.31.5' }] };
  writeFileSync(path, JSON.stringify({ version: 1, clusters: { lab: own }, metrics, workloads }));
  const worker = startCli(['worker', `--config=${path}`], { env: { TEMPORAL_ADDRESS: harness.temporal.address } });
  onTestFinished(() => worker.kill());
  const env = { KUBECONFIG: lab.kubeconfig, PAWL_CONFIG: path };
  const { stdout } = await runCli(['report', '--config', clusterctlConfig, '-o', 'prometheus'], { env });
  const seriesIn = (text) => text.replace(/cluster="[^"]*"/g, 'cluster').match(/^pawl_report_\w+\{.*/gm);
  expect(seriesIn(stdout)).toContain(
    'pawl_report_workload_obstacles{cluster,workload_namespace="team",workload="bare"} 1',
  );
  expect(stdout).toContain('next_patch="v1.31.5"');

  await worker.says(/worker ready/);
  const [, listen] = /"listen":"([^"]+)"/.exec(worker.output.stdout);
  const scrape = async () => seriesIn(await (await fetch(`http://${listen}/metrics`)).text());
  expect(await waitFor('the gauges', scrape, { intervalMs: 500 })).toEqual(seriesIn(stdout));
  expect((await worker.kill('SIGTERM')).status).toBe(0);
});

test('takes as many requests for 1,000 workload clusters as for 2', async () => {
  workloads.stop();
  await lab.kube.create({ ...NAMESPACE, metadata: { name: 'many' } });
  const kinds = ['Cluster', 'KubeadmControlPlane', 'MachineDeployment', 'Machine'];
  const models = (await Promise.all(kinds.map((kind) => web.list(kind)))).map((all) =>
    all.find(({ metadata, spec }) => (spec.clusterName ?? metadata.name).startsWith('web')),
  );
  const copy = async (index) => {
    for (const { apiVersion, kind, metadata, spec } of models) {
      const named = { name: `${metadata.name}-${index}`, namespace: 'many', labels: metadata.labels };
      const text = JSON.stringify({ apiVersion, kind, metadata: named, spec })
        .replaceAll('"web"', `"web-${index}"`)
        .replaceAll('"web-control-plane"', `"web-control-plane-${index}"`)
        // Every other one names a kind that is not installed.
        .replaceAll('DockerMachineTemplate', index % 2 ? 'LostMachineTemplate' : 'DockerMachineTemplate');
      await lab.kube.create(JSON.parse(text));
    }
  };
  const counted = async () => {
    const mark = lab.audit.mark();
    const found = await report({ namespace: 'many' });
    return { found, requests: (await lab.audit.since(mark)).map(({ path }) => path).sort() };
  };
  await harness.clear();
  await harness.startWorker(own, config);
  await Promise.all([0, 1].map(copy));
  // Fills the worker's cache of the API's kinds.
  await counted();
  const few = await counted();
  await concurrently(
    Array.from({ length: 998 }, (_, index) => index + 2),
    copy,
  );
  const many = await counted();
  expect([few.found.workloads.length, many.found.workloads.length, many.found.state]).toEqual([2, 1000, 'complete']);
  expect(many.found.workloads.filter(({ machines }) => machines.total === 1)).toHaveLength(1000);
  expect(many.requests).toEqual(few.requests);
  expect(many.requests.length).toBeLessThan(25);

  // None of these has a kubeconfig Secret.
  const pages = [await report({ namespace: 'many', inspect: true })];
  while (pages.at(-1).more) pages.push(await report({ namespace: 'many', inspect: true, after: pages.at(-1).more }));
  expect(pages.flatMap(namesIn)).toEqual(namesIn(many.found));
  // Each reads all of the clusters' objects again.
  expect(pages.length).toBeLessThan(6);
  expect(pages[1].workloads[0].warnings[0].message).toMatch(/^Could not check .*kubeconfig/);
}, 300_000);
