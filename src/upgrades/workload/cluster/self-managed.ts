import type { KubeClient } from '../../../kube/client.js';
import { unlessRejected } from '../../../kube/errors.js';
import { NODE, type Node } from '../../../kube/types.js';
import type { Observed } from './group.js';
import { troubleOf } from './waits.js';

/** One of a cluster's Nodes. A pool without Machines does not say which of its providerIDs is that Node's. */
export function sampleNodeOf({ groups }: Pick<Observed, 'groups'>): { name: string; ids: string[] } | undefined {
  const joined = groups
    .flatMap(({ machines }) => machines)
    .filter(({ node, object }) => node && object.spec?.providerID);
  // The Node of any other may be gone.
  const machine = joined.find((each) => !each.deleting && !troubleOf(each)) ?? joined[0];
  const pool = groups.find(({ object }) => object.status?.nodeRefs?.length)?.object;
  const name = machine?.node ?? pool?.status?.nodeRefs?.[0]?.name;
  const ids = machine ? [machine.object.spec?.providerID ?? ''] : (pool?.spec?.providerIDList ?? []);
  return name ? { name, ids } : undefined;
}

/**
 * Whether a Cluster is the management cluster itself: then one of its Nodes is a Node here. That takes one request,
 * and no credential of the Cluster's. Undefined where pawl may not get Nodes.
 */
export async function isSelfManaged(
  kube: KubeClient,
  observed: Pick<Observed, 'groups'>,
): Promise<boolean | undefined> {
  const sample = sampleNodeOf(observed);
  if (!sample) return false;
  const isOwn = (node: Node | undefined) => sample.ids.some((id) => id === node?.spec?.providerID);
  return unlessRejected(kube.get<Node>({ ...NODE, name: sample.name }).then(isOwn));
}
