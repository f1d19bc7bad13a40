import type { StepResult } from '../../../../api/activities.js';
import { type Reason, reason, say } from '../../../../api/reasons.js';
import type { KubeClient } from '../../../../kube/client.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { keyOf, nameOf } from '../../../../kube/objects.js';
import { podsOf, rolloutGap, troubleOf } from '../../../../kube/readiness.js';
import { type Deployment, isDeployment, type Pod, replicasOf } from '../../../../kube/workloads.js';
import type { StepContext } from '../../../../run/operation.js';
import { blocked, waiting } from '../../../../run/step-result.js';
import type { Installation } from '../installation.js';
import { LiveObjects } from '../live.js';
import { awaitLeader } from './leader.js';

/** Pods are asked about only once a rollout has had this long, which most never need. */
const PATIENCE_MS = 2000;

const firstLook = new WeakMap<object, number>();

export type RolloutContext = StepContext<{ ignoresLeaders?: true }>;

export interface Controller {
  wanted: Deployment;
  live: Deployment | undefined;
}

export async function readControllers(
  kube: KubeClient,
  installations: Pick<Installation, 'objects'>[],
): Promise<Controller[]> {
  const wanted = installations.flatMap(({ objects }) => objects.filter(isDeployment));
  const live = await LiveObjects.of(kube, wanted);
  return wanted.map((each) => ({ wanted: each, live: live.get(keyOf(each)) as Deployment | undefined }));
}

export function isDown({ wanted, live }: Controller): boolean {
  return replicasOf(wanted) > 0 && (!live?.status?.availableReplicas || replicasOf(live) === 0);
}

export function controllerGap({ wanted, live }: Controller): Reason | undefined {
  if (!live) return reason('rollout/missing', 'it does not exist');
  const isStopped = replicasOf(live) === 0 && replicasOf(wanted) > 0;
  return isStopped ? reason('rollout/scaled-to-zero', 'it is scaled to zero') : rolloutGap(live);
}

/** An old pod stays until a new one is available, and its faults may be what the new one cures. */
async function newPodsOf(kube: KubeClient, deployment: Deployment | undefined): Promise<Pod[]> {
  const { observedGeneration, updatedReplicas } = deployment?.status ?? {};
  if (!deployment || observedGeneration !== deployment.metadata.generation || !updatedReplicas) return [];
  const pods = (await podsOf(kube, deployment)).filter((pod) => !pod.metadata.deletionTimestamp);
  const bornAt = ({ metadata }: Pod) => Date.parse(metadata.creationTimestamp ?? '');
  const templateOf = (pod: Pod | undefined) => pod?.metadata.labels?.['pod-template-hash'];
  const [newest] = pods.toSorted((a, b) => bornAt(b) - bornAt(a));
  return pods.filter((pod) => templateOf(pod) === templateOf(newest));
}

/**
 * Undefined once every Deployment is rolled out and, where it elects a leader, leads. Blocks early on a pod that cannot
 * pull its image or keeps crashing.
 */
export async function awaitRollout(
  context: RolloutContext,
  controllers: Controller[],
): Promise<StepResult | undefined> {
  const unfinished = controllers.filter(controllerGap);
  const gap = unfinished[0] && controllerGap(unfinished[0]);
  if (!unfinished[0] || !gap) {
    if (context.pinned.ignoresLeaders) return undefined;
    return (await concurrently(controllers, async ({ live }) => live && awaitLeader(context.kube, live))).find(Boolean);
  }
  const pending = waiting(gap.code, say`${{ object: nameOf(unfinished[0].wanted) }}: ${gap}`);
  const since = firstLook.get(context) ?? performance.now();
  firstLook.set(context, since);
  if (performance.now() - since < PATIENCE_MS && !context.resumedFrom) return pending;

  const pods = (await concurrently(unfinished, ({ live }) => newPodsOf(context.kube, live))).flat();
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
