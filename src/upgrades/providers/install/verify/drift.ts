import { say } from '../../../../api/reasons.js';
import { shortfalls } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { managersOf } from '../../../../kube/fields.js';
import { type KubeObject, nameOf } from '../../../../kube/objects.js';
import { describePath, type Path } from '../../../../kube/paths.js';
import { isDeployment } from '../../../../kube/workloads.js';
import { blocked, waiting } from '../../../../run/step-result.js';
import type { Context, Unfinished } from '../../pinned.js';
import { convergeObject } from '../converge.js';
import { type Installation, isInstaller, objectsOf } from '../installation.js';
import { LiveObjects } from '../live.js';
import { desiredStateOf } from '../next-object.js';
import { allIn, findIn, indexOf, type ObjectIndex } from '../object-index.js';
import { withNarrowedSelectors } from '../webhooks.js';
import { awaitRollout, type Controller, readControllers } from './rollout.js';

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

/** Waits until the Deployments are rolled out and every object is still as written, then gives the live objects. */
export async function awaitInstalled(context: Context, installations: Installation[]) {
  const controllers = await readControllers(context.kube, installations);
  const unfinished =
    (await checkControllers(context, installations, controllers)) ?? (await awaitRollout(context, controllers));
  if (unfinished) return unfinished;
  const wanted = objectsOf(installations);
  const live = await LiveObjects.of(context.kube, wanted);
  const drift = await checkDrift(context, installations, live, (object) => !isDeployment(object));
  return drift ?? ({ state: 'installed', live: allIn(live, wanted) } as const);
}
