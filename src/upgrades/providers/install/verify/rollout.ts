import pMemoize from 'p-memoize';
import type { StepResult } from '../../../../api/activities.js';
import { type Reason, reason, say } from '../../../../api/reasons.js';
import type { KubeClient } from '../../../../kube/client.js';
import { shortfalls } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { managersOf } from '../../../../kube/fields.js';
import { allIn, findIn, indexOf, type KubeObject, nameOf, type ObjectIndex } from '../../../../kube/objects.js';
import { describePath, type Path } from '../../../../kube/paths.js';
import { podsOf, rolloutGap, troubleOf } from '../../../../kube/readiness.js';
import { isPast } from '../../../../kube/watch/look.js';
import { waitsUntil } from '../../../../kube/watch/until.js';
import { type Deployment, isDeployment, type Pod, replicasOf } from '../../../../kube/workloads.js';
import { CLUSTERCTL_LABEL } from '../../../../releases/labels.js';
import { slot } from '../../../../run/memory.js';
import { blocked, DONE, waiting } from '../../../../run/step-result.js';
import type { Context, Unfinished } from '../../pinned.js';
import { converge, convergeObject } from '../converge.js';
import { deploymentsOf, type Installation, isInstaller, objectsOf } from '../installation.js';
import { LiveObjects, readBack } from '../live.js';
import { desiredStateOf } from '../next-object.js';
import { withNarrowedSelectors } from '../webhooks.js';
import { awaitLeaders } from './leader.js';

/** Pods are asked about only once a rollout has had this long, which most never need. */
const PATIENCE_MS = 2000;

const firstLook = slot('call', () => Date.now());

export interface Controller {
  wanted: Deployment;
  live: Deployment | undefined;
  /** Lists them once, however often it is called. */
  pods(): Promise<Pod[]>;
}

export async function readControllers(kube: KubeClient, installations: Pick<Installation, 'objects'>[]) {
  const deployments = deploymentsOf(installations);
  const index = await LiveObjects.of(kube, deployments);
  return deployments.map((wanted): Controller => {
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

/** A watch may begin with a state from before the write. */
function isRolledOutSince(now: Deployment, seen: Deployment): boolean {
  return Number(now.metadata.generation) >= Number(seen.metadata.generation) && !rolloutGap(now);
}

/** An old pod stays until a new one is available, and its faults may be what the new one fixes. */
async function newPodsOf(controller: Controller): Promise<Pod[]> {
  const { observedGeneration, updatedReplicas } = controller.live?.status ?? {};
  if (observedGeneration !== controller.live?.metadata.generation || !updatedReplicas) return [];
  const all = (await controller.pods()).filter((pod) => !pod.metadata.deletionTimestamp);
  // In a rollback, the pod that stays may be the older one. Admission may have changed every pod's image.
  const image = controller.live?.spec.template.spec.containers[0]?.image;
  const alike = all.filter(({ spec }) => spec.containers[0]?.image === image);
  const pods = alike.length > 0 ? alike : all;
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
    return context.pinned.ignoresLeaders ? undefined : awaitLeaders(context.kube, controllers);
  }
  const pending = waiting(gap.code, say`${{ object: nameOf(unfinished[0].wanted) }}: ${gap}`);
  const rolling = unfinished.flatMap(({ live }) => live ?? []);
  waitsUntil(context.kube, rolling, CLUSTERCTL_LABEL, isRolledOutSince);
  if (!isPast(context.memory.get(firstLook) + PATIENCE_MS) && !context.resumedFrom) return pending;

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

/** Blocks where another field manager has changed this field. A value that admission changed on the way in is still pawl's. */
export function blockIfChanged(live: KubeObject, path: Path, wanted?: KubeObject): Unfinished | undefined {
  const managers = managersOf(live, path, wanted).filter((manager) => !isInstaller(manager));
  if (managers.length === 0) return undefined;
  const [object, field] = [nameOf(live), describePath(path)];
  const text = say`The field manager "${{ manager: managers.join('", "') }}" has changed ${{ field }} of ${{ object }} since pawl wrote it.`;
  const remedy =
    'Suspend or stop that tool. On resume, pawl writes the object again. To keep the change, supersede the run.';
  return blocked('install/reverted', text, { object, remedy });
}

function blockIfReverted(wanted: KubeObject, live: KubeObject): Unfinished | undefined {
  for (const { path, before } of shortfalls(live, desiredStateOf(withNarrowedSelectors(wanted, live)))) {
    const autoscaled = path.join('.') === 'spec.replicas' && before !== 0;
    const block = !autoscaled && path.at(-1) !== 'caBundle' && blockIfChanged(live, path, wanted);
    if (block) return block;
  }
  return undefined;
}

/** Undefined where the chosen objects are still as written. A missing one is put back; a reverted one blocks the run. */
async function checkDrift(
  context: Context,
  installations: Installation[],
  live: ObjectIndex,
  isChosen: (object: KubeObject) => boolean,
): Promise<Unfinished | undefined> {
  const drifted = installations.flatMap((installation) =>
    installation.objects.filter(isChosen).flatMap((wanted) => {
      const current = findIn(live, wanted);
      const block = current && blockIfReverted(wanted, current);
      return !current || block ? [{ installation, wanted, block }] : [];
    }),
  );
  if (!drifted[0]) return undefined;
  const block = drifted.find((each) => each.block)?.block;
  if (block && context.resumedFrom !== block.object) return block;
  await concurrently(drifted, ({ installation, wanted }) => convergeObject(context, installation, wanted));
  return waiting('install/rewritten', say`${{ object: nameOf(drifted[0].wanted) }}, which had to be written again`);
}

/** Undefined where the Deployments are still as written. */
export async function checkControllers(context: Context, installations: Installation[], seen?: Controller[]) {
  const controllers = seen ?? (await readControllers(context.kube, installations));
  return checkDrift(context, installations, indexOf(controllers.flatMap(({ live }) => live ?? [])), isDeployment);
}

/** Undefined once the Deployments are as written, and rolled out. */
export async function awaitControllers(context: Context, installations: Installation[]) {
  const controllers = await readControllers(context.kube, installations);
  return (await checkControllers(context, installations, controllers)) ?? (await awaitRollout(context, controllers));
}

/** Gives all other objects, if they are still as written. */
export async function checkInstalled(context: Context, installations: Installation[]) {
  const wanted = objectsOf(installations).filter((object) => !isDeployment(object));
  const live = await readBack(context.kube, wanted);
  const drift = await checkDrift(context, installations, live, (object) => !isDeployment(object));
  return drift ?? ({ state: 'installed', live: allIn(live, wanted) } as const);
}
