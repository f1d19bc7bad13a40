/** Names and readings that Cluster API's contracts fix, for v1beta1 and v1beta2 alike. */
import { type Condition, dig, type KubeObject } from '../../../kube/objects.js';
import type { Reference, Status, WorkerTopology } from './types.js';

export const CORE_GROUP = 'cluster.x-k8s.io';
export const CLUSTER_NAME = 'cluster.x-k8s.io/cluster-name';
export const DEPLOYMENT_NAME = 'cluster.x-k8s.io/deployment-name';
export const PAUSED = 'cluster.x-k8s.io/paused';
/** On a Machine: its controller removes this one first when it next removes any. */
export const DELETE_MACHINE = 'cluster.x-k8s.io/delete-machine';
/** The value of a mark that pawl has set. Cluster API looks only at whether one is there. */
export const BY_PAWL = 'pawl';
export const CLONED_FROM = 'cluster.x-k8s.io/cloned-from-name';
export const CLONED_FROM_KIND = 'cluster.x-k8s.io/cloned-from-groupkind';
export const TOPOLOGY = 'topology.cluster.x-k8s.io';
/** On a Cluster that is being upgraded: the version that the topology controller has handed to its control plane. */
export const TOPOLOGY_STEP = 'topology.internal.cluster.x-k8s.io/upgrade-step';
export const KUBEADM_CONTROL_PLANE = 'KubeadmControlPlane';

/** Where a template keeps what its machines get. */
export const TEMPLATE_SPEC = ['spec', 'template', 'spec'];

export function referenceAt(object: unknown, ...path: string[]): Reference | undefined {
  const found = dig(object, ...path) as Reference | undefined;
  return [found?.kind, found?.name].every((each) => each && typeof each === 'string') ? found : undefined;
}

/** Presence counts: several of Cluster API's annotations have an empty value. */
export function hasAnnotation(object: Pick<WorkerTopology, 'metadata'> | undefined, key: string): boolean {
  return object?.metadata?.annotations?.[key] !== undefined;
}

/** Whether pawl holds a chained upgrade between two minors. */
export function isHeldByPawl({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[PAUSED] === BY_PAWL;
}

/** The newer form of a condition where the object has both. */
export function capiCondition(object: KubeObject, type: string): Condition | undefined {
  const status = object.status as Status | undefined;
  const all = [status?.v1beta2, status, status?.deprecated?.v1beta1].flatMap((each) => each?.conditions ?? []);
  return all.find((each) => each.type === type);
}

/** A condition's reason and message, on one line. */
export function explain({ reason, message }: Condition): string {
  const text = message
    ?.replace(/^\s*\* /gm, '')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 400);
  return [reason, text].filter(Boolean).join(': ');
}

/** Kubernetes order, ascending: v1alpha1, v1beta1, v1beta2, v1. */
export function compareApiVersions(a: string, b: string): number {
  const rank = (text: string) => {
    const [, major = 0, stage, number = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(text) ?? [];
    return (stage === 'alpha' ? 0 : stage === 'beta' ? 1 : 2) * 1e6 + Number(major) * 1e3 + Number(number);
  };
  return rank(a) - rank(b);
}
