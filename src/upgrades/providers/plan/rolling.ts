import { type Crd, servedVersionsOf, storageVersionOf } from '../../../kube/crds.js';
import { dig, keyOf, nameOf } from '../../../kube/objects.js';
import { isDeployment } from '../../../kube/workloads.js';
import { crdsOf, type Installation, indexOf, type ObjectIndex } from '../install/installation.js';

/** Why old and new pods could not serve side by side; undefined where they can. */
export function obstacleToRolling(hops: Installation[][], live: ObjectIndex): string | undefined {
  const before = indexOf(live.values());
  for (const installation of hops.flat()) {
    for (const crd of crdsOf([installation])) {
      const old = (before.get(keyOf(crd)) as Crd | undefined) ?? crd;
      const shape = (each: Crd) =>
        `serves ${servedVersionsOf(each).sort().join(', ')} and stores ${storageVersionOf(each)}`;
      if (shape(old) !== shape(crd))
        return `${crd.metadata.name} ${shape(old)}; in ${installation.version} it ${shape(crd)}.`;
      before.set(keyOf(crd), crd);
    }
    for (const object of installation.objects) {
      const serves = isDeployment(object) || object.kind === 'Service';
      if (serves && installation.replaced.includes(keyOf(object)))
        return `${nameOf(object)} cannot be updated in place.`;
      if (isDeployment(object) && dig(object, 'spec', 'strategy', 'type') === 'Recreate') {
        return `${nameOf(object)} stops its old pods before it starts new ones.`;
      }
    }
  }
  return undefined;
}
