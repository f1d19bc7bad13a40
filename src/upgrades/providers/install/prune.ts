import { concurrently } from '../../../kube/concurrently.js';
import type { Crd } from '../../../kube/crds.js';
import { groupOf, indexOf, type KubeObject, keyOf, type ObjectRef, refOf } from '../../../kube/objects.js';
import { CERT_MANAGER } from '../../../releases/labels.js';
import type { StepContext } from '../../../run/operation.js';
import {
  belongsTo,
  type Installation,
  isDefinedBy,
  isInstaller,
  isWebhookConfiguration,
  replacedBy,
} from './installation.js';
import { mustBeReplaced } from './next-object.js';

const HOLDS_DATA = ['CustomResourceDefinition', 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

export type Clients = Pick<StepContext<unknown>, 'kube' | 'writer'>;

type Owner = Pick<Installation, 'name' | 'namespace'>;

/** Whether an object of this kind may ever be deleted. `crds` are the providers': their objects are users'. */
export function isDisposable(object: KubeObject, crds: Crd[]): boolean {
  return (
    !HOLDS_DATA.includes(object.kind) &&
    !groupOf(object.apiVersion).endsWith('cluster.x-k8s.io') &&
    !isDefinedBy(object, crds)
  );
}

/** Labels alone prove nothing: controllers copy them, and users do. */
function wasInstalledFor(live: KubeObject, { name, namespace }: Owner): boolean {
  const { metadata } = live;
  return (
    belongsTo(live, name) &&
    (name === CERT_MANAGER || (metadata.namespace ?? namespace) === namespace) &&
    !metadata.ownerReferences?.some((owner) => owner.controller) &&
    Boolean(metadata.managedFields?.some(({ manager = '' }) => isInstaller(manager)))
  );
}

export function droppedBy(owner: Owner, wanted: KubeObject[], installed: KubeObject[], crds: Crd[]): ObjectRef[] {
  const kept = indexOf(wanted);
  const dropped = installed.filter((object) => !kept.has(keyOf(object)) && isDisposable(object, crds));
  return dropped
    .filter((object) => object.metadata.uid === undefined || wasInstalledFor(object, owner))
    .map(refOf)
    .sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
}

/** Deletes, without waiting, those of the objects that are there and still the installer's. */
export async function prune({ kube, writer }: Clients, owner: Owner, refs: ObjectRef[]): Promise<void> {
  await concurrently(refs, async (ref) => {
    const live = await kube.get(ref);
    if (live && !live.metadata.deletionTimestamp && wasInstalledFor(live, owner)) await writer.delete(live);
  });
}

/** Deletes what the releases drop or cannot update in place; webhook configurations wait for their successors. */
export async function deleteObsolete(clients: Clients, installations: Installation[]): Promise<void> {
  const { kube, writer } = clients;
  await concurrently(installations, async (installation) => {
    const dropped = installation.dropped.filter((ref) => !isWebhookConfiguration(ref));
    await prune(clients, installation, dropped);
    await concurrently(replacedBy(installation), async (wanted) => {
      const live = await kube.get(refOf(wanted));
      if (live && !live.metadata.deletionTimestamp && mustBeReplaced(wanted, live)) await writer.delete(live);
    });
  });
}
