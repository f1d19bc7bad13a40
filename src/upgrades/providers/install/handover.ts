/**
 * A provider's controller keeps its Lease when it ends, so its successor would wait until that runs out. pawl releases
 * it, but only after it has seen the holder's containers end: two leaders are worse than a wait. A kubelet reports that
 * end just before it deletes the pod, so it takes a watch. If anything fails here, the successor just waits.
 */

import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { keyOf } from '../../../kube/objects.js';
import { podSelectorOf, statusesOf } from '../../../kube/readiness.js';
import { LEASE, type Lease, POD } from '../../../kube/types.js';
import { notePoll, noteWake } from '../../../kube/watch/look.js';
import { containersOf, type Deployment, type Pod } from '../../../kube/workloads.js';
import { slot } from '../../../run/memory.js';
import type { Context } from '../pinned.js';
import { electionNamespaceOf } from './verify/leader.js';

/** A proxy may hold back what a watch sends. */
const PATIENCE_MS = 2000;
const REMOVAL_MS = 500;
/** A watch outlives its call by this long, so that an end between two calls is seen too. */
const LINGER_MS = 10_000;
/** A container's end is given in whole seconds. */
const PRECISION_MS = 1000;

/** By UID: pods that this worker has seen end, and the namespace of their Lease. */
const endedPods = slot('run', () => new Map<string | undefined, { pod: Pod; namespace: string }>());
const podEnds = slot('run', () => new EventEmitter());
/** By the Deployment's key. */
const podWatches = slot('call', () => new Map<string, ReturnType<typeof watchPods>>());

/** Watches these controllers' pods, and releases the Lease of each that has been seen to end. Call it at every poll. */
export async function handOverLeases(context: Context, deployments: Deployment[]): Promise<void> {
  if (context.pinned.ignoresLeaders) return;
  // These watches are the step's own, and do not wake it from its sleep.
  notePoll();
  const [ended, watches] = [context.memory.get(endedPods), context.memory.get(podWatches)];
  const ends = context.memory.get(podEnds);
  noteWake(async (signal) => ended.size > 0 || once(ends, 'end', { signal }), { endsWait: false });
  const opened = deployments.flatMap((deployment) => {
    const namespace = electionNamespaceOf(deployment);
    if (!namespace || watches.has(keyOf(deployment))) return [];
    const watch = watchPods(context, deployment, (pod) => {
      ended.set(pod.metadata.uid, { pod, namespace });
      ends.emit('end');
    });
    watches.set(keyOf(deployment), watch);
    return watch.opened;
  });
  await Promise.all([waitBriefly(opened), releaseEnded(context)]);
}

/** For when the pods are gone: a list may show that before the watch does. */
export async function finishHandovers(context: Context): Promise<void> {
  await waitBriefly([...context.memory.get(podWatches).values()].map((each) => each.allEnded()));
  await releaseEnded(context);
}

/** A kubelet removes a pod a moment after its containers have ended. A list before that would have to be repeated. */
export async function awaitPodsGone({ memory }: Context): Promise<void> {
  const watches = [...memory.get(podWatches).values()];
  await waitBriefly(
    watches.map((each) => each.endedAreGone()),
    REMOVAL_MS,
  );
}

async function waitBriefly(work: Promise<unknown>[], ms = PATIENCE_MS): Promise<void> {
  await Promise.race([Promise.allSettled(work), sleep(ms, undefined, { ref: false })]);
}

/** As client-go does with `ReleaseOnCancel`. A write fails if anyone has touched the Lease since it was read. */
async function releaseEnded({ memory, kube, writer }: Context): Promise<void> {
  const ended = [...memory.get(endedPods).values()];
  // A sleeping step is refused here, and must leave them for the call that follows.
  if (ended.length > 0) await writer.guard();
  for (const { pod } of ended) memory.get(endedPods).delete(pod.metadata.uid);
  const releases = ended.map(async ({ pod, namespace }) => {
    const leases = await kube.list<Lease>(LEASE, { namespace });
    for (const lease of leases.filter((each) => isLeftBy(pod, each))) {
      await writer.patch(lease, { spec: { holderIdentity: '', leaseDurationSeconds: 1 } });
    }
  });
  await Promise.allSettled(releases);
}

function watchPods({ session, signal }: Context, deployment: Deployment, onEnd: (pod: Pod) => void) {
  const stop = new AbortController();
  signal.addEventListener('abort', () => setTimeout(() => stop.abort(), LINGER_MS).unref());
  const opened = session.kube.withSignal(stop.signal).watch<Pod>(POD, podSelectorOf(deployment));
  const alive = new Set<string | undefined>();
  const ended = new Set<string | undefined>();
  let onChange = () => {};
  const follow = async () => {
    for await (const { type, object: pod } of await opened) {
      if (type === 'ERROR') return;
      const { uid } = pod.metadata;
      if (type === 'ADDED') alive.add(uid);
      const hasEnded = endOf(pod) !== undefined;
      if (hasEnded && alive.has(uid)) onEnd(pod);
      // One that has merely vanished may have been deleted by force, and still run.
      if (hasEnded || type === 'DELETED' || pod.status?.phase === 'Failed') alive.delete(uid);
      if (hasEnded && pod.metadata.deletionTimestamp && type !== 'DELETED') ended.add(uid);
      else ended.delete(uid);
      onChange();
    }
  };
  const closed = follow().catch(() => {});
  const untilEmpty = async (pods: Set<unknown>) =>
    pods.size > 0 && Promise.race([closed, new Promise<void>((end) => (onChange = () => pods.size === 0 && end()))]);
  return { opened, allEnded: () => untilEmpty(alive), endedAreGone: () => untilEmpty(ended) };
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
