import { contextFromSecret } from '../../../config/kubeconfig-secret.js';
import { KubeClient } from '../../../kube/client.js';
import { openContext } from '../../../kube/kubeconfig/kubeconfig.js';
import { NODE } from '../../../kube/types.js';
import type { PlanContext } from '../../../run/operation.js';
import { poolKubelets } from './assess.js';
import { listAt, textAt } from './contract.js';
import type { Observed } from './observe.js';

/** Fills in the kubelets of the MachinePools that report none, from the workload cluster's own Nodes. */
export async function readPoolNodes(
  { kube, session, signal }: Pick<PlanContext, 'kube' | 'session' | 'signal'>,
  { cluster, groups }: Observed,
): Promise<void> {
  const silent = groups.filter((group) => group.role === 'pool' && !poolKubelets(group));
  if (silent.length === 0) return;
  const { name, namespace = '' } = cluster.metadata;
  // Read on each use, since some providers put a token there that lasts minutes.
  const context = await contextFromSecret(kube, { namespace, name: `${name}-kubeconfig` }, undefined, name);
  const access = await openContext(context, { redactor: session.redactor, env: {} });
  const kubelets = new Map<string, string | undefined>();
  try {
    for await (const node of new KubeClient(access, signal).each(NODE)) {
      kubelets.set(node.metadata.name, textAt(node, 'status', 'nodeInfo', 'kubeletVersion'));
    }
  } finally {
    access.close();
  }
  for (const group of silent) {
    const references = listAt<{ name: string }>(group.object, 'status', 'nodeRefs');
    group.nodes = references.map(({ name: node }) => ({ name: node, kubelet: kubelets.get(node) }));
  }
}
