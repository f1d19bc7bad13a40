import { type Crd, isCrd } from '../../kube/crds.js';
import type { KubeObject } from '../../kube/objects.js';
import type { JsonObject } from '../../lib/json.js';

export const CLUSTER_CRD = 'clusters.cluster.x-k8s.io';

/** v1beta1 has `class` and `classNamespace`, and v1beta2 `classRef`. */
export interface Cluster extends KubeObject {
  spec?: {
    paused?: boolean;
    topology?: { class?: string; classNamespace?: string; classRef?: { name: string; namespace?: string } };
  };
}

export function findCrd(objects: Iterable<KubeObject>, name: string): Crd | undefined {
  return [...objects].filter(isCrd).find(({ metadata }) => metadata.name === name);
}

/** The contracts that a CRD's labels name, each with the API versions that it offers to Cluster API. */
export function contractsOf({ metadata }: Crd): [contract: string, versions: string[]][] {
  return Object.entries(metadata.labels ?? {}).flatMap(([key, versions]) => {
    const contract = /^cluster\.x-k8s\.io\/(v\d.*)/.exec(key)?.[1];
    return contract ? [[contract, versions.split('_')]] : [];
  });
}

/** Written together with the pause, so that no crash can leave a pause of pawl's that it does not know as its own. */
export const PAUSED_BY = 'pawl.dev/paused-by';

export function isUnpaused(cluster: Cluster): boolean {
  return cluster.spec?.paused !== true;
}

export function pausePatch(run: string): JsonObject {
  return { metadata: { annotations: { [PAUSED_BY]: run } }, spec: { paused: true } };
}

/** Selects the CRDs that offer Cluster API nothing but the older contract. */
export const ONLY_V1BETA1 = 'cluster.x-k8s.io/v1beta1,!cluster.x-k8s.io/v1beta2';
