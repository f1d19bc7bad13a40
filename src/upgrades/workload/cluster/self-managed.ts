import type { KubeClient } from '../../../kube/client.js';
import { unlessRejected } from '../../../kube/errors.js';
import { NODE, type Node } from '../../../kube/types.js';
import type { Observed } from './group.js';
import { troubleOf } from './waits.js';

/**
 * Whether a Cluster is the management cluster itself: then one of its Nodes is a Node here. That takes one request,
 * and no credential of the Cluster's. Undefined where pawl may not get Nodes.
 */
export async function isSelfManaged(
  kube: KubeClient,
  { groups }: Pick<Observed, 'groups'>,
): Promise<boolean | undefined> {
  const joined = groups
    .flatMap(({ machines }) => machines)
    .filter(({ node, object }) => node && object.spec?.providerID);
  // The Node of any other may be gone.
  const machine = joined.find((each) => !each.deleting && !troubleOf(each)) ?? joined[0];
  // A pool need not have Machines.
  const pool = groups.find(({ object }) => object.status?.nodeRefs?.length)?.object;
  const name = machine?.node ?? pool?.status?.nodeRefs?.[0]?.name;
  if (!name) return false;
  const ids = machine ? [machine.object.spec?.providerID] : (pool?.spec?.providerIDList ?? []);
  const isOwn = (node: Node | undefined) => node?.spec?.providerID !== undefined && ids.includes(node.spec.providerID);
  return unlessRejected(kube.get<Node>({ ...NODE, name }).then(isOwn));
}
