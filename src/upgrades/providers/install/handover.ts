/**
 * A provider's controller keeps its Lease when it ends, so its successor would wait until that runs out. pawl releases
 * it, but only after it has seen the holder's containers end: two leaders are worse than a wait. A kubelet reports that
 * end just before it deletes the pod, so it takes a watch. Whatever goes wrong here only means the wait.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterSession } from '../../../config/clusters.js';
import type { WatchEvent } from '../../../kube/client.js';
import { keyOf } from '../../../kube/objects.js';
import { podSelectorOf, statusesOf } from '../../../kube/readiness.js';
import { LEASE, POD } from '../../../kube/types.js';
import { containersOf, type Deployment, type Pod } from '../../../kube/workloads.js';
import type { Context } from '../pinned.js';
import { electionNamespaceOf, type Lease } from './verify/leader.js';

/** A proxy may hold back what a watch sends. */
const PATIENCE_MS = 2000;
/** A watch outlives its call by this long, so that an end between two calls is seen too. */
const LINGER_MS = 10_000;
/** A container's end is given in whole seconds. */
const PRECISION_MS = 1000;

/** By UID: pods that this worker has seen end, and where their Lease is. */
type Ended = Map<string | undefined, { pod: Pod; namespace: string }>;

const endedIn = new WeakMap<ClusterSession, Ended>();
/** For each call of a step, by the Deployment's key. */
const witnesses = new WeakMap<Context, Map<string, Witness>>();

/** Watches these controllers' pods, and releases the Lease of each that has been seen to end. Call it at every poll. */
export async function handOverLeases(context: Context, deployments: Deployment[]): Promise<void> {
  if (context.pinned.ignoresLeaders) return;
  const ended: Ended = endedIn.get(context.session) ?? new Map();
  endedIn.set(context.session, ended);
  const known = witnesses.get(context) ?? new Map<string, Witness>();
  witnesses.set(context, known);
  const opened = deployments.flatMap((deployment) => {
    const namespace = electionNamespaceOf(deployment);
    if (!namespace || known.has(keyOf(deployment))) return [];
    const witness = new Witness(context, deployment, (pod) => ended.set(pod.metadata.uid, { pod, namespace }));
    known.set(keyOf(deployment), witness);
    return witness.watching;
  });
  await Promise.all([patiently(opened), releaseEnded(context)]);
}

/** For when the pods are gone: a list may show that before the watch does. */
export async function finishHandovers(context: Context): Promise<void> {
  await patiently([...(witnesses.get(context)?.values() ?? [])].map((each) => each.seenOff()));
  await releaseEnded(context);
}

async function patiently(work: Promise<unknown>[]): Promise<void> {
  await Promise.race([Promise.allSettled(work), sleep(PATIENCE_MS, undefined, { ref: false })]);
}

/** As client-go does with `ReleaseOnCancel`. A write fails if anyone has touched the Lease since it was read. */
async function releaseEnded({ session, kube, writer }: Context): Promise<void> {
  const ended = [...(endedIn.get(session)?.values() ?? [])];
  endedIn.get(session)?.clear();
  const releases = ended.map(async ({ pod, namespace }) => {
    const leases = await kube.list<Lease>(LEASE, { namespace });
    for (const lease of leases.filter((each) => isLeftBy(pod, each))) {
      await writer.patch(lease, { spec: { holderIdentity: '', leaseDurationSeconds: 1 } });
    }
  });
  await Promise.allSettled(releases);
}

class Witness {
  readonly watching: Promise<AsyncIterable<WatchEvent<Pod>>>;
  private readonly over: Promise<void>;
  /** By UID: the pods that are there, and have not been seen to end. */
  private readonly alive = new Set<string | undefined>();
  private whenNoneAlive = () => {};

  constructor(
    { session, signal }: Context,
    deployment: Deployment,
    private readonly onEnd: (pod: Pod) => void,
  ) {
    const stop = new AbortController();
    signal.addEventListener('abort', () => setTimeout(() => stop.abort(), LINGER_MS).unref());
    this.watching = session.kube.withSignal(stop.signal).watch<Pod>(POD, podSelectorOf(deployment));
    this.over = this.follow().catch(() => {});
  }

  async seenOff(): Promise<void> {
    if (this.alive.size > 0) await Promise.race([this.over, new Promise<void>((done) => (this.whenNoneAlive = done))]);
  }

  private async follow(): Promise<void> {
    for await (const { type, object: pod } of await this.watching) {
      if (type === 'ERROR') return;
      const { uid } = pod.metadata;
      if (type === 'ADDED') this.alive.add(uid);
      const hasEnded = endOf(pod) !== undefined;
      if (hasEnded && this.alive.has(uid)) this.onEnd(pod);
      // One that has merely vanished may have been deleted by force, and still run.
      if (hasEnded || type === 'DELETED' || pod.status?.phase === 'Failed') this.alive.delete(uid);
      if (this.alive.size === 0) this.whenNoneAlive();
    }
  }
}

/** When its last container ended, where its kubelet has said so of each, and will start none again. */
function endOf(pod: Pod): number | undefined {
  const isOver = pod.metadata.deletionTimestamp || ['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');
  const ends = containersOf(pod.spec).map(({ name }) => {
    const { reason, finishedAt } = statusesOf(pod).find((each) => each.name === name)?.state?.terminated ?? {};
    // With this reason, the kubelet has only lost track of the container.
    return reason === 'ContainerStatusUnknown' ? Number.NaN : Date.parse(String(finishedAt));
  });
  return isOver && !ends.some(Number.isNaN) ? Math.max(...ends) : undefined;
}

/** Whether the Lease is certain to be held by this very pod, and the pod to have ended. Pure. */
export function isLeftBy(pod: Pod, { spec: lease = {} }: Lease): boolean {
  // An identity is a host name, `_` and a random part. With either of these, other pods have the same host name.
  if (pod.spec.hostname || pod.spec.hostNetwork) return false;
  const [hostName] = (lease.holderIdentity ?? '').split('_');
  const end = endOf(pod);
  // Both times are from the node's clock. A later renewal is from something that still runs under this name.
  return hostName === pod.metadata.name && end !== undefined && Date.parse(`${lease.renewTime}`) < end + PRECISION_MS;
}
