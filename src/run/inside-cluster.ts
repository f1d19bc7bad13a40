import { isIPv6 } from 'node:net';
import { Refusal, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { advice, option } from '../api/remedies.js';
import { readKubeconfigSecret } from '../config/kubeconfig-secret.js';
import { KubeClient } from '../kube/client.js';
import { openContext, type ResolvedContext } from '../kube/kubeconfig/kubeconfig.js';
import { dig, type KubeObject, nameOf } from '../kube/objects.js';
import type { PlanContext } from './operation.js';
import { noteUnprovable } from './plan/evidence.js';

export type WorkloadAccess = Pick<PlanContext, 'kube' | 'signal'> & {
  session: Pick<PlanContext['session'], 'redactor'>;
};

/** Works in a workload cluster, with the kubeconfig that Cluster API keeps for it. `unasked` is its Cluster, where nobody asked for that. */
export async function insideCluster<Result>(
  { kube, session, signal }: WorkloadAccess,
  { namespace = '', name }: { namespace?: string; name: string },
  work: (inside: KubeClient) => Promise<Result>,
  unasked?: KubeObject,
): Promise<Result> {
  // Read on each use, since some providers put a token there that lasts minutes.
  const secret = { namespace, name: `${name}-kubeconfig` };
  const { stored, context } = await readKubeconfigSecret(kube, secret, undefined, name).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
    const remedy = "The control plane's provider writes that Secret; it must hold its credentials inline.";
    throw new Refusal(error.causes.map(({ advice: _, ...cause }) => ({ ...cause, remedy })));
  });
  const doubt = unasked && whyNotUnasked(unasked, stored, context);
  if (doubt) {
    const remedy = advice`If you trust it, add ${option('inspect', true)}, or set workloads.inspect to true.`;
    throw refusal('kubeconfig/not-its-own', say`${{ object: nameOf(stored) }} ${doubt}.`, remedy);
  }
  noteUnprovable(kube);
  const access = await openContext(context, { redactor: session.redactor, env: {} });
  try {
    return await work(new KubeClient(access, signal));
  } finally {
    access.close();
  }
}

/** Whoever can write a Secret in the Cluster's namespace must not be able to send a plan to any address. Pure. */
export function whyNotUnasked(cluster: KubeObject, secret: KubeObject, context: ResolvedContext): string | undefined {
  const { name } = cluster.metadata;
  const { labels, ownerReferences = [] } = secret.metadata;
  const owners = [{ kind: cluster.kind, name }, dig(cluster, 'spec', 'controlPlaneRef')];
  // The providers of k3s, RKE2 and AKS own theirs, but leave out the type that the contract asks for.
  const isOwn =
    (secret.type === 'cluster.x-k8s.io/secret' && labels?.['cluster.x-k8s.io/cluster-name'] === name) ||
    ownerReferences.some((each) =>
      owners.some((owner) => each.kind === dig(owner, 'kind') && each.name === dig(owner, 'name')),
    );
  if (!isOwn) return 'was not made by Cluster API';
  if (context.cluster.proxyUrl) return 'names a proxy';
  const [host, port] = ['host', 'port'].map((key) => dig(cluster, 'spec', 'controlPlaneEndpoint', key));
  // EKS gives the host with its scheme.
  const bare = String(host ?? '').replace(/^https:\/\//, '');
  const endpoint = `https://${isIPv6(bare) ? `[${bare}]` : bare}:${port}`;
  const isSame = URL.canParse(endpoint) && new URL(endpoint).href === new URL(context.cluster.server).href;
  return isSame ? undefined : "names another server than the Cluster's spec.controlPlaneEndpoint";
}
