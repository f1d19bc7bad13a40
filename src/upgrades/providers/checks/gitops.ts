import { listed, say } from '../../../api/reasons.js';
import type { Remedy } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { failure, orPass } from '../../../run/checks.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { type Installation, touchedKeysOf } from '../install/installation.js';

export async function checkGitOps(kube: KubeClient, installations: Installation[], live: ObjectIndex) {
  const keys = new Set(installations.filter(({ operator }) => !operator).flatMap(touchedKeysOf));
  const touched = [...keys].flatMap((key) => live.get(key) ?? []);
  const remedy = `Write the new manifests with --export DIR and commit them, or suspend that tool for the run. With the Cluster API Operator's objects in Git, pawl can commit too: give this management cluster \`git: { url, branch, path }\` in the worker's configuration.`;
  return orPass('gitops', await checkOwners(kube, touched, remedy), 'No active GitOps tool owns what would change.');
}

/** Fails once for each active GitOps tool that owns some of the objects. */
export async function checkOwners(kube: KubeClient, objects: KubeObject[], remedy: Remedy): Promise<Check[]> {
  const owners = await concurrently(objects, async (object) => {
    const owner = await gitOpsOwnerOf(kube, object);
    return owner && !owner.suspended ? `${owner.tool} (${owner.owner})` : '';
  });
  return [...new Set(owners.filter(Boolean))].map((owner) => {
    const owned = objects.filter((_, index) => owners[index] === owner).map(nameOf);
    const text = say`${{ owner }} owns ${{ objects: listed(owned, 3), count: owned.length }}, and would undo the change.`;
    return failure('gitops/owned', text, remedy);
  });
}
