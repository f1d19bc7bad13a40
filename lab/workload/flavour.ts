/** How the two contracts and the two providers spell the same things. Written apart from the product's own reading. */
import { dig, groupOf, type JsonObject, type KubeObject, type KubeType } from '../../src/kube/objects.js';
import { timestamp } from '../stand-ins/world.js';

export type Contract = 'v1beta1' | 'v1beta2';
/** `AWSManaged` is EKS and `AzureManaged` is AKS: a hosted control plane, and pools. */
export type Provider = 'Docker' | 'AWS' | 'AWSManaged' | 'AzureManaged';

export const CORE = 'cluster.x-k8s.io';
export const CONTROL_PLANE = `controlplane.${CORE}`;
export const BOOTSTRAP = `bootstrap.${CORE}`;
export const INFRASTRUCTURE = `infrastructure.${CORE}`;
export const TOPOLOGY = `topology.${CORE}`;

export interface LabCondition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export class Flavour {
  constructor(
    readonly contract: Contract,
    readonly provider: Provider,
    readonly config: 'KubeadmConfig' | 'K0sWorkerConfig' = 'KubeadmConfig',
  ) {}

  get isNew(): boolean {
    return this.contract === 'v1beta2';
  }

  get isManaged(): boolean {
    return this.provider.endsWith('Managed');
  }

  /** AWS serves v1beta2 under the contract v1beta1. */
  type(kind: string): KubeType {
    if (kind === 'AWSManagedControlPlane') return { apiVersion: `${CONTROL_PLANE}/v1beta2`, kind };
    if (kind.startsWith('Azure')) return { apiVersion: `${INFRASTRUCTURE}/v1beta1`, kind };
    if (kind.startsWith('AWS')) return { apiVersion: `${INFRASTRUCTURE}/v1beta2`, kind };
    const group = kind.includes('ControlPlane')
      ? CONTROL_PLANE
      : kind.includes('Config')
        ? BOOTSTRAP
        : kind.startsWith('Docker')
          ? INFRASTRUCTURE
          : CORE;
    return { apiVersion: `${group}/${this.contract}`, kind };
  }

  reference(kind: string, name: string): JsonObject {
    const { apiVersion } = this.type(kind);
    return this.isNew ? { apiGroup: groupOf(apiVersion), kind, name } : { apiVersion, kind, name };
  }

  machineTemplate(infrastructureRef: JsonObject): JsonObject {
    return this.isNew ? { spec: { infrastructureRef } } : { infrastructureRef };
  }

  machineSpec(image: string | undefined): JsonObject {
    if (this.provider === 'AWS') return { instanceType: 'm6i.large', ...(image && { ami: { id: image } }) };
    return { preLoadImages: ['pause'], ...(image && { customImage: image }) };
  }

  poolSpec(image: string | undefined): JsonObject {
    if (this.isManaged) return this.provider === 'AWSManaged' ? {} : { mode: 'User', sku: 'Standard_D2s_v3' };
    const machine = this.machineSpec(image);
    return this.provider === 'AWS' ? { minSize: 1, maxSize: 9, awsLaunchTemplate: machine } : { template: machine };
  }

  get imagePath(): string[] {
    return this.provider === 'AWS' ? ['ami', 'id'] : ['customImage'];
  }

  /** Of a machine's spec, or a pool's. */
  imageIn(spec: unknown): string | undefined {
    const machine = dig(spec, 'awsLaunchTemplate') ?? dig(spec, 'template') ?? spec;
    return dig(machine, ...this.imagePath) as string | undefined;
  }

  /** The part of a status that holds conditions of the newer form. */
  conditions(conditions: LabCondition[], live?: KubeObject): JsonObject {
    const since = live?.metadata.creationTimestamp ?? timestamp();
    const full = conditions.map((each) => ({ reason: each.type, message: '', lastTransitionTime: since, ...each }));
    return this.isNew ? { conditions: full } : { v1beta2: { conditions: full } };
  }

  counters(all: number, ready: number, current: number, conditions: JsonObject): JsonObject {
    const common = { replicas: all, readyReplicas: ready, ...conditions };
    return this.isNew
      ? { ...common, availableReplicas: ready, upToDateReplicas: current }
      : { ...common, updatedReplicas: current };
  }
}

export function textOf(value: unknown, ...path: string[]): string {
  return String(dig(value, ...path) ?? '');
}

/** An image that is named for a version holds that kubelet, whatever its Machine asks for. */
export function kubeletOf(image: string | undefined, version: string): string {
  return /v\d+\.\d+\.\d+/.exec(image ?? '')?.[0] ?? version;
}

export function nodeInfoOf(kubeletVersion: string): JsonObject {
  const blank =
    'architecture bootID containerRuntimeVersion kernelVersion kubeProxyVersion machineID operatingSystem osImage systemUUID';
  return { ...Object.fromEntries(blank.split(' ').map((field) => [field, 'lab'])), kubeletVersion };
}
