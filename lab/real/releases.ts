import type { KubeObject } from '../../src/kube/objects.js';
import { PROVIDER_LABEL } from '../../src/releases/labels.js';
import { readGolden } from '../golden.js';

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

const PROVIDERS = [
  'cluster-api-controller',
  'kubeadm-bootstrap-controller',
  'kubeadm-control-plane-controller',
  'capd-manager',
];
const CERT_MANAGER = ['cert-manager-controller', 'cert-manager-webhook', 'cert-manager-cainjector'];

/** Every program that the tests run, as `NAME:TAG`. */
export const IMAGES = new Set([
  ...[TO_1_11, TO_1_14].flatMap(({ from, to, certManager }) => [
    ...PROVIDERS.flatMap((name) => [`${name}:${from}`, `${name}:${to}`]),
    ...CERT_MANAGER.flatMap((name) => [`${name}:${certManager.from}`, `${name}:${certManager.to}`]),
  ]),
  `clusterctl:${TO_1_14.to}`,
]);

/** A recorded state as if it had been made with `CLUSTER_TOPOLOGY=true`, and without AWS, which needs a cloud. */
export function runnableState(name: string): KubeObject[] {
  const objects = readGolden(name).filter(({ metadata }) => metadata.labels?.[PROVIDER_LABEL] !== 'infrastructure-aws');
  return JSON.parse(JSON.stringify(objects).replaceAll('ClusterTopology=false', 'ClusterTopology=true'));
}
