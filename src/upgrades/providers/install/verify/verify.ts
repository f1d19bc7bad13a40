import type { StepResult } from '../../../../api/activities.js';
import { type KubeObject, keyOf } from '../../../../kube/objects.js';
import { isDeployment } from '../../../../kube/workloads.js';
import { type Installation, indexOf, objectsOf } from '../installation.js';
import { LiveObjects } from '../live.js';
import { checkDrift } from './drift.js';
import { awaitRollout, type Controller, controllersOf, type RolloutContext } from './rollout.js';

export type Installed = { state: 'installed'; live: KubeObject[] } | Exclude<StepResult, { state: 'done' }>;

/** Undefined where the Deployments are still as written. */
export async function checkControllers(
  context: RolloutContext,
  installations: Installation[],
  seen?: Controller[],
): Promise<StepResult | undefined> {
  const controllers = seen ?? (await controllersOf(context.kube, installations));
  return checkDrift(context, installations, indexOf(controllers.flatMap(({ live }) => live ?? [])), isDeployment);
}

/** Waits until the Deployments are rolled out and every object is still as written, then gives the live objects. */
export async function awaitInstalled(context: RolloutContext, installations: Installation[]): Promise<Installed> {
  const controllers = await controllersOf(context.kube, installations);
  const unfinished =
    (await checkControllers(context, installations, controllers)) ?? (await awaitRollout(context, controllers));
  if (unfinished && unfinished.state !== 'done') return unfinished;

  const wanted = objectsOf(installations);
  const live = await LiveObjects.of(context.kube, wanted);
  const drift = await checkDrift(context, installations, live, (object) => !isDeployment(object));
  if (drift && drift.state !== 'done') return drift;
  return { state: 'installed', live: wanted.flatMap((object) => live.get(keyOf(object)) ?? []) };
}
