import { join } from 'node:path';
import type { Lab } from '../../lab/lab.js';
import { type InstallOptions, resetSamples, writeSampleRepository } from '../../lab/samples/index.js';
import type { Setup } from './scenario.js';

export const PATCH_RELEASES = { 'cluster-api': 'v1.10.1', 'infrastructure-sample': 'v0.1.1' };

export function sampleRepository(lab: Lab, certManagerVersion = 'v1.16.3'): Setup {
  const dir = join(lab.dir, `releases-${certManagerVersion}`);
  return { planning: { clusterctlConfig: writeSampleRepository(dir, { certManagerVersion }) } };
}

/** The samples, by default the oldest, with a user's objects: one Cluster that runs, and one that its owner has paused. */
export async function resetWithClusters(lab: Lab, options?: InstallOptions): Promise<void> {
  await resetSamples(lab, options);
  // Long enough that pawl, and not time, releases an old pod's Lease.
  lab.elections.leaseMs = 1500;
  const namespace = 'team-a';
  const cluster = (name, spec) => ({
    apiVersion: 'cluster.x-k8s.io/v1beta1',
    kind: 'Cluster',
    metadata: { name, namespace },
    spec: { controlPlaneEndpoint: { host: `${name}.example.com`, port: 6443 }, ...spec },
  });
  const infrastructure = {
    apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1',
    kind: 'SampleCluster',
    metadata: { name: 'web', namespace },
    spec: { region: 'north' },
  };
  const objects = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'notes', namespace: 'capi-system' }, data: { a: 'b' } },
    cluster('web', {}),
    cluster('parked', { paused: true }),
    infrastructure,
  ];
  await lab.load(objects, { fieldManager: 'kubectl' });
}
