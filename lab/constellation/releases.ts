/** Makes the lab a cluster that one of a catalogue's releases has created, with the real helm. */
import { dig, type KubeObject } from '../../src/kube/objects.js';
import { SERVICE } from '../../src/kube/types.js';
import { dumpYaml } from '../../src/lib/text/yaml.js';
import { componentsConfigMap } from '../../src/upgrades/constellation/cluster/components.js';
import { loadChart } from '../../src/upgrades/constellation/helm/chart.js';
import type { Cloud } from '../../src/upgrades/constellation/input.js';
import { chartFolder, type OpenRelease } from '../../src/upgrades/constellation/sources/release.js';
import { reaches } from '../../src/upgrades/constellation/versions.js';
import type { Lab } from '../lab.js';
import { ignoreGone, settleAll } from '../reconciler.js';
import { deployment } from '../samples/parts.js';
import { waitFor } from '../wait.js';
import { referenceOf } from './images.js';
import { configMap, install, SALT } from './index.js';
import { NODE_VERSION, nodeOf } from './operator.js';
import { attestationConfigOf, INFRASTRUCTURE, initialValues, type Workspace } from './workspace.js';

const DAEMON_SET = { apiVersion: 'apps/v1', kind: 'DaemonSet' };
const DNS = { name: 'kube-dns', namespace: 'kube-system' };

/** The lab has no nodes to run them on, so each DaemonSet is reported as rolled out, and gets no pod. */
export function reportDaemonSets({ world, kube }: Lab): void {
  const sets = world.watch(DAEMON_SET);
  const counts = [
    'desiredNumberScheduled',
    'currentNumberScheduled',
    'updatedNumberScheduled',
    'numberReady',
    'numberAvailable',
  ];
  const report = async (set: KubeObject) => {
    const observedGeneration = set.metadata.generation;
    if (dig(set, 'status', 'observedGeneration') === observedGeneration) return;
    const status = { ...Object.fromEntries(counts.map((key) => [key, 1])), numberMisscheduled: 0, observedGeneration };
    await kube.replace({ ...set, status }, { subresource: 'status' }).catch(ignoreGone);
  };
  world.reconcile([sets], () => settleAll(sets.list().map(report)));
}

export async function installRelease(
  lab: Lab,
  release: OpenRelease,
  options: Pick<Workspace, 'cloud' | 'kubernetes' | 'azureAttestation'>,
): Promise<Workspace> {
  const { version } = release;
  const { cloud, kubernetes } = options;
  const dns = await lab.kube.create(dnsService(reaches(version, '2.19')));
  const workspace = { ...options, image: version, dnsAddress: String(dig(dns, 'spec', 'clusterIP')) };
  for (const [name, values] of initialValues(release, workspace)) {
    const { files } = await loadChart(chartFolder(release.folder, name));
    // The operators' chart needs cert-manager's webhook, which may still be starting.
    await waitFor(`cert-manager to admit ${name}`, () =>
      install(lab, name, files, values).then(
        () => true,
        (error: unknown) => (/failed calling webhook/.test(String(error)) ? false : Promise.reject(error)),
      ),
    );
  }

  const components = componentsConfigMap(kubernetes, release.kubernetes[kubernetes] ?? [], undefined, version);
  const spec = {
    image: referenceOf(version),
    imageVersion: version,
    kubernetesComponentsReference: components.metadata.name,
    kubernetesClusterVersion: kubernetes,
  };
  const { name, ...type } = NODE_VERSION;
  const joinConfig = configMap('join-config', { attestationConfig: attestationConfigOf(workspace) });
  await lab.load(
    [
      ...(reaches(version, '2.11') ? [{ ...joinConfig, binaryData: { measurementSalt: SALT } }] : []),
      ...(reaches(version, '2.19') ? [] : kubeadmCoreDns()),
      configMap('kubeadm-config', { ClusterConfiguration: dumpYaml(clusterConfiguration(version)) }),
      components,
      ...['node-0', 'node-1'].map((node) => nodeOf(node, spec, {}, providerIdOf(cloud))),
      { ...type, metadata: { name }, spec },
    ],
    { fieldManager: 'constellation', wait: false },
  );
  return workspace;
}

function providerIdOf(cloud: Cloud): string {
  return cloud === 'aws' ? 'aws:///eu-west-1a' : `${cloud === 'gcp' ? 'gce' : cloud}://lab`;
}

/** Made first in any case, since the lab's range of addresses is not upstream's. */
function dnsService(ownedByHelm: boolean): KubeObject {
  const owner = ownedByHelm && {
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { 'meta.helm.sh/release-name': 'coredns', 'meta.helm.sh/release-namespace': DNS.namespace },
  };
  const spec = { selector: { 'k8s-app': 'kube-dns' }, ports: [{ name: 'dns', port: 53, protocol: 'UDP' }] };
  return { ...SERVICE, metadata: { ...DNS, ...owner }, spec };
}

function kubeadmCoreDns(): KubeObject[] {
  const pod = { containers: [{ name: 'coredns', image: 'registry.lab.example/coredns:kubeadm' }] };
  return [
    deployment({ name: 'coredns', namespace: DNS.namespace }, { 'k8s-app': 'kube-dns' }, pod),
    configMap('coredns', { Corefile: '.:53 { errors }' }),
  ];
}

function clusterConfiguration(version: string) {
  const old = !reaches(version, '2.14');
  const volumes = ['audit-log', ...(old ? ['egress-config', 'konnectivity-uds'] : [])];
  const apiServer = {
    certSANs: [INFRASTRUCTURE.clusterEndpoint],
    extraArgs: { profiling: 'false', ...(old && { 'egress-selector-config-file': '/etc/kubernetes/egress.yaml' }) },
    extraVolumes: volumes.map((name) => ({ name })),
  };
  return { kind: 'ClusterConfiguration', apiServer };
}
