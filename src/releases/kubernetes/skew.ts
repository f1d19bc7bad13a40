/** How far a pool may fall behind its control plane, and so where it has to stop. Pure. */
import { minorOf, minorsBetween } from '../../lib/kubernetes-versions.js';

/** How many minors a kubelet may be behind the API server. */
export function kubeletSkewOf(kubelet: string): number {
  return minorsBetween('v1.25', kubelet) < 0 ? 2 : 3;
}

/** Whether a pool can stay where it is while the control plane goes to a version. */
export function canStay(pool: string, controlPlane: string): boolean {
  return minorsBetween(pool, controlPlane) <= kubeletSkewOf(pool);
}

/**
 * The minors at which a pool's Machines are replaced, such as `['v1.34', 'v1.35']`. A change of patch alone is not among
 * them. Undefined where the plan would refuse, because the pool would fall too far behind.
 */
export function poolStops(pool: string, controlPlane: string, target: string, skips: boolean): string[] | undefined {
  const count = minorsBetween(controlPlane, target);
  if (!Number.isFinite(count) || count < 0 || !canStay(pool, controlPlane)) return undefined;
  if (!skips && count > 0 && !canStay(pool, minorOf(controlPlane, 1))) return undefined;
  const way = Array.from({ length: count + 1 }, (_, plus) => minorOf(controlPlane, plus));
  const satOut = skips ? hopsSatOut(pool, way) : [count > 0];
  return way.filter((minor, index) => !satOut[index] && minorsBetween(pool, minor) > 0);
}

/** For each of the control plane's hops, whether a pool can sit it out. It never can the last. */
export function hopsSatOut(pool: string, hops: string[]): boolean[] {
  let at = pool;
  return hops.map((version, index) => {
    const next = hops[index + 1];
    if (next && canStay(at, next)) return true;
    at = version;
    return false;
  });
}
