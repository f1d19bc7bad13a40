import type { KubeClient } from '../../../../kube/client.js';
import { hasStatus } from '../../../../kube/errors.js';
import { dig } from '../../../../kube/objects.js';
import { LEASE } from '../../../../kube/types.js';
import { containersOf, type Deployment, type Pod } from '../../../../kube/workloads.js';

/** A manager is Ready long before it reconciles: it first waits out the lease of the pod that it replaced. */
export async function awaitsLeadership(kube: KubeClient, deployment: Deployment, pods: Pod[]): Promise<boolean> {
  const args = containersOf(deployment.spec.template.spec).flatMap((container) => container.args ?? []);
  if (pods.length === 0 || !args.some((arg) => /^--leader-elect(=true)?$/.test(arg))) return false;
  const { name, namespace } = deployment.metadata;
  const leases = await kube.list(LEASE, { namespace }).catch((error: unknown) => {
    if (hasStatus(error, 403)) return [];
    throw error;
  });
  // An identity is the pod's name, an underscore and a random part.
  const holders = leases.map((lease) => String(dig(lease, 'spec', 'holderIdentity')).split('_')[0] ?? '');
  return (
    holders.some((pod) => pod.startsWith(`${name}-`)) && !pods.some(({ metadata }) => holders.includes(metadata.name))
  );
}
