/** Names and readings that Cluster API's contracts fix, for v1beta1 and v1beta2 alike. */
import { type Condition, dig, groupOf, type KubeObject } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';

export const CORE_GROUP = 'cluster.x-k8s.io';
export const CLUSTER_NAME = 'cluster.x-k8s.io/cluster-name';
export const CONTROL_PLANE_LABEL = 'cluster.x-k8s.io/control-plane';
export const DEPLOYMENT_NAME = 'cluster.x-k8s.io/deployment-name';
export const POOL_NAME = 'cluster.x-k8s.io/pool-name';
export const PAUSED = 'cluster.x-k8s.io/paused';
/** On a Machine: its controller removes this one first when it next removes any. */
export const DELETE_MACHINE = 'cluster.x-k8s.io/delete-machine';
/** The value of a mark that pawl has set. Cluster API looks only at whether one is there. */
export const BY_PAWL = 'pawl';
export const CLONED_FROM = 'cluster.x-k8s.io/cloned-from-name';
export const CLONED_FROM_KIND = 'cluster.x-k8s.io/cloned-from-groupkind';
export const TOPOLOGY = 'topology.cluster.x-k8s.io';
export const KUBEADM_CONTROL_PLANE = 'KubeadmControlPlane';

/** Where a template keeps what its machines get. */
export const TEMPLATE_SPEC = ['spec', 'template', 'spec'];

/** A reference as v1beta1 (`apiVersion`) or v1beta2 (`apiGroup`) writes it. */
export interface Reference {
  apiVersion?: string;
  apiGroup?: string;
  kind: string;
  name: string;
}

export function referenceAt(object: unknown, ...path: string[]): Reference | undefined {
  const found = dig(object, ...path);
  return textAt(found, 'kind') && textAt(found, 'name') ? (found as Reference) : undefined;
}

export function groupOfReference({ apiGroup, apiVersion = '' }: Omit<Reference, 'name'>): string {
  return apiGroup ?? groupOf(apiVersion);
}

export function textAt(value: unknown, ...path: (string | number)[]): string | undefined {
  const found = dig(value, ...path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function numberAt(value: unknown, ...path: string[]): number | undefined {
  const found = dig(value, ...path);
  return typeof found === 'number' ? found : undefined;
}

export function listAt<T = unknown>(value: unknown, ...path: Path): T[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** Presence counts: several of Cluster API's annotations have an empty value. */
export function hasAnnotation(object: unknown, key: string): boolean {
  return dig(object, 'metadata', 'annotations', key) !== undefined;
}

/** The newer form of a condition where the object has both. */
export function capiCondition(object: KubeObject, type: string): Condition | undefined {
  const places = [['v1beta2'], [], ['deprecated', 'v1beta1']];
  const all = places.flatMap((place) => listAt<Condition>(object, 'status', ...place, 'conditions'));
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

/** How an object is paused, if it is. */
export function pauseOf(object: KubeObject): string | undefined {
  if (dig(object, 'spec', 'paused') === true) return 'spec.paused';
  return hasAnnotation(object, PAUSED) ? `the annotation ${PAUSED}` : undefined;
}

/** Kubernetes order, ascending: v1alpha1, v1beta1, v1beta2, v1. */
export function compareApiVersions(a: string, b: string): number {
  const rank = (text: string) => {
    const [, major = 0, stage, number = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(text) ?? [];
    return (stage === 'alpha' ? 0 : stage === 'beta' ? 1 : 2) * 1e6 + Number(major) * 1e3 + Number(number);
  };
  return rank(a) - rank(b);
}
