import type { StepResult } from '../../../../api/activities.js';
import { shortfalls } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { managersOf } from '../../../../kube/fields.js';
import { type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import { describePath } from '../../../../kube/paths.js';
import type { StepContext } from '../../../../run/operation.js';
import { convergeObject } from '../converge.js';
import { type Installation, isInstaller, type ObjectIndex } from '../installation.js';
import { essenceOf } from '../next-object.js';
import { withNarrowedSelectors } from '../webhooks.js';

/** Who has set a field back since pawl wrote it. A value that admission changed on the way in is still pawl's. */
function revertOf(wanted: KubeObject, live: KubeObject): string | undefined {
  for (const { path, before } of shortfalls(live, essenceOf(withNarrowedSelectors(wanted, live)))) {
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
