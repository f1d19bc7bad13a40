import type { KubeClient } from '../src/kube/client.js';
import { hasStatus, isRejection } from '../src/kube/errors.js';
import { conditionOf, dig, type KubeObject, nameOf, refOf } from '../src/kube/objects.js';
import { CRD, DEPLOYMENT } from '../src/kube/types.js';
import { wantsCa } from './stand-ins/cainjector.js';
import { CERTIFICATE } from './stand-ins/cert-manager.js';
import type { World } from './stand-ins/world.js';
import { waitFor } from './wait.js';

export interface LoadOptions {
  /** Default: `clusterctl`. */
  fieldManager?: string;
  /** False returns once the objects exist, for a state that is not meant to become healthy. */
  wait?: boolean;
}

/** Creates an object, trying again while its CRD or a webhook is still coming up. */
export async function createWhenAdmitted(kube: KubeClient, object: KubeObject, fieldManager: string) {
  let failure: unknown;
  return waitFor(
    () => `${nameOf(object)} to be admitted: ${failure}`,
    () =>
      kube.create(object, { fieldManager }).catch((error) => {
        if (isRejection(error) || hasStatus(error, 409) || /namespaces "[^"]+" not found/.test(error)) throw error;
        failure = error;
        return undefined;
      }),
  );
}

/** Waits until the Deployments among `objects` have rolled out, their Certificates are issued and their CAs injected. */
export async function waitUntilWorking(
  world: World,
  hasCa: (object: KubeObject) => Promise<boolean>,
  objects: KubeObject[],
): Promise<void> {
  for (const object of objects.filter((each) => each.kind in READY)) {
    await waitFor(
      () => [`${nameOf(object)} to be ready`, ...world.errors()].join('; '),
      async () => {
        const live = await world.kube.get(refOf(object));
        return live && READY[object.kind]?.(live);
      },
    );
  }
  for (const object of objects.filter(wantsCa)) {
    await waitFor(
      () => [`a CA to be injected into ${nameOf(object)}`, ...world.errors()].join('; '),
      () => hasCa(object),
    );
  }
}

const READY: Record<string, (live: KubeObject) => boolean> = {
  [CRD.kind]: (live) => conditionOf(live, 'Established')?.status === 'True',
  [CERTIFICATE.kind]: (live) => conditionOf(live, 'Ready')?.status === 'True',
  [DEPLOYMENT.kind]: (live) =>
    dig(live, 'status', 'observedGeneration') === live.metadata.generation &&
    ['replicas', 'updatedReplicas', 'availableReplicas'].every(
      (count) => (dig(live, 'status', count) ?? 0) === dig(live, 'spec', 'replicas'),
    ),
};
