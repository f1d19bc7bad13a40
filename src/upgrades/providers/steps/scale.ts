import type { StepResult } from '../../../api/activities.js';
import { concurrently } from '../../../kube/concurrently.js';
import { managersOf } from '../../../kube/fields.js';
import { keyOf, nameOf, refOf } from '../../../kube/objects.js';
import { podsOf } from '../../../kube/readiness.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, replicasOf } from '../../../kube/workloads.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';
import { withoutPrefix } from '../install/admission.js';
import { finishHandovers, handOverLeases } from '../install/handover.js';
import { belongsTo, changesAnything, type Installation, indexOf, isInstaller } from '../install/installation.js';
import { howToRemove, isOverdue, whyPodIsStuck } from '../install/stuck-pods.js';
import { revertedBy } from '../install/verify/drift.js';
import { awaitRollout, readControllers } from '../install/verify/rollout.js';
import { type Context, type HopArgs, installationsOf } from '../pinned.js';

/** The cursor once every Deployment has been set to zero. */
const SCALED = 'scaled';

async function deploymentsOf({ kube }: Context, installations: Installation[]): Promise<Deployment[]> {
  const all = await kube.list<Deployment>(DEPLOYMENT, { labels: CLUSTERCTL_LABEL });
  // One that merely has the labels is somebody else's, and nothing would scale it up again.
  return all.filter((live) =>
    installations.some(
      ({ name, objects, dropped }) =>
        belongsTo(live, name) && [...objects, ...dropped].some((each) => keyOf(each) === keyOf(live)),
    ),
  );
}

function scale({ writer, pinned }: Context, seen: Deployment, replicas: number): Promise<unknown> {
  return writer.update<Deployment>(refOf(seen), (live) =>
    replicasOf(live) === replicas
      ? undefined
      : withoutPrefix({ ...live, spec: { ...live.spec, replicas } }, pinned.imagePrefixes),
  );
}

function stopping(deployment: Deployment): StepResult {
  return { state: 'waiting', on: `${nameOf(deployment)} to stop`, object: nameOf(deployment) };
}

/** A pod that is on its way out already may never get there, so it is waited for before any controller is stopped. */
async function awaitLeavingPods({ kube }: Context, deployments: Deployment[]): Promise<StepResult | undefined> {
  const pods = (await concurrently(deployments, (deployment) => podsOf(kube, deployment))).flat();
  const overdue = pods.find(isOverdue);
  const stuck = overdue && whyPodIsStuck(overdue);
  if (stuck) return { state: 'blocked', ...stuck, controllersUp: deployments.every((each) => replicasOf(each) > 0) };
  const pod = pods.find(({ metadata }) => metadata.deletionTimestamp);
  if (!pod) return undefined;
  const object = nameOf(pod);
  return { state: 'waiting', on: `${object} to be gone, before the scale-down`, object, remedy: howToRemove(pod) };
}

/** Stops the controllers of the providers that change, and waits until no old pod could still take a webhook call. */
export async function scaleDown(context: Context, args: HopArgs): Promise<StepResult> {
  const deployments = await deploymentsOf(context, installationsOf(context, args).filter(changesAnything));
  const running = deployments.filter((each) => replicasOf(each) > 0);
  for (const deployment of context.cursor === SCALED ? running : []) {
    const others = managersOf(deployment, ['spec', 'replicas']).filter((manager) => !isInstaller(manager));
    context.save('');
    if (others.length > 0) return revertedBy(deployment, `"${others.join('", "')}" has changed spec.replicas`);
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
  const pods = await concurrently(deployments, (deployment) => podsOf(context.kube, deployment));
  for (const [index, deployment] of deployments.entries()) {
    const pod = pods[index]?.[0];
    if (pod) {
      const object = nameOf(pod);
      const held = pod.metadata.finalizers ? ` (held by ${pod.metadata.finalizers.join(', ')})` : '';
      return { state: 'waiting', on: `${object} to be gone${held}`, object, remedy: howToRemove(pod) };
    }
    if (deployment.status?.replicas) return stopping(deployment);
  }
  await finishHandovers(context);
  return { state: 'done' };
}

/** Undoes a scale-down after which nothing else has happened. */
export async function scaleBackUp(context: Context, { hop }: { hop: number }): Promise<StepResult> {
  const { snapshot, hops } = context.pinned;
  const saved = indexOf([...snapshot, ...hops.slice(0, hop).flat()].flatMap(({ objects }) => objects));
  const deployments = await deploymentsOf(context, installationsOf(context, { hop }));
  const objects = deployments.flatMap((live) => (saved.get(keyOf(live)) as Deployment | undefined) ?? []);
  const controllers = await readControllers(context.kube, [{ objects }]);
  const stopped = controllers.filter(({ wanted, live }) => live && replicasOf(live) === 0 && replicasOf(wanted) > 0);
  await concurrently(stopped, ({ wanted }) => scale(context, wanted, replicasOf(wanted)));
  return (await awaitRollout(context, controllers)) ?? { state: 'done' };
}
