import { conditionOf, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { CONFIG_MAP } from '../../src/kube/types.js';
import { componentsConfigMap } from '../../src/upgrades/constellation/cluster/components.js';
import type { NodeSpec } from '../../src/upgrades/constellation/cluster/node-version.js';
import { runHelm } from '../../src/upgrades/constellation/helm/helm.js';
import { type Era, SERVICES, type Service } from '../../src/upgrades/constellation/input.js';
import type { Lab } from '../lab.js';
import { waitFor } from '../wait.js';
import { chartOf, componentsOf, type Files, nodeVersionCrd } from './charts.js';
import { measurementsOf, referenceOf, VARIANT } from './images.js';
import { NODE_VERSION, NodeOperator, nodeOf } from './operator.js';

export const SALT = btoa('the salt of this cluster, 32 B..');
/** A stored Helm value that renders into a Secret. */
export const CILIUM_PSK = 'psk-marker-4f1d9c27';

export interface ConstellationOptions {
  era?: Era;
  /** What the nodes run. Default: the version of the lab's API server, which no stand-in can change. */
  kubernetes?: string;
  /** The Helm releases to install, with the real helm. Default: all four. */
  services?: readonly Service[];
  /** Changes to their charts. */
  files?: Partial<Record<Service, Files>>;
  nodes?: number;
}

export interface LabConstellation {
  spec: NodeSpec;
  operator: NodeOperator;
}

/** Makes the lab an idle Constellation cluster on GCP: v2.6.0 in the early era, or v2.23.1 in the later one. */
export async function installConstellation(lab: Lab, options: ConstellationOptions = {}): Promise<LabConstellation> {
  const { era = 'early', services = SERVICES, nodes = 3, kubernetes = await lab.kube.serverVersion() } = options;
  const version = era === 'early' ? 'v2.6.0' : 'v2.23.1';
  const measurements = measurementsOf(version);
  const joinService = era === 'early' ? { measurements: JSON.stringify(measurements), measurementSalt: SALT } : {};
  const values: Partial<Record<Service, JsonObject>> = {
    cilium: { psk: CILIUM_PSK, network: { mtu: 1380 } },
    'constellation-services': { 'join-service': { ...joinService, attestationVariant: VARIANT } },
  };
  const spelling = configMap('in-use', { components: era === 'later' ? '[{"install_path":"/"}]' : '[]' });
  const components = componentsConfigMap(kubernetes, componentsOf(kubernetes), spelling);
  const spec = {
    image: referenceOf(version),
    imageVersion: version,
    kubernetesComponentsReference: components.metadata.name,
    kubernetesClusterVersion: kubernetes,
  };
  const joinData: Record<string, string> =
    era === 'early'
      ? { measurements: JSON.stringify(measurements) }
      : { attestationConfig: JSON.stringify({ measurements, bootloaderVersion: 3, amdRootKey: 'PEM' }) };
  const chartOwnsJoinConfig = era === 'early' && services.includes('constellation-services');
  const { name, ...type } = NODE_VERSION;

  await Promise.all(
    services.map((each) => install(lab, each, chartOf(each, version, options.files?.[each], true), values[each])),
  );
  await lab.load(
    [
      ...(services.includes('constellation-operators') ? [] : [nodeVersionCrd(version)]),
      ...(chartOwnsJoinConfig
        ? []
        : [{ ...configMap('join-config', joinData), binaryData: { measurementSalt: SALT } }]),
      components,
      configMap('kubeadm-config', { ClusterConfiguration: 'kind: ClusterConfiguration\nclusterName: lab\n' }),
      ...Array.from({ length: nodes }, (_, index) => nodeOf(`node-${index}`, spec)),
      { ...type, metadata: { name }, spec },
    ],
    { fieldManager: 'constellation', wait: false },
  );
  const operator = new NodeOperator(lab.kube, kubernetes);
  await waitFor('the node operator to report', async () => {
    const live = await lab.kube.get(NODE_VERSION);
    return live && conditionOf(live, 'Outdated');
  });
  return { spec, operator };
}

export async function install(lab: Lab, release: Service, files: Record<string, string>, values: JsonObject = {}) {
  const context = {
    access: lab.kube.access,
    signal: new AbortController().signal,
    guard: async () => {},
    redact: String,
  };
  const { complaint } = await runHelm(context, {
    verb: 'upgrade',
    release,
    chart: { files, values },
    flags: ['--install'],
  });
  if (complaint) throw new Error(`Cannot install ${release}: ${complaint}`);
}

export function configMap(name: string, data: Record<string, string>): KubeObject {
  return { ...CONFIG_MAP, metadata: { name, namespace: 'kube-system' }, data };
}
