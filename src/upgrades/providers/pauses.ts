import { dig, type JsonObject, type KubeObject } from '../../kube/objects.js';

/** Written together with the pause, so that no crash can leave a pause of pawl's that it does not know as its own. */
export const PAUSED_BY = 'pawl.dev/paused-by';

export function isUnpaused(cluster: KubeObject): boolean {
  return dig(cluster, 'spec', 'paused') !== true;
}

export function pausePatch(run: string): JsonObject {
  return { metadata: { annotations: { [PAUSED_BY]: run } }, spec: { paused: true } };
}
