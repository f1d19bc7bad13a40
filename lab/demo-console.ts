/** The console, over a small fleet in the middle of an upgrade. Its Machines are the lab's stand-ins. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { conditionOf, refOf } from '../src/kube/objects.js';
import type { TetheredProcess } from '../src/lib/tools/process.js';
import { UPGRADE } from '../src/run/record/crd.js';
import type { Lab } from './lab.js';
import { installSamples, writeSampleRepository } from './samples/index.js';
import { waitFor, waitUntilUp } from './wait.js';
import { workloadCrds } from './workload/crds.js';
import { type Workload, Workloads } from './workload/index.js';

/** By namespace: the label `env`, and the version. */
const TEAMS = {
  trial: ['staging', 'v1.33.0'],
  shop: ['prod', 'v1.33.0'],
  search: ['prod', 'v1.33.2'],
  payments: ['prod', 'v1.33.1'],
  archive: ['legacy', 'v1.31.0'],
};
const NEWEST: Record<string, string> = { 31: 'v1.31.14', 32: 'v1.32.13', 33: 'v1.33.13', 34: 'v1.34.13' };

const FLEET = {
  name: 'patches',
  reason: 'The monthly Kubernetes patch',
  upgrade: { type: 'upgradeWorkloadCluster', version: 'latest-patch', timeouts: { step: '1m' } },
  waves: [
    { name: 'staging', workloadLabels: { env: 'staging' }, soak: '20s' },
    { name: 'prod', workloadLabels: { env: 'prod' }, concurrency: 2, requireApproval: true },
  ],
};

interface Stage {
  lab: Lab;
  say(text: string): void;
  pawl(...args: string[]): TetheredProcess;
  startWorker(cluster: object, config: object): Promise<unknown>;
}

export async function showConsole({ lab, say, pawl, startWorker }: Stage): Promise<void> {
  say('Installing a sample Cluster API, and five workload clusters');
  // The sample brings the Cluster's own CRD.
  const crds = workloadCrds('v1beta2').filter(({ metadata }) => metadata.name !== 'clusters.cluster.x-k8s.io');
  await lab.load(crds, { fieldManager: 'lab' });
  await installSamples(lab, { core: 'v1.11.0', infrastructure: false });
  const workloads = new Workloads(lab, 'v1beta2');
  const webs: Record<string, Workload> = {};
  for (const [namespace, [env, version]] of Object.entries(TEAMS)) {
    const web = await workloads.create({ namespace, version, image: false, deployments: { workers: 3 } });
    const cluster = await web.get('Cluster', web.name);
    if (cluster) await lab.kube.patch(refOf(cluster), 'merge', { metadata: { labels: { env } } });
    webs[namespace] = web;
  }
  webs.payments?.setFaults({ undrainable: ['workers'] });

  say('Starting a worker, a fleet and the console');
  const clusterctlConfig = writeSampleRepository(join(lab.dir, 'releases'), { without: ['v1.12.0'] });
  await startWorker({ clusterctlConfig }, { workloads: { releaseMarkers: await serveReleaseMarkers() } });
  const file = join(lab.dir, 'fleet.json');
  writeFileSync(file, JSON.stringify(FLEET));
  for (const args of [
    ['schedule', 'create', 'patches', '-f', file, '--cron', '0 9 1 * *'],
    ['fleet', 'upgrade', '-f', file, '--no-wait'],
  ]) {
    const command = pawl(...args);
    if ((await command.exited) !== 0) throw new Error(`pawl ${args.join(' ')} has failed.`);
  }
  const server = pawl('console', '--listen', '127.0.0.1:0');
  await waitUntilUp('The console', server, () => server.output().includes('token='));
  say('Open that URL. The wave prod will ask for your approval, and then block on payments/web. Ctrl-C ends the demo');

  const isStuck = async () =>
    (await lab.kube.list(UPGRADE)).some((each) => conditionOf(each, 'Ready')?.reason === 'Failed');
  await waitFor('a run to block', isStuck, { intervalMs: 2000, timeoutMs: Number.POSITIVE_INFINITY });
  webs.payments?.setFaults({});
  say('The Node of payments/web can be drained now. Resume the fleet');
  throw new Error(`The console has ended with ${await server.exited}.`);
}

/** Stands in for Kubernetes' own. */
async function serveReleaseMarkers(): Promise<string> {
  const server = createServer(({ url = '' }, response) => {
    const version = NEWEST[/^\/stable-1\.(\d+)\.txt$/.exec(url)?.[1] ?? ''];
    response.writeHead(version ? 200 : 404).end(version);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
