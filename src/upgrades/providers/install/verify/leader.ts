/** A controller is Ready long before it reconciles: it first waits out the Lease of the pod that it replaced. */
import pMemoize from 'p-memoize';
import { say } from '../../../../api/reasons.js';
import { advice, command, option } from '../../../../api/remedies.js';
import type { KubeClient } from '../../../../kube/client.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { hasStatus } from '../../../../kube/errors.js';
import { nameOf } from '../../../../kube/objects.js';
import { LEASE, type Lease } from '../../../../kube/types.js';
import { waitsForEvent } from '../../../../kube/watch/until.js';
import { type Deployment, type Pod, replicasOf } from '../../../../kube/workloads.js';
import { blocked, waiting } from '../../../../run/step-result.js';

const ELECTS = / --(?:leader-elect|enable-leader-election)(?:=(\S+))?(?= )/g;
const NAMESPACE = / --leader-elect(?:ion)?(?:-resource)?-namespace[= ](\S+)/g;
const LONGEST_HOST_NAME = 63;

/** Where a controller keeps its Lease; undefined where it elects no leader, or has no pod to elect. */
export function leaseNamespaceOf(deployment: Deployment): string | undefined {
  return replicasOf(deployment) > 0 ? electionNamespaceOf(deployment) : undefined;
}

export function electionNamespaceOf(deployment: Deployment): string | undefined {
  const words = deployment.spec.template.spec.containers.flatMap(({ command, args }) => [command ?? [], args ?? []]);
  const line = ` ${words.flat().join(' ')} `;
  // Of a flag that is given twice, the last counts.
  const [flag, value = 'true'] = [...line.matchAll(ELECTS)].at(-1) ?? [];
  const namespace = [...line.matchAll(NAMESPACE)].at(-1)?.[1];
  // cert-manager elects by default, and names only the namespace.
  const elects = flag ? !/^(false|f|0)$/i.test(value) : namespace !== undefined;
  if (!elects) return undefined;
  return namespace && !namespace.includes('$(') ? namespace : deployment.metadata.namespace;
}

type Candidate = { live: Deployment | undefined; pods(): Promise<Pod[]> };

/** Undefined once each rolled-out Deployment that elects a leader has one among its pods. */
export async function awaitLeaders(kube: KubeClient, controllers: Candidate[]) {
  const leasesIn = pMemoize((namespace: string) => kube.list<Lease>(LEASE, { namespace }));
  const unled = await concurrently(controllers, (each) => awaitLeader(each, leasesIn));
  const index = unled.findIndex(Boolean);
  const { live, pods } = controllers[index] ?? {};
  if (live && pods && unled[index]?.state === 'waiting') {
    const standing = await pods();
    waitsForEvent<Lease>(kube, { ...LEASE, namespace: leaseNamespaceOf(live) }, ({ object }) =>
      standing.some((pod) => holds(pod, object)),
    );
  }
  return unled[index];
}

async function awaitLeader({ live, pods: listPods }: Candidate, leasesIn: (namespace: string) => Promise<Lease[]>) {
  const namespace = live && leaseNamespaceOf(live);
  if (!live || !namespace) return undefined;
  const object = nameOf(live);
  try {
    const [pods, leases] = await Promise.all([listPods(), leasesIn(namespace)]);
    if (pods.some((pod) => leases.some((lease) => holds(pod, lease)))) return undefined;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    const text = say`pawl cannot see whether ${{ object }} is the leader: ${{ detail: error.message }}`;
    return blocked('leader-election/forbidden', text, {
      object,
      remedy: `Let pawl's user list leases in ${namespace}.`,
    });
  }
  const remedy = advice`Read the pod's log, and see who holds its Lease: ${command`kubectl get leases -n ${namespace}`}. If it elects no leader, supersede the run with ${option('waive', ['leader-election'])}.`;
  return waiting('leader-election/no-leader', say`${{ object }} to win its leader election`, { object, remedy });
}

/** An identity starts with the holder's host name, which is the pod's name unless the pod shares its node's network. */
export function holds({ metadata, spec, status }: Pod, { spec: lease }: Lease): boolean {
  const hostName = String(spec.hostname ?? metadata.name).slice(0, LONGEST_HOST_NAME);
  const named = lease?.holderIdentity && (spec.hostNetwork || lease.holderIdentity.startsWith(hostName));
  // A container that was restarted finds its own name there, from before. Both times are from the node's clock.
  const renewedAt = Date.parse(lease?.renewTime ?? '');
  const renewed = status?.containerStatuses?.every(
    ({ state }) => renewedAt >= Date.parse(`${state?.running?.startedAt}`),
  );
  return Boolean(named && renewed && !metadata.deletionTimestamp);
}
