import { Refusal } from '../api/errors.js';
import { contextFromSecret } from '../config/kubeconfig-secret.js';
import { KubeClient } from '../kube/client.js';
import { openContext } from '../kube/kubeconfig/kubeconfig.js';
import type { PlanContext } from './operation.js';

export type WorkloadAccess = Pick<PlanContext, 'kube' | 'signal'> & {
  session: Pick<PlanContext['session'], 'redactor'>;
};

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
