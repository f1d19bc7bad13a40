/** A MachinePool's instances may have no Machines, so the write that starts its rollout notes which ones are old. */
import type { KubeObject } from '../../../kube/objects.js';
import { sha256 } from '../../../releases/digest.js';
import type { GroupObject } from './types.js';

/**
 * On a MachinePool: the rollout that pawl started last, then a short hash of each instance that must go. A superseding
 * run adds `=` and those that its rollback would keep.
 */
export const REPLACES = 'pawl.dev/replaces';
/** On a provider's pool, beside Cluster API's pause: tells pawl's own pause from anyone else's. */
export const PAUSED_BY_PAWL = 'pawl.dev/paused';

type Direction = 'forward' | 'superseding' | 'back';

function instancesOf({ spec }: GroupObject): string[] {
  return (spec?.providerIDList ?? []).map((id) => sha256(id).slice(0, 10));
}

function markOf(pool: KubeObject): string[] {
  return pool.metadata.annotations?.[REPLACES]?.split(' ') ?? [];
}

export function isMarked(pool: KubeObject, rollout: string): boolean {
  return markOf(pool)[0] === rollout;
}

/** On the way `back`, the instances that the way forward has not replaced yet are the wanted ones again. */
export function markFor(pool: GroupObject, rollout: string, replaces: boolean, way: Direction): string {
  const instances = instancesOf(pool);
  const original = way === 'forward' ? [] : originalsOf(instances, markOf(pool));
  const replaced = instances.filter((id) => replaces && !(way === 'back' && original.includes(id)));
  return [rollout, ...replaced, ...(way === 'superseding' ? [`=${original.join()}`] : [])].join(' ');
}

/** Those from before the marked rollout, and before any that it superseded. */
function originalsOf(instances: string[], [rollout, ...listed]: string[]): string[] {
  const noted = listed.find((word) => word.startsWith('='));
  if (noted) return noted.slice(1).split(',');
  return instances.filter((id) => listed.length === 0 || listed.includes(id) !== rollout?.endsWith('/back'));
}

export function oldInstances(pool: GroupObject): number {
  const marked = new Set(markOf(pool));
  return instancesOf(pool).filter((id) => marked.has(id)).length;
}
