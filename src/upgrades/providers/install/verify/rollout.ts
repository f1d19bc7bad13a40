import pMemoize from 'p-memoize';
import type { StepResult } from '../../../../api/activities.js';
import { type Reason, reason, say } from '../../../../api/reasons.js';
import type { KubeClient } from '../../../../kube/client.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { nameOf } from '../../../../kube/objects.js';
import { podsOf, rolloutGap, troubleOf } from '../../../../kube/readiness.js';
import { type Deployment, type Pod, replicasOf } from '../../../../kube/workloads.js';
import { slot } from '../../../../run/memory.js';
import { blocked, DONE, waiting } from '../../../../run/step-result.js';
import type { Context, Unfinished } from '../../pinned.js';
import { converge } from '../converge.js';
import type { Installation } from '../installation.js';
import { deploymentsOf } from '../installation.js';
import { LiveObjects } from '../live.js';
import { findIn } from '../object-index.js';
import { awaitLeader } from './leader.js';

/** Pods are asked about only once a rollout has had this long, which most never need. */
const PATIENCE_MS = 2000;

const firstLook = slot('call', () => performance.now());

export interface Controller {
  wanted: Deployment;
  live: Deployment | undefined;
  /** Lists them once, however often it is called. */
  pods(): Promise<Pod[]>;
}

export async function readControllers(
  kube: KubeClient,
  installations: Pick<Installation, 'objects'>[],
): Promise<Controller[]> {
  const deployments = deploymentsOf(installations);
  const index = await LiveObjects.of(kube, deployments);
  return deployments.map((wanted) => {
    const live = findIn(index, wanted);
    return { wanted, live, pods: pMemoize(() => podsOf(kube, live ?? wanted)) };
  });
}

export function isDown({ wanted, live }: Controller): boolean {
  return replicasOf(wanted) > 0 && (!live?.status?.availableReplicas || replicasOf(live) === 0);
}

export function controllerGap({ wanted, live }: Controller): Reason | undefined {
  if (!live) return reason('rollout/missing', 'it does not exist');
  const isStopped = replicasOf(live) === 0 && replicasOf(wanted) > 0;
  return isStopped ? reason('rollout/scaled-to-zero', 'it is scaled to zero') : rolloutGap(live);
}

/** An old pod stays until a new one is available, and its faults may be what the new one fixes. */
async function newPodsOf(controller: Controller): Promise<Pod[]> {
  const { observedGeneration, updatedReplicas } = controller.live?.status ?? {};
  if (observedGeneration !== controller.live?.metadata.generation || !updatedReplicas) return [];
  const pods = (await controller.pods()).filter((pod) => !pod.metadata.deletionTimestamp);
  const bornAt = ({ metadata }: Pod) => Date.parse(metadata.creationTimestamp ?? '');
  const templateOf = (pod: Pod | undefined) => pod?.metadata.labels?.['pod-template-hash'];
  const [newest] = pods.toSorted((a, b) => bornAt(b) - bornAt(a));
  return pods.filter((pod) => templateOf(pod) === templateOf(newest));
}

/**
 * Undefined once every Deployment is rolled out and, where it elects a leader, leads. Blocks early on a pod that cannot
 * pull its image or keeps crashing.
 */
export async function awaitRollout(context: Context, controllers: Controller[]): Promise<Unfinished | undefined> {
  const unfinished = controllers.filter(controllerGap);
  const gap = unfinished[0] && controllerGap(unfinished[0]);
  if (!unfinished[0] || !gap) {
    if (context.pinned.ignoresLeaders) return undefined;
    const elect = async ({ live, pods }: Controller) => live && awaitLeader(context.kube, live, pods);
    return (await concurrently(controllers, elect)).find(Boolean);
  }
  const pending = waiting(gap.code, say`${{ object: nameOf(unfinished[0].wanted) }}: ${gap}`);
  if (performance.now() - context.memory.get(firstLook) < PATIENCE_MS && !context.resumedFrom) return pending;

  const pods = (await concurrently(unfinished, newPodsOf)).flat();
  const troubles = pods.flatMap((pod) => troubleOf(pod) ?? []);
  const lasting = troubles.filter((trouble) => trouble.lasting);
  if (lasting.some(({ pod }) => nameOf(pod) === context.resumedFrom)) {
    // The kubelet's back-off may be minutes long, so the pods get a fresh start.
    await concurrently(lasting, ({ pod }) => context.writer.delete(pod));
    return pending;
  }
  if (!lasting[0]) return troubles[0] ? waiting(troubles[0].code, troubles[0]) : pending;
  const remedy = "Look at the pod's events and logs, and remove the cause.";
  return blocked(lasting[0].code, say`${lasting[0]}.`, { object: nameOf(lasting[0].pod), remedy });
}

export async function installAndAwait(context: Context, installations: Installation[]): Promise<StepResult> {
  const written = await converge(context, installations);
  if (written.state !== 'done') return written;
  return (await awaitRollout(context, await readControllers(context.kube, installations))) ?? DONE;
}
