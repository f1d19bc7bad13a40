import type { StepResult } from '../../../api/activities.js';
import { say } from '../../../api/reasons.js';
import { concurrently } from '../../../kube/concurrently.js';
import { allIn, indexOf, nameOf, refOf } from '../../../kube/objects.js';
import { podsOf } from '../../../kube/readiness.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, isDeployment, replicasOf } from '../../../kube/workloads.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';
import { blocked, DONE, waiting } from '../../../run/step-result.js';
import { scaledTo } from '../install/admission.js';
import { awaitPodsGone, finishHandovers, handOverLeases } from '../install/handover.js';
import { allObjectsOf, belongsTo, changesAnything, type Installation, objectsOf } from '../install/installation.js';
import { howToRemove, isOverdue, whyPodIsStuck } from '../install/stuck-pods.js';
import { awaitRollout, blockIfChanged, readControllers } from '../install/verify/rollout.js';
import { type Context, type HopArgs, installationsOf } from '../pinned.js';

/** The cursor once every Deployment has been set to zero. */
const SCALED = 'scaled';

async function listDeployments({ kube }: Context, installations: Installation[]): Promise<Deployment[]> {
  const live = indexOf(await kube.list(DEPLOYMENT, { labels: CLUSTERCTL_LABEL }));
  // One that merely has the labels is somebody else's, and nothing would scale it up again.
  const own = installations.flatMap((each) => allIn(live, allObjectsOf(each)).filter((it) => belongsTo(it, each.name)));
  return own.filter(isDeployment);
}

function scale({ writer, pinned }: Context, seen: Deployment, replicas: number): Promise<unknown> {
  const edit = (live: Deployment) =>
    replicasOf(live) === replicas ? undefined : scaledTo(live, replicas, pinned.imagePrefixes);
  return writer.update(refOf(seen), edit, seen);
}

function hasPods({ status }: Deployment): boolean {
  return Boolean(status?.replicas);
}

function stopping(deployment: Deployment): StepResult {
  const object = nameOf(deployment);
  return waiting('scale-down/stopping', say`${{ object }} to stop`, { object });
}

/** A pod that is on its way out already may never get there, so it is waited for before any controller is stopped. */
async function awaitLeavingPods({ kube }: Context, deployments: Deployment[]): Promise<StepResult | undefined> {
  const pods = (await concurrently(deployments, (deployment) => podsOf(kube, deployment))).flat();
  const pod = pods.find(isOverdue) ?? pods.find(({ metadata }) => metadata.deletionTimestamp);
  if (!pod) return undefined;
  const about = { object: nameOf(pod), remedy: howToRemove(pod) };
  const stuck = isOverdue(pod) && whyPodIsStuck(pod);
  return stuck
    ? { ...blocked(stuck.code, stuck, about), controllersUp: deployments.every((each) => replicasOf(each) > 0) }
    : waiting('scale-down/pod-terminating', say`${{ object: about.object }} to be gone, before the scale-down`, about);
}

/** Stops the controllers of the providers that change, and waits until no old pod could still take a webhook call. */
export async function scaleDown(context: Context, args: HopArgs): Promise<StepResult> {
  const changing = installationsOf(context, args).filter(changesAnything);
  const deployments = await listDeployments(context, changing);
  const running = deployments.filter((each) => replicasOf(each) > 0);
  for (const deployment of context.cursor === SCALED ? running : []) {
    context.save('');
    const block = blockIfChanged(deployment, ['spec', 'replicas']);
    if (block) return block;
  }
  await handOverLeases(context, deployments);
  const obstacle = running.length > 0 && (await awaitLeavingPods(context, deployments));
  if (obstacle) return obstacle;
  await concurrently(running, (deployment) => scale(context, deployment, 0));
  if (context.cursor !== SCALED) context.save(SCALED);

  const busy =
    running[0] ?? deployments.find(({ metadata, status }) => status?.observedGeneration !== metadata.generation);
  if (busy) return stopping(busy);
  // The watch on the pods tells of their end sooner than polls would, and with no request.
  await finishHandovers(context);
  await awaitPodsGone(context);
  const [pod] = (await concurrently(deployments, (deployment) => podsOf(context.kube, deployment))).flat();
  if (pod) {
    const object = nameOf(pod);
    const { finalizers } = pod.metadata;
    const text = say`${{ object }} to be gone${finalizers ? say` (held by ${{ finalizers }})` : ''}`;
    return waiting('scale-down/pod-remains', text, { object, remedy: howToRemove(pod) });
  }
  // Their status is from before the wait for the pods.
  const latest = deployments.some(hasPods) ? await listDeployments(context, changing) : [];
  const late = latest.find((each) => hasPods(each) || replicasOf(each) > 0);
  if (late) return stopping(late);
  await finishHandovers(context);
  return DONE;
}

/** Undoes a scale-down after which nothing else has happened. */
export async function scaleBackUp(context: Context, { hop }: { hop: number }): Promise<StepResult> {
  const { snapshot, hops } = context.pinned;
  const saved = indexOf(objectsOf([...snapshot, ...hops.slice(0, hop).flat()]));
  const deployments = await listDeployments(context, installationsOf(context, { hop }));
  const controllers = await readControllers(context.kube, [{ objects: allIn(saved, deployments) }]);
  const stopped = controllers.filter(({ wanted, live }) => live && replicasOf(live) === 0 && replicasOf(wanted) > 0);
  await concurrently(stopped, async ({ wanted, live }) => live && scale(context, live, replicasOf(wanted)));
  return (await awaitRollout(context, controllers)) ?? DONE;
}
