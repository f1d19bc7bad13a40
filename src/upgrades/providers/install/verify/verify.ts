import type { StepResult } from '../../../../api/frame.js';
import { type KubeObject, keyOf } from '../../../../kube/objects.js';
import { isDeployment } from '../../../../kube/workloads.js';
import { type Installation, indexOf, objectsOf } from '../installation.js';
import { LiveObjects } from '../live.js';
import { checkDrift } from './drift.js';
import { awaitRollout, controllersOf, type RolloutContext } from './rollout.js';

export type Installed = { state: 'installed'; live: KubeObject[] } | Exclude<StepResult, { state: 'done' }>;

/** Waits until the Deployments are rolled out and every object is still as written, then gives the live objects. */
export async function awaitInstalled(context: RolloutContext, installations: Installation[]): Promise<Installed> {
  const controllers = await controllersOf(context.kube, installations);
  const deployments = indexOf(controllers.flatMap(({ live }) => live ?? []));
  const unfinished =
    (await checkDrift(context, installations, deployments, isDeployment)) ?? (await awaitRollout(context, controllers));
  if (unfinished && unfinished.state !== 'done') return unfinished;

  const wanted = objectsOf(installations);
  const live = await LiveObjects.of(context.kube, wanted);
  const drift = await checkDrift(context, installations, live, (object) => !isDeployment(object));
  if (drift && drift.state !== 'done') return drift;
  return { state: 'installed', live: wanted.flatMap((object) => live.get(keyOf(object)) ?? []) };
}
