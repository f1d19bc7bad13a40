import { NODE } from '../../../kube/types.js';
import { poolKubelets } from './assess.js';
import { insideCluster, type Reach } from './connect.js';
import { listAt, textAt } from './contract.js';
import type { Observed } from './observe.js';

/** Fills in the kubelets of the MachinePools that report none, from the workload cluster's own Nodes. */
export async function readPoolNodes(context: Reach, { cluster, groups }: Observed): Promise<void> {
  const silent = groups.filter((group) => group.role === 'pool' && !poolKubelets(group));
  if (silent.length === 0) return;
  const kubelets = new Map<string, string | undefined>();
  await insideCluster(context, cluster.metadata, async (inside) => {
    for await (const node of inside.each(NODE)) {
      kubelets.set(node.metadata.name, textAt(node, 'status', 'nodeInfo', 'kubeletVersion'));
    }
  });
  for (const group of silent) {
    const references = listAt<{ name: string }>(group.object, 'status', 'nodeRefs');
    group.nodes = references.map(({ name: node }) => ({ name: node, kubelet: kubelets.get(node) }));
  }
}
