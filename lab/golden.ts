import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import semver from 'semver';
import { dig, isJsonObject, type KubeObject, type KubeType, keyOf } from '../src/kube/objects.js';
import { CRD } from '../src/kube/types.js';
import { CLUSTERCTL_LABEL } from '../src/releases/labels.js';
import type { LabCluster } from './cluster.js';
import { WEBHOOK_CONFIGURATIONS } from './stand-ins/cainjector.js';
import { CERTIFICATE, CLUSTER_ISSUER, ISSUER } from './stand-ins/cert-manager.js';

const beside = fileURLToPath(new URL('../../shared', import.meta.url));

/** The folder of real release manifests and recorded clusterctl states, where the checkout has one beside it. */
export const sharedDir: string | undefined = existsSync(join(beside, 'golden')) ? beside : undefined;

/** The variables with which the recorded states were made. */
export const GOLDEN_VARIABLES = { AWS_B64ENCODED_CREDENTIALS: 'c2FtcGxl' };

export const PROVIDER: KubeType = { apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3', kind: 'Provider' };

export const typesIn = (apiVersion: string, ...kinds: string[]) => kinds.map((kind) => ({ apiVersion, kind }));

/** The kinds that releases are made of. */
export const RELEASE_TYPES: KubeType[] = [
  ...typesIn('v1', 'Namespace', 'ServiceAccount', 'Secret', 'ConfigMap', 'Service'),
  ...typesIn('rbac.authorization.k8s.io/v1', 'Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'),
  ...typesIn('apps/v1', 'Deployment', 'DaemonSet', 'StatefulSet'),
  ...typesIn('networking.k8s.io/v1', 'NetworkPolicy'),
  ...typesIn('policy/v1', 'PodDisruptionBudget'),
  ...[CRD, ISSUER, CLUSTER_ISSUER, CERTIFICATE, ...WEBHOOK_CONFIGURATIONS, PROVIDER],
];

const SHARED_PROVIDERS = [
  ['cluster-api', 'CoreProvider', 'cluster-api'],
  ['kubeadm', 'BootstrapProvider', 'bootstrap-kubeadm'],
  ['kubeadm', 'ControlPlaneProvider', 'control-plane-kubeadm'],
  ['docker', 'InfrastructureProvider', 'infrastructure-docker'],
  ['aws', 'InfrastructureProvider', 'infrastructure-aws'],
] as const;

export function sharedPath(...parts: string[]): string {
  if (!sharedDir) throw new Error(`There is no ${beside}.`);
  return join(sharedDir, ...parts);
}

/** A state that the real clusterctl left, such as `init-v1.10.10`, in an order that `lab.load` can create. */
export function readGolden(name: string): KubeObject[] {
  return JSON.parse(gunzipSync(readFileSync(sharedPath('golden', `${name}.json.gz`))).toString());
}

/** Writes a clusterctl configuration file for the real releases, with `GOLDEN_VARIABLES` unless others are given. */
export function writeSharedConfig(
  dir: string,
  options: { certManagerVersion: string; variables?: Record<string, string>; releases?: string },
): string {
  const { certManagerVersion: version, variables = GOLDEN_VARIABLES, releases = sharedPath('releases') } = options;
  const providers = SHARED_PROVIDERS.map(([name, type, label]) => {
    const [newest = ''] = semver.rsort(readdirSync(join(releases, label)).filter((each) => semver.valid(each)));
    const file = readdirSync(join(releases, label, newest)).find((each) => each.includes('components'));
    return { name, type, url: join(releases, label, newest, file ?? 'components.yaml') };
  });
  const url = join(releases, 'cert-manager', version, 'cert-manager.yaml');
  const path = join(dir, 'clusterctl.yaml');
  mkdirSync(dir, { recursive: true });
  writeFileSync(path, JSON.stringify({ providers, 'cert-manager': { url, version }, ...variables }, null, 2));
  return path;
}

export function hasClusterctlLabel({ metadata }: KubeObject): boolean {
  return Object.keys(metadata.labels ?? {}).some((key) => key.split('/')[0] === CLUSTERCTL_LABEL);
}

/** Every object with a clusterctl label, normalised and keyed by `keyOf`, for comparing end states. */
export async function snapshot(lab: LabCluster): Promise<Record<string, KubeObject>> {
  const lists = await Promise.all(RELEASE_TYPES.map((type) => lab.kube.list(type)));
  return byKey(lists.flat().filter(hasClusterctlLabel).map(normalise));
}

/** Turns `readGolden`'s list into the shape of a snapshot. */
export function byKey(objects: KubeObject[]): Record<string, KubeObject> {
  return Object.fromEntries(objects.map((object) => [keyOf(object), object]));
}

/** Leaves out what controllers write and what differs from cluster to cluster. */
export function normalise(live: KubeObject): KubeObject {
  const { status: _status, ...object } = structuredClone(live);
  const { name, namespace, labels, annotations = {} } = object.metadata;
  drop(annotations, 'deployment.kubernetes.io/revision');
  if (object.kind === 'Service') drop(object.spec, 'clusterIP', 'clusterIPs');
  if (object.aggregationRule) drop(object, 'rules');
  for (const webhook of [dig(object, 'spec', 'conversion', 'webhook'), ...((object.webhooks ?? []) as unknown[])]) {
    drop(dig(webhook, 'clientConfig'), 'caBundle');
  }
  const metadata = {
    name,
    ...(namespace && { namespace }),
    ...(labels && { labels }),
    ...(Object.keys(annotations).length > 0 && { annotations }),
  };
  return { ...object, metadata };
}

function drop(holder: unknown, ...keys: string[]): void {
  if (isJsonObject(holder)) for (const key of keys) delete holder[key];
}
