import type { KubeClient } from '../../kube/client.js';
import { type Crd, getCrd, isCrd, typeOf } from '../../kube/crds.js';
import type { KubeObject, KubeType } from '../../kube/objects.js';

export const CLUSTER_CRD = 'clusters.cluster.x-k8s.io';

/** One of Cluster API's own kinds, in the version that needs no conversion; undefined where it is not installed. */
export async function coreTypeOf(kube: KubeClient, plural: string): Promise<KubeType | undefined> {
  const crd = await getCrd(kube, `${plural}.cluster.x-k8s.io`);
  return crd && typeOf(crd);
}

export function findCrd(objects: Iterable<KubeObject>, name: string): Crd | undefined {
  return [...objects].filter(isCrd).find(({ metadata }) => metadata.name === name);
}
