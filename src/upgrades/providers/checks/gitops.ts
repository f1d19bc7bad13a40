import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { indexOf, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { grouped } from '../../../lib/grouped.js';
import { failure, orPass } from '../../../run/checks.js';
import { checkControllers, fieldsBetween, type Touched } from '../../../run/delivery/controllers.js';
import { checkUnseen, gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { type Installation, touchedKeysOf } from '../install/installation.js';
import { nextObject } from '../install/next-object.js';

export async function checkGitOps(kube: KubeClient, installations: Installation[], live: ObjectIndex) {
  const touched = installations.filter(({ operator }) => !operator).flatMap((each) => touchedIn(each, live));
  const remedy = `Write the new manifests to files (on the command line: --export DIR) and commit them, or suspend that tool for the run. With the Cluster API Operator's objects in Git, pawl can commit too: give this management cluster \`git: { url, branch, path }\` in the worker's configuration.`;
  return orPass('gitops', await checkOwners(kube, touched, remedy), 'No active GitOps tool owns what would change.');
}

function touchedIn(installation: Installation, index: ObjectIndex): Touched[] {
  const [objects, previous] = [indexOf(installation.objects), indexOf(installation.previous)];
  return touchedKeysOf(installation).flatMap((key) => {
    const [live, wanted] = [index.get(key), objects.get(key)];
    if (!live) return [];
    // Only an apply claims a field, and most objects have had none.
    if (!wanted || !live.metadata.managedFields?.some(({ operation }) => operation === 'Apply'))
      return { live, fields: [] };
    const next = nextObject(wanted, live, { previous: previous.get(key), plain: installation.plain });
    return { live, fields: fieldsBetween(live, next) };
  });
}

/** One finding for each active GitOps tool, and each other controller, that owns some of the objects. */
export async function checkOwners(kube: KubeClient, touched: Touched[], remedy: string): Promise<Check[]> {
  const all = await concurrently(touched, async (each) => {
    const found = await gitOpsOwnerOf(kube, each.live);
    return { ...each, found, owner: found && !found.suspended ? `${found.tool} (${found.owner})` : '' };
  });
  return [...grouped(all, ({ owner }) => owner)].flatMap(([owner, objects]) => {
    const found = objects[0]?.found;
    if (!owner || !found) return checkControllers(objects);
    const owned = [...new Set(objects.map(({ live }) => nameOf(live)))];
    const text = say`${{ owner }} owns ${{ objects: listed(owned, 3), count: owned.length }}, and would undo the change.`;
    return (
      checkUnseen(found) ?? failure('gitops/owned', text, found.toSuspend ? `${remedy} ${found.toSuspend}` : remedy)
    );
  });
}
