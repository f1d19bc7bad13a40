import type { OwnerRules } from '../../../api/window.js';
import type { KubeClient } from '../../../kube/client.js';
import { ownerRulesOf } from '../../../run/owner-rules.js';
import type { Observed } from './group.js';
import { Kinds } from './kinds.js';

export function rulesOf({ cluster }: Pick<Observed, 'cluster'>): OwnerRules | undefined {
  return ownerRulesOf(cluster.metadata, Date.now());
}

/** A Cluster that is gone has none. */
export async function readOwnerRules(kube: KubeClient, workload: { namespace: string; name: string }) {
  const cluster = await kube.get({ ...(await Kinds.open(kube)).core('Cluster'), ...workload });
  return cluster && ownerRulesOf(cluster.metadata, Date.now());
}
