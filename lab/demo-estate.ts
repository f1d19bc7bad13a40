/** The demo's two management clusters. Versions are chosen by pawl's tables, so that some are past their end of life today. */
import { join } from 'node:path';
import { SHIPPED } from '../src/config/shipped-tables.js';
import { type JsonObject, refOf } from '../src/kube/objects.js';
import { minorOf, minorsBetween } from '../src/lib/kubernetes-versions.js';
import { certManagersFor, firstClusterApiFor, isPastEndOfLife, lastKnownPatch } from '../src/releases/support.js';
import type { Lab } from './lab.js';
import { type InstallOptions, installSamples, writeSampleRepository } from './samples/index.js';
import { AddonProvider } from './workload/addons.js';
import { workloadCrds } from './workload/crds.js';
import { type Workload, type WorkloadOptions, Workloads } from './workload/index.js';

const DAY_MS = 86_400_000;
const inDays = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString();

const KNOWN = Object.keys(SHIPPED.kubernetes).slice(0, -1);
/** The oldest minor that upstream supports today. The tables always have one after it. */
const OLDEST = KNOWN.find((minor) => !isPastEndOfLife(SHIPPED, minor, new Date())) ?? KNOWN.at(-1) ?? '';
export const GOAL = minorOf(OLDEST, 1);

const newestOf = (minors: number) => lastKnownPatch(SHIPPED, minorOf(OLDEST, minors)) ?? '';
const firstOf = (minors: number) => `${minorOf(OLDEST, minors)}.0`;
export const VERSIONS = [-2, -1, 0, 1, 2].map(newestOf).filter(Boolean);

/** By `NAMESPACE/NAME`. The monthly fleet takes those with `patches=monthly`. */
type Teams = Record<string, Omit<WorkloadOptions, 'namespace'> & { labels: Record<string, string> }>;

const STAGING = { env: 'staging', patches: 'monthly' };
const PROD = { ...STAGING, env: 'prod' };

const EU: Teams = {
  'shop/staging': { version: firstOf(1), labels: STAGING },
  'shop/storefront': { version: firstOf(0), labels: PROD, controlPlane: 3, deployments: { web: 3, cache: 2 } },
  'search/index': { version: firstOf(0), labels: PROD, deployments: { query: 2, ingest: 1 } },
  'payments/ledger': { version: firstOf(-1), labels: { env: 'prod', pci: 'true' }, deployments: { workers: 3 } },
  'data/training': { version: newestOf(1), labels: { env: 'dev' }, pools: { gpu: 2 } },
  'platform/tools': { version: newestOf(1), labels: { env: 'prod' }, topology: true },
  'platform/builds': { version: newestOf(1), labels: { env: 'dev' }, deployments: { runners: 2 } },
  'support/desk': { version: newestOf(0), labels: { env: 'prod' } },
  'media/encode': { version: newestOf(1), labels: { env: 'prod' } },
};

const US: Teams = {
  'archive/records': { version: firstOf(-2), labels: { env: 'legacy' }, deployments: { workers: 2 } },
  'retail/stores': { version: newestOf(-1), labels: { env: 'prod' }, deployments: { east: 1, west: 1 } },
};

/** Of each minor of Cluster API from `oldest` on, the patch that supports most. */
function coreReleases(oldest: string): string[] {
  return Object.entries(SHIPPED.clusterApi)
    .filter(([minor]) => minorsBetween(oldest, minor) >= 0)
    .map(([minor, { added = {} }]) => `${minor}.${Math.max(0, ...Object.values(added))}`);
}

/** Gives the clusters of a worker's configuration, and the workload cluster whose Nodes cannot be drained. */
export async function buildEstate(eu: Lab, us: Lab) {
  const cores = coreReleases(firstClusterApiFor(SHIPPED, minorOf(OLDEST, -1)) ?? '');
  const certManagers = certManagersFor(SHIPPED, await eu.kube.serverVersion()).map((minor) => `${minor}.0`);
  const copies = (versions: string[], of: string) => Object.fromEntries(versions.map((version) => [version, of]));
  const extraVersions = { 'cluster-api': copies(cores, 'v1.11.1'), 'cert-manager': copies(certManagers, 'v1.17.1') };
  const newer = { core: cores.at(-2), infrastructure: 'v0.2.0', certManager: certManagers.at(-1) };
  const [inEu, inUs] = await Promise.all([
    populate(eu, EU, { extraVersions, ...newer }),
    populate(us, US, { extraVersions, core: cores[0], certManager: certManagers[0] }),
  ]);
  const named = (key: string) => (inEu.get(key) ?? inUs.get(key)) as Workload;

  await ageCertificates(named('archive/records'), 19);
  const freeze = `${inDays(12).slice(0, 10)}T00:00Z Season's sale`;
  await patchCluster(named('retail/stores'), { annotations: { 'pawl.dev/freeze': freeze } });
  const addons = await new AddonProvider(eu, 'v1beta2').start();
  const values = `image: {tag: ${firstOf(-1)}}`;
  await addons.install(named('shop/storefront'), 'cni', { chartName: 'cilium', version: '1.18.2' });
  await addons.install(named('shop/storefront'), 'autoscaler', {
    chartName: 'cluster-autoscaler',
    version: '9.50.1',
    valuesTemplate: values,
  });
  const stuck = named('payments/ledger');
  stuck.setFaults({ undrainable: ['workers'] });

  const repository = { extraVersions, certManagerVersion: certManagers.at(-1), without: ['v1.12.0'] };
  const clusterctlConfig = writeSampleRepository(join(eu.dir, 'releases'), repository);
  const entryOf = ({ kubeconfig }: Lab, region: string) => ({ kubeconfig, clusterctlConfig, labels: { region } });
  return { clusters: { europe: entryOf(eu, 'eu'), america: entryOf(us, 'us') }, stuck };
}

async function populate(lab: Lab, teams: Teams, providers: InstallOptions): Promise<Map<string, Workload>> {
  // The sample brings the Cluster's own CRD.
  const crds = workloadCrds('v1beta2').filter(({ metadata }) => metadata.name !== 'clusters.cluster.x-k8s.io');
  await lab.load(crds, { fieldManager: 'lab' });
  await installSamples(lab, providers);
  const workloads = new Workloads(lab, 'v1beta2');
  const creating = Object.entries(teams).map(async ([key, { labels, ...options }]) => {
    const [namespace = '', name] = key.split('/');
    const workload = await workloads.create({ namespace, name, image: false, ...options });
    await patchCluster(workload, { labels });
    return [key, workload] as const;
  });
  return new Map(await Promise.all(creating));
}

const patchCluster = (workload: Workload, metadata: JsonObject) =>
  workload.patch('Cluster', workload.name, { metadata });

async function ageCertificates(workload: Workload, daysLeft: number): Promise<void> {
  const status = { certificatesExpiryDate: inDays(daysLeft) };
  for (const machine of await workload.list('Machine'))
    await workload.kube.patch(refOf(machine), 'merge', { status }, { subresource: 'status' });
}
