import { Refusal } from '../../../api/errors.js';
import { contextFromSecret } from '../../../config/kubeconfig-secret.js';
import { KubeClient } from '../../../kube/client.js';
import { openContext } from '../../../kube/kubeconfig/kubeconfig.js';
import { NODE, type Node } from '../../../kube/types.js';
import type { PlanContext } from '../../../run/operation.js';
import type { Observed } from './group.js';

export type WorkloadAccess = Pick<PlanContext, 'kube' | 'session' | 'signal'>;

/** Works in a workload cluster, with the kubeconfig that Cluster API keeps for it. */
export async function insideCluster<Result>(
  { kube, session, signal }: WorkloadAccess,
  { namespace = '', name }: { namespace?: string; name: string },
  work: (inside: KubeClient) => Promise<Result>,
): Promise<Result> {
  // Read on each use, since some providers put a token there that lasts minutes.
  const secret = { namespace, name: `${name}-kubeconfig` };
  const context = await contextFromSecret(kube, secret, undefined, name).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
    const remedy = "The control plane's provider writes that Secret; it must hold its credentials inline.";
    throw new Refusal(error.causes.map(({ advice: _, ...cause }) => ({ ...cause, remedy })));
  });
  const access = await openContext(context, { redactor: session.redactor, env: {} });
  try {
    return await work(new KubeClient(access, signal));
  } finally {
    access.close();
  }
}

/** Fills in the kubelets of the MachinePools that report none, from the workload cluster's own Nodes. */
export async function readPoolNodes(context: WorkloadAccess, { cluster, groups }: Observed): Promise<void> {
  const silent = groups.filter(({ role, kubelets }) => role === 'pool' && !kubelets);
  if (silent.length === 0) return;
  const kubelets = new Map<string, string | undefined>();
  await insideCluster(context, cluster.metadata, async (inside) => {
    for await (const { metadata, status } of inside.each<Node>(NODE))
      kubelets.set(metadata.name, status?.nodeInfo?.kubeletVersion);
  });
  for (const group of silent) {
    const nodes = group.object.status?.nodeRefs ?? [];
    group.kubelets = nodes.map(({ name }) => ({ name: `Node ${name}`, kubelet: kubelets.get(name) }));
  }
}
