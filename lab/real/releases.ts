import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { KubeObject } from '../../src/kube/objects.js';
import { PROVIDER_LABEL } from '../../src/releases/labels.js';
import { readGolden, sharedPath, writeSharedConfig } from '../golden.js';

export interface Upgrade {
  from: string;
  to: string;
  certManager: { from: string; to: string };
  /** The oldest and the newest minor that both releases support for a management cluster, and conda-forge has. */
  kubernetes: { oldest: string; newest: string };
}

export const TO_1_11: Upgrade = {
  from: 'v1.10.10',
  to: 'v1.11.11',
  certManager: { from: 'v1.16.3', to: 'v1.19.1' },
  kubernetes: { oldest: '1.30.3', newest: '1.33.4' },
};

export const TO_1_14: Upgrade = {
  from: 'v1.13.5',
  to: 'v1.14.0',
  certManager: { from: 'v1.21.1', to: 'v1.21.1' },
  kubernetes: { oldest: '1.33.4', newest: '1.34.3' },
};

/** Upstream's manifests of these two differ only in their version, so those of `from` are made from those of `to`. */
export const PATCH: Upgrade = { ...TO_1_14, from: 'v1.13.4', to: TO_1_14.from };

const PROVIDERS = [
  'cluster-api-controller',
  'kubeadm-bootstrap-controller',
  'kubeadm-control-plane-controller',
  'capd-manager',
];
const CERT_MANAGER = ['cert-manager-controller', 'cert-manager-webhook', 'cert-manager-cainjector'];

/** Every program that the tests run, as `NAME:TAG`. */
export const IMAGES = new Set([
  ...[TO_1_11, TO_1_14, PATCH].flatMap(({ from, to, certManager }) => [
    ...PROVIDERS.flatMap((name) => [`${name}:${from}`, `${name}:${to}`]),
    ...CERT_MANAGER.flatMap((name) => [`${name}:${certManager.from}`, `${name}:${certManager.to}`]),
  ]),
  `clusterctl:${TO_1_14.to}`,
]);

/** The flags that take the four providers which are released together to one version. */
export function providersAt(version: string): string[] {
  return [
    ...['--core', `cluster-api:${version}`, '--bootstrap', `kubeadm:${version}`],
    ...['--control-plane', `kubeadm:${version}`, '--infrastructure', `docker:${version}`],
  ];
}

/** A recorded state as if it had been made with `CLUSTER_TOPOLOGY=true`, and without AWS, which needs a cloud. */
export function runnableState(name: string): KubeObject[] {
  if (name.endsWith(PATCH.from))
    return JSON.parse(JSON.stringify(runnableState(`init-${PATCH.to}`)).replaceAll(PATCH.to, PATCH.from));
  const objects = readGolden(name).filter(({ metadata }) => metadata.labels?.[PROVIDER_LABEL] !== 'infrastructure-aws');
  return JSON.parse(JSON.stringify(objects).replaceAll('ClusterTopology=false', 'ClusterTopology=true'));
}

/** A clusterctl configuration for the upgrade. */
export function writeRunnableConfig(dir: string, { from, to, certManager }: Upgrade): string {
  const options = { certManagerVersion: certManager.to, variables: { CLUSTER_TOPOLOGY: 'true' } };
  if (from !== PATCH.from) return writeSharedConfig(dir, options);
  const releases = join(dir, 'releases');
  cpSync(sharedPath('releases'), releases, { recursive: true, dereference: true });
  for (const file of readdirSync(releases, { recursive: true, encoding: 'utf8' }).filter((each) =>
    each.includes(`/${to}/`),
  )) {
    const copy = join(releases, file.replace(to, from));
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, readFileSync(join(releases, file), 'utf8').replaceAll(to, from));
  }
  return writeSharedConfig(dir, { ...options, releases });
}
