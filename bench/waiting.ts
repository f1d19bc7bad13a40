/** What a run costs while it waits: requests and bytes at the API server, and actions as Temporal Cloud counts them. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { dump } from 'js-yaml';
import { startFaultProxy } from '../lab/fault-proxy.js';
import { Applier } from '../lab/git/applier.js';
import { startGitea } from '../lab/git/gitea.js';
import { type Lab, startLab } from '../lab/lab.js';
import { startTemporal } from '../lab/temporal.js';
import { waitFor } from '../lab/wait.js';
import { type Workload, Workloads } from '../lab/workload/index.js';
import { type RunStatus, TASK_QUEUE } from '../src/api/run.js';
import { concurrently } from '../src/kube/concurrently.js';
import { freePort, spawnTethered } from '../src/lib/tools/process.js';
import { BUILDS, isolated, peakMb, printTable, THIS_BUILD } from './measure.js';

const MINUTE_MS = 60_000;
/** A wait is brisk at first, and then repeats itself with this period. */
const SLEEPING = { leadMs: 70_000, minutes: 5 };
/** A build that polls does the same from its first seconds on, and in every minute. */
const POLLING = { leadMs: 15_000, minutes: 1 };

const SCENARIOS = [
  { name: 'one', title: 'One run waits for a Machine', runs: 1, spanName: 'an hour', spanMinutes: 60 },
  { name: 'many', title: '25 runs wait for Machines', runs: 25, spanName: 'an hour', spanMinutes: 60 },
  { name: 'merge', title: 'One run waits for a merge', runs: 1, spanName: 'a day', spanMinutes: 1440 },
];

type Build = typeof THIS_BUILD & typeof SLEEPING;
type Scenario = (typeof SCENARIOS)[number];
type Counts = { requests: number; bytes: number; actions: number };

interface Site {
  lab: Lab;
  workloads: Workloads;
  connection: Connection;
  address: string;
  metrics: string;
  atEnd(stop: () => unknown): void;
}

/** A baseline is taken to be a release that polls. */
export async function waiting(): Promise<void> {
  const builds = BUILDS.map((build) => ({ ...build, ...(build === THIS_BUILD ? SLEEPING : POLLING) }));
  const columns: number[][][] = [];
  for (const build of builds) columns.push(await measureBuild(build));
  const rows = SCENARIOS.flatMap(({ title, spanName }, scenario) =>
    [
      'requests a minute',
      'kB a minute',
      `actions of each in ${spanName}`,
      'peak memory of the worker (MB)',
      'answer to an abort (s)',
    ].map((what, figure) => [`${title}: ${what}`, ...columns.map((each) => each[scenario]?.[figure] ?? Number.NaN)]),
  );
  printTable('Waiting', [['', ...builds.map(({ name }) => name)], ...rows]);
}

/** The scenarios share a lab, and each has its own worker, Temporal namespace and way to the API server. */
async function measureBuild(build: Build): Promise<number[][]> {
  const stops: (() => unknown)[] = [];
  const atEnd = (stop: () => unknown) => void stops.unshift(stop);
  try {
    const lab = await startLab();
    atEnd(() => lab.stop());
    const port = await freePort();
    const args = [`--metrics-port=${port}`, ...SCENARIOS.map(({ name }) => `--namespace=${name}`)];
    const { address, stop } = await startTemporal({ args });
    atEnd(stop);
    const connection = await Connection.connect({ address });
    atEnd(() => connection.close());
    const workloads = await new Workloads(lab, 'v1beta2').installCrds();
    atEnd(() => workloads.stop());
    const site = { lab, workloads, connection, address, metrics: `http://127.0.0.1:${port}/metrics`, atEnd };
    return await concurrently(SCENARIOS, (scenario) => measureWait(site, build, scenario));
  } finally {
    for (const stop of stops) await stop();
  }
}

async function measureWait(site: Site, build: Build, { name, runs, spanMinutes }: Scenario): Promise<number[]> {
  const { lab, workloads, connection, address, atEnd } = site;
  const create = (n: number) => workloads.create({ namespace: `${name}-${n}` });
  const clusters = await concurrently(Array(runs).keys(), create, 8);
  for (const each of clusters) each.setFaults({ unjoinable: ['patched'] });
  const git = name === 'merge' ? await putInGit(site, clusters[0] as Workload) : undefined;
  const meter = await startMeter(site, name);
  const config = join(lab.dir, `${name}.json`);
  writeFileSync(
    config,
    JSON.stringify({ version: 1, clusters: { lab: { kubeconfig: meter.kubeconfig, git: git?.config } } }),
  );
  const temporal = { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: name };
  const env = { ...isolated(lab), ...temporal, PAWL_CONFIG: config, PAWL_LISTEN: '127.0.0.1:0', GIT_TOKEN: git?.token };
  const worker = spawnTethered(process.execPath, [join(build.root, 'dist/cli/main.js'), 'worker'], { env });
  atEnd(() => worker.kill());

  const client = new Client({ connection, namespace: name });
  const handles = await concurrently(clusters, async ({ namespace }) => {
    const args = [{ cluster: 'lab', namespace, name: 'web', image: 'patched', timeouts: { step: '2h' } }];
    const handle = await client.workflow.start('upgradeWorkloadCluster', {
      taskQueue: TASK_QUEUE,
      workflowId: namespace,
      args,
    });
    let status: RunStatus | undefined;
    const waits = async () => {
      status = await handle.query<RunStatus>('status').catch(() => undefined);
      return /has no Node|^the merge of/.test(status?.waiting?.on ?? '');
    };
    const describe = () =>
      `${namespace} to wait: ${JSON.stringify({ ...status, plan: undefined })}\n${worker.output().slice(-2000)}`;
    await waitFor(describe, waits, { intervalMs: 3000, timeoutMs: 3 * MINUTE_MS });
    return handle;
  });

  await sleep(build.leadMs);
  const before = await meter.read();
  await sleep(build.minutes * MINUTE_MS);
  const after = await meter.read();
  const rate = (key: keyof Counts) => (after[key] - before[key]) / build.minutes;
  // All that came before the measurement is added, with the plan and the queries above.
  const actions = (before.actions + rate('actions') * spanMinutes) / runs;
  const asked = performance.now();
  await handles[0]?.executeUpdate('abort');
  const figures = [rate('requests'), rate('bytes') / 1000, actions, peakMb(worker), (performance.now() - asked) / 1000];
  console.error(build.name, name, JSON.stringify({ before, after, figures }));
  return figures;
}

/** Has a stand-in for Flux apply the cluster from a real Gitea, and gives the worker's settings for it. */
async function putInGit({ lab, atEnd }: Site, web: Workload) {
  const gitea = await startGitea();
  atEnd(gitea.stop);
  const kinds = ['Cluster', 'KubeadmControlPlane', 'DockerMachineTemplate', 'MachineDeployment'];
  const documents = (await concurrently(kinds, (kind) => web.list(kind)))
    .flat()
    .map(({ apiVersion, kind, metadata: { name, labels }, spec }) =>
      dump({ apiVersion, kind, metadata: { name, labels }, spec }),
    );
  const repository = await gitea.repository({ 'prod/web.yaml': documents.join('---\n') });
  // Nothing is merged, so it need not go on.
  (await new Applier(lab.kube, repository, { path: 'prod', namespace: web.namespace }).start()).stop();
  await web.settle();
  const config = { url: repository.url, path: 'prod', tokenFromEnv: 'GIT_TOKEN', pullRequests: { forge: 'gitea' } };
  return { config, token: gitea.token };
}

/** Counts a worker's requests, the bytes that it gets with TLS, and the server's own metric `action` for its namespace. */
async function startMeter({ lab, metrics, atEnd }: Site, namespace: string) {
  const proxy = await startFaultProxy(lab);
  atEnd(proxy.stop);
  const sockets: Socket[] = [];
  const relay = createServer({ noDelay: true }, (inner) => {
    const outer = connect({ host: '127.0.0.1', port: Number(new URL(proxy.server).port), noDelay: true });
    sockets.push(outer);
    inner.on('error', () => outer.destroy()).pipe(outer);
    outer.on('error', () => inner.destroy()).pipe(inner);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => relay.close());
  const sum = (values: number[]) => values.reduce((all, each) => all + each, 0);
  return {
    kubeconfig: lab.writeKubeconfig({ server: `https://127.0.0.1:${(relay.address() as AddressInfo).port}` }),
    async read(): Promise<Counts> {
      const lines = (await (await fetch(metrics)).text()).split('\n');
      const own = lines.filter((line) => line.startsWith('action{') && line.includes(`namespace="${namespace}"`));
      if (own.length === 0) throw new Error('Temporal has no metric "action".');
      const actions = sum(own.map((line) => Number(line.split(' ').at(-1))));
      return { requests: proxy.requests.length, bytes: sum(sockets.map(({ bytesRead }) => bytesRead)), actions };
    },
  };
}
