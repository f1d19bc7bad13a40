/** Where a pool stops on the control plane's way, and which clusters can skip minors at all. Pure. */
import { minorOf, minorsBetween } from '../../../lib/kubernetes-versions.js';

/** The first Cluster API whose topology controller chains upgrades. */
export const CHAINS_SINCE = 'v1.12';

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

/** The part of a ClusterClass's spec that decides how Cluster API upgrades its clusters. */
export interface ClassUpgrades {
  kubernetesVersions?: string[];
  upgrade?: { external?: { generateUpgradePlanExtension?: string } };
}

/**
 * Why a cluster's workers cannot skip minors. Undefined where they can, as they always can without a ClusterClass.
 * An extension decides where the workers stop only once the version is written, so no plan could count them.
 */
export function whyNoSkipping(
  clusterClass: ClassUpgrades | undefined,
  clusterApi?: string,
): 'old-cluster-api' | 'extension' | 'no-versions' | undefined {
  if (!clusterClass) return undefined;
  if (clusterApi && minorsBetween(CHAINS_SINCE, clusterApi) < 0) return 'old-cluster-api';
  if (clusterClass.upgrade?.external?.generateUpgradePlanExtension) return 'extension';
  return clusterClass.kubernetesVersions?.length ? undefined : 'no-versions';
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
