/** A finalizer is removed by a controller, and the run is about to stop those. */
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, isCrd, typeOf } from '../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import { failure, listed, warning } from '../../checks.js';
import { objectsOf } from '../install/installation.js';
import { certManagerOf } from '../pinned.js';
import { attempt } from './attempt.js';
import type { Stage } from './pods.js';

const NAME = 'deleting';
/** The control plane removes these by itself. */
const PASSING = ['foregroundDeletion', 'orphan', 'customresourcecleanup.apiextensions.k8s.io'];
const OBJECTS_SEEN = 200;

/** Finds the objects that the run has to write, and would wait for because they are not yet gone. */
export async function checkDeletions({ kube, pinned, live }: Stage): Promise<Check[]> {
  const installations = [...certManagerOf(pinned), ...pinned.hops.flat()];
  const replaced = new Set(installations.flatMap((each) => each.replaced));
  const current = [...new Set(objectsOf(installations).map(keyOf))].flatMap((key) => live.get(key) ?? []);
  const findings = await concurrently(current, async (object): Promise<Check[]> => {
    const finalizers = finalizersOf(object);
    const name = nameOf(object);
    if (!object.metadata.deletionTimestamp) {
      const message = `${name} has to be deleted and created anew, which waits for ${listed(finalizers)}.`;
      const remedy = 'Make sure that no provider has to remove that finalizer.';
      return replaced.has(keyOf(object)) && finalizers.length > 0 ? [warning(NAME, message, remedy)] : [];
    }
    if (object.kind === 'Namespace')
      return [failure(NAME, `${name} is being deleted.`, 'Wait until it is gone, and run the command again.')];
    const holders = [...finalizers, ...(isCrd(object) ? await objectsHolding(kube, object) : [])];
    const remedy = 'Let the deletion finish while the controllers still run, and run the command again.';
    return holders.length > 0
      ? [failure(NAME, `${name} is being deleted, and waits for ${listed(holders)}.`, remedy)]
      : [];
  });
  return findings.flat();
}

function finalizersOf({ metadata }: KubeObject): string[] {
  return (metadata.finalizers ?? []).filter((each) => !PASSING.includes(each));
}

async function objectsHolding(kube: KubeClient, crd: Crd): Promise<string[]> {
  const { admitted: page } = await attempt(() => kube.page(typeOf(crd), { metadataOnly: true, limit: OBJECTS_SEEN }));
  if (!page) return ['its objects, which cannot be read'];
  return page.items
    .filter((object) => finalizersOf(object).length > 0)
    .map((object) => `${nameOf(object)} (finalizer ${finalizersOf(object).join(', ')})`);
}
