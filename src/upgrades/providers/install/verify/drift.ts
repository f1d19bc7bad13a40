import type { StepResult } from '../../../../api/activities.js';
import { shortfalls } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { managersOf } from '../../../../kube/fields.js';
import { type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import { describePath } from '../../../../kube/paths.js';
import { isDeployment } from '../../../../kube/workloads.js';
import type { StepContext } from '../../../../run/operation.js';
import { convergeObject } from '../converge.js';
import { type Installation, indexOf, isInstaller, type ObjectIndex, objectsOf } from '../installation.js';
import { LiveObjects } from '../live.js';
import { desiredStateOf } from '../next-object.js';
import { withNarrowedSelectors } from '../webhooks.js';
import { awaitRollout, type Controller, type RolloutContext, readControllers } from './rollout.js';

/** Who has set a field back since pawl wrote it. A value that admission changed on the way in is still pawl's. */
function revertOf(wanted: KubeObject, live: KubeObject): string | undefined {
  for (const { path, before } of shortfalls(live, desiredStateOf(withNarrowedSelectors(wanted, live)))) {
    const field = describePath(path);
    const others = managersOf(live, path, wanted).filter((manager) => !isInstaller(manager));
    const autoscaled = field === 'spec.replicas' && before !== 0;
    if (others.length > 0 && !autoscaled && !field.endsWith('caBundle'))
      return `"${others.join('", "')}" has changed ${field}`;
  }
  return undefined;
}

export function revertedBy(object: KubeObject, what: string): StepResult {
  return {
    state: 'blocked',
    object: nameOf(object),
    cause: `The field manager ${what} of ${nameOf(object)} since pawl wrote it.`,
    remedy:
      'Suspend or stop that tool. On resume, pawl writes the object again; a run that supersedes this one keeps a changed setting.',
  };
}

/** Undefined where the chosen objects are still as written. A missing one is put back; a reverted one blocks the run. */
export async function checkDrift(
  context: StepContext<unknown>,
  installations: Installation[],
  live: ObjectIndex,
  isChosen: (object: KubeObject) => boolean,
): Promise<StepResult | undefined> {
  const drifted = installations.flatMap((installation) =>
    installation.objects.filter(isChosen).flatMap((wanted) => {
      const current = live.get(keyOf(wanted));
      const revert = current && revertOf(wanted, current);
      return !current || revert ? [{ installation, wanted, revert }] : [];
    }),
  );
  if (!drifted[0]) return undefined;
  const reverted = drifted.find(({ revert }) => revert);
  if (reverted?.revert && context.resumedFrom !== nameOf(reverted.wanted))
    return revertedBy(reverted.wanted, reverted.revert);
  await concurrently(drifted, ({ installation, wanted }) => convergeObject(context, installation, wanted));
  return { state: 'waiting', on: `${nameOf(drifted[0].wanted)}, which had to be written again` };
}

export type Installed = { state: 'installed'; live: KubeObject[] } | Exclude<StepResult, { state: 'done' }>;

/** Undefined where the Deployments are still as written. */
export async function checkControllers(
  context: RolloutContext,
  installations: Installation[],
  seen?: Controller[],
): Promise<StepResult | undefined> {
  const controllers = seen ?? (await readControllers(context.kube, installations));
  return checkDrift(context, installations, indexOf(controllers.flatMap(({ live }) => live ?? [])), isDeployment);
}

/** Waits until the Deployments are rolled out and every object is still as written, then gives the live objects. */
export async function awaitInstalled(context: RolloutContext, installations: Installation[]): Promise<Installed> {
  const controllers = await readControllers(context.kube, installations);
  const unfinished =
    (await checkControllers(context, installations, controllers)) ?? (await awaitRollout(context, controllers));
  if (unfinished && unfinished.state !== 'done') return unfinished;

  const wanted = objectsOf(installations);
  const live = await LiveObjects.of(context.kube, wanted);
  const drift = await checkDrift(context, installations, live, (object) => !isDeployment(object));
  if (drift && drift.state !== 'done') return drift;
  return { state: 'installed', live: wanted.flatMap((object) => live.get(keyOf(object)) ?? []) };
}
