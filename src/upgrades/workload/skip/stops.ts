/** Which clusters can skip minors at all. Pure. */

/** The first Cluster API whose topology controller chains upgrades. */
export const CHAINS_SINCE = 'v1.12';

/** The part of a ClusterClass's spec that decides how Cluster API upgrades its clusters. */
export interface ClassUpgrades {
  kubernetesVersions?: string[];
  upgrade?: { external?: { generateUpgradePlanExtension?: string } };
}

/**
 * Why a cluster's workers cannot skip minors. Undefined where they can, as they always can without a ClusterClass.
 * An extension decides where the workers stop only once the version is written, so no plan could count them.
 */
export function whyNoSkipping(clusterClass: ClassUpgrades | undefined): 'extension' | 'no-versions' | undefined {
  if (!clusterClass) return undefined;
  if (clusterClass.upgrade?.external?.generateUpgradePlanExtension) return 'extension';
  return clusterClass.kubernetesVersions?.length ? undefined : 'no-versions';
}
