/** Stands in for the control plane controllers of EKS, AKS and k0s, which need a cloud or real machines. */
import { dig, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { minorOf } from '../../src/lib/kubernetes-versions.js';
import { CORE, textOf } from './flavour.js';
import type { Site } from './site.js';

export interface Distribution {
  kind: string;
  spec(site: Site, version: string): JsonObject;
  /** One pass of its controller. A `stale` one has begun an update and does not finish it. */
  advance(site: Site, controlPlane: KubeObject, machines: KubeObject[], stale: boolean): Promise<unknown>;
}

const CONTROL_PLANE_LABEL = `${CORE}/control-plane`;
/** The patch that EKS runs, whichever is asked for. */
const EKS_PATCH = 9;

export const eksKubelet = (version: string) => `${minorOf(version)}.${EKS_PATCH}-eks-113cf36`;

const withK0sSuffix = (version: string) => (version.includes('+k0s.') ? version : `${version}+k0s.0`);

export const k0sKubelet = (version: string) => version.replace(/[-+].*|$/, '+k0s');

export const HOSTED: Distribution = {
  kind: 'HostedControlPlane',
  spec: (_site, version) => ({ version }),
  advance: async (site, controlPlane, _machines, stale) =>
    stale || site.report(controlPlane, { version: textOf(controlPlane, 'spec', 'version'), ready: true }),
};

/** It shows the new minor, with no `v`, and stays ready while it is still updating. */
export const EKS: Distribution = {
  kind: 'AWSManagedControlPlane',
  spec: (_site, version) => ({ version }),
  advance(site, controlPlane, _machines, stale) {
    const updating = { type: 'EKSControlPlaneUpdating', status: stale ? 'True' : 'False' };
    return site.report(controlPlane, {
      version: minorOf(textOf(controlPlane, 'spec', 'version')).slice(1),
      ready: true,
      externalManagedControlPlane: true,
      conditions: [{ ...updating, lastTransitionTime: controlPlane.metadata.creationTimestamp }],
    });
  },
};

export const AKS: Distribution = {
  ...HOSTED,
  kind: 'AzureManagedControlPlane',
  spec: (_site, version) => ({
    version,
    location: 'westeurope',
    resourceGroupName: 'lab',
    identityRef: { name: 'lab' },
  }),
};

/** Its controllers run no kubelet, and are updated in place. */
export const K0S: Distribution = {
  kind: 'K0sControlPlane',
  spec({ flavour, name }, version) {
    const infrastructureRef = { ...flavour.type('DockerMachineTemplate'), name };
    return { version, replicas: 1, k0sConfigSpec: {}, machineTemplate: { infrastructureRef } };
  },
  async advance(site, controlPlane, machines, stale) {
    const { name } = controlPlane.metadata;
    const version = textOf(controlPlane, 'spec', 'version');
    if (version !== withK0sSuffix(version))
      return site.patch(K0S.kind, name, { spec: { version: withK0sSuffix(version) } });
    const machine = machines.find(({ metadata }) => metadata.labels?.[CONTROL_PLANE_LABEL] !== undefined);
    if (!machine) return makeController(site, controlPlane);
    const own = textOf(machine, 'spec', 'version');
    if (own !== version && !stale) return site.patch('Machine', machine.metadata.name, { spec: { version } });
    const noNode = ['NodeHealthy', 'Ready'].map((type) => ({
      type,
      status: 'False' as const,
      reason: 'NodeDoesNotExist',
    }));
    const conditions = site.flavour.conditions([{ type: 'InfrastructureReady', status: 'True' }, ...noNode], machine);
    await site.report(machine, { phase: 'Provisioned', ...conditions });
    const available = site.flavour.conditions([{ type: 'Available', status: 'True' }], controlPlane);
    return site.report(controlPlane, {
      version: own,
      externalManagedControlPlane: true,
      initialization: { controlPlaneInitialized: true },
      ...site.flavour.counters(1, 1, Number(own === version), available),
    });
  },
};

async function makeController(site: Site, controlPlane: KubeObject): Promise<void> {
  const name = site.nextName(controlPlane.metadata.name);
  const labels = { [CONTROL_PLANE_LABEL]: '' };
  const template = String(dig(controlPlane, 'spec', 'machineTemplate', 'infrastructureRef', 'name'));
  const providerID = `lab:///${site.namespace}/${name}`;
  const annotations = { [`${CORE}/cloned-from-name`]: template };
  await site.create('DockerMachine', name, { providerID }, { labels, annotations });
  const spec = {
    clusterName: site.name,
    version: textOf(controlPlane, 'spec', 'version'),
    providerID,
    infrastructureRef: site.flavour.reference('DockerMachine', name),
    bootstrap: { dataSecretName: name },
  };
  await site.create('Machine', name, spec, { labels });
}
