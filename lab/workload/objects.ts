/** The objects that a user, or the topology controller, writes for a workload cluster. */
import type { JsonObject } from '../../src/kube/objects.js';
import { CORE } from './flavour.js';
import type { Site } from './site.js';

export const IMAGE_VARIABLE = 'nodeImage';
export const BOOTSTRAP_TEMPLATE = { template: { spec: { preKubeadmCommands: ['modprobe overlay'] } } };

const ETCD = { endpoints: ['https://etcd.example:2379'], caFile: '/ca.crt', certFile: '/tls.crt', keyFile: '/tls.key' };
export const EXTERNAL_ETCD = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external: ETCD } } } };

export interface Machines {
  replicas: number;
  version: string;
  template: string;
}

export function controlPlaneSpec({ flavour }: Site, { replicas, version, template }: Machines): JsonObject {
  const machineTemplate = flavour.machineTemplate(flavour.reference(`${flavour.provider}MachineTemplate`, template));
  return { replicas, version, machineTemplate, ...(!flavour.isNew && { kubeadmConfigSpec: {} }) };
}

export function deploymentSpec(site: Site, name: string, { replicas, version, template }: Machines): JsonObject {
  const { flavour, name: clusterName } = site;
  const spec = {
    clusterName,
    version,
    infrastructureRef: flavour.reference(`${flavour.provider}MachineTemplate`, template),
    bootstrap: { configRef: flavour.reference(`${flavour.config}Template`, clusterName) },
  };
  return {
    clusterName,
    replicas,
    selector: { matchLabels: { [`${CORE}/deployment-name`]: name } },
    template: { spec },
  };
}

export function poolSpec({ flavour, name: clusterName }: Site, { replicas, version, template }: Machines): JsonObject {
  const infrastructureRef = flavour.reference(`${flavour.provider}MachinePool`, template);
  const spec = { clusterName, version, infrastructureRef, bootstrap: { dataSecretName: template } };
  return { clusterName, replicas, template: { spec } };
}

/** A class whose one patch puts a variable into the provider's image field. */
export function classSpec({ flavour }: Site): JsonObject {
  const slot = (kind: string) => ({
    [flavour.isNew ? 'templateRef' : 'ref']: { ...flavour.type(kind), name: 'class' },
  });
  const selector = { ...flavour.type(`${flavour.provider}MachineTemplate`), matchResources: { controlPlane: true } };
  const patch = {
    op: 'add',
    path: `/spec/template/spec/${flavour.imagePath.join('/')}`,
    valueFrom: { variable: IMAGE_VARIABLE },
  };
  return {
    controlPlane: slot('KubeadmControlPlaneTemplate'),
    infrastructure: slot(`${flavour.provider}ClusterTemplate`),
    variables: [{ name: IMAGE_VARIABLE, required: false, schema: { openAPIV3Schema: { type: 'string' } } }],
    patches: [{ name: 'image', definitions: [{ selector, jsonPatches: [patch] }] }],
  };
}
