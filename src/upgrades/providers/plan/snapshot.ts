import { type Reason, reason, say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { isCrd, listedVersionsOf, storageVersionOf, storedVersionsOf } from '../../../kube/crds.js';
import { allIn, findIn, indexOf, type KubeObject, keyOf, type ObjectIndex, refOf } from '../../../kube/objects.js';
import { isDeployment, replicasOf } from '../../../kube/workloads.js';
import { scaledTo } from '../install/admission.js';
import { crdsOf, type Installation, objectsOf, touchedKeysOf, withoutSchema } from '../install/installation.js';
import { LiveObjects } from '../install/live.js';
import { desiredStateOf, mustBeReplaced } from '../install/next-object.js';
import { isDisposable } from '../install/prune.js';
import { type OperatorObject, whyNoDowngrade } from '../operator/objects.js';

/**
 * A provider as it is now, in the form of a release whose installation undoes all of `steps`.
 * `earlier` is the snapshot of a run that this one supersedes: that is the last state known to have worked.
 */
export function snapshotOf(
  version: string,
  steps: Installation[],
  live: ObjectIndex,
  earlier?: Installation,
): Installation {
  const last = steps.at(-1) as Installation;
  const written = indexOf([...(earlier?.previous ?? []), ...objectsOf(steps)]);
  const previous = [...written.values()];
  const found = allIn(live, [...previous, ...steps.flatMap(({ dropped }) => dropped)]);
  const objects = earlier?.objects ?? found.map((object) => withReplicas(object, written));
  const kept = indexOf(objects);
  const crds = previous.filter(isCrd);
  const replaced = objects.filter((object) =>
    mustBeReplaced(object, { type: 'Opaque', ...(written.get(keyOf(object)) ?? object) }),
  );
  return {
    ...last,
    version: earlier?.version ?? version,
    objects,
    previous: previous.map(withoutSchema),
    changed: [...new Set([...(earlier?.changed ?? []), ...steps.flatMap(touchedKeysOf)])],
    replaced: replaced.map(keyOf),
    dropped: previous.filter((object) => !kept.has(keyOf(object)) && isDisposable(object, crds)).map(refOf),
    plain: false,
  };
}

/** A rollback to zero replicas would leave the provider down. */
function withReplicas(live: KubeObject, written: ObjectIndex): KubeObject {
  const desired = desiredStateOf(live);
  if (!isDeployment(desired) || replicasOf(desired) > 0) return desired;
  return scaledTo(desired, findIn(written, desired)?.spec.replicas ?? 1);
}

/** The first write after which objects may be stored in a version that the snapshot's CRDs lack. */
export function pointOfNoReturn(snapshot: Installation[], hops: Installation[][]): string | undefined {
  const old = indexOf(objectsOf(snapshot));
  for (const { name, version, objects } of hops.flat()) {
    const first = objects
      .filter(isCrd)
      .find((crd) => !listedVersionsOf(findIn(old, crd) ?? crd).includes(storageVersionOf(crd)));
    if (first) {
      return `the installation of ${name} ${version}, whose CRD ${first.metadata.name} stores ${storageVersionOf(first)}, which the installed release cannot read`;
    }
  }
  return undefined;
}

/** Why the snapshot cannot be restored over the live objects; undefined where it can. */
export function obstacleToRestoring(snapshot: Installation[], live: ObjectIndex): Reason | undefined {
  for (const { name, version, objects, previous } of snapshot) {
    if (previous.some(isDeployment) && !objects.some(isDeployment)) {
      const text = say`${{ provider: name }} had no controller when the run began, so there is no working state to go back to.`;
      return reason('rollback/no-working-state', text);
    }
    for (const old of objects.filter(isCrd)) {
      const unreadable = storedVersionsOf(findIn(live, old) ?? old).find(
        (each) => !listedVersionsOf(old).includes(each),
      );
      if (unreadable) {
        const text = say`It is past the point of no return: objects of ${{ crd: old.metadata.name }} may be stored as ${{ stored: unreadable }}, which ${{ provider: name }} ${{ version }} cannot read.`;
        return reason('rollback/past-point-of-no-return', text);
      }
    }
  }
  return undefined;
}

/** As `obstacleToRestoring`, from the cluster as it is now, and with what the Operator would refuse. */
export async function obstacleToRollback(kube: KubeClient, snapshot: Installation[]): Promise<Reason | undefined> {
  const refusals = await concurrently(snapshot, async ({ operator, version }) => {
    const live = operator && (await kube.get<OperatorObject>(operator));
    return live && whyNoDowngrade(live, version);
  });
  return obstacleToRestoring(snapshot, await LiveObjects.of(kube, crdsOf(snapshot))) ?? refusals.find(Boolean);
}
