import type { StepResult } from '../../../api/activities.js';
import { say } from '../../../api/reasons.js';
import { satisfies } from '../../../kube/compare.js';
import { concurrently } from '../../../kube/concurrently.js';
import { awaitEstablished, type Crd } from '../../../kube/crds.js';
import { groupOf, type KubeObject, keyOf, nameOf, type ObjectRef, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { CERT_MANAGER } from '../../../releases/labels.js';
import type { StepContext } from '../../../run/operation.js';
import { DONE, waiting } from '../../../run/step-result.js';
import {
  belongsTo,
  crdsOf,
  type Installation,
  isDefinedBy,
  isInstaller,
  isWebhookConfiguration,
  replacedBy,
} from './installation.js';
import { LiveObjects } from './live.js';
import { isUnchanged, mustBeReplaced, nextObject } from './next-object.js';
import { indexOf, type ObjectIndex } from './object-index.js';

export const RUNS_PODS = ['Deployment', 'DaemonSet', 'StatefulSet', 'Job'];
const STAGES = ['namespaces', 'definitions', 'first controllers', 'other controllers', 'custom objects'] as const;

/** Writes what differs, a stage at a time and each stage at once. */
export async function converge(clients: Clients, installations: Installation[]): Promise<StepResult> {
  const live = new LiveObjects(clients.kube);
  const crds = crdsOf(installations);
  const work = installations.flatMap((installation, order) =>
    installation.objects.map((wanted) => {
      const controllers = order === 0 ? 'first controllers' : 'other controllers';
      const rest = isDefinedBy(wanted, crds) ? 'custom objects' : 'definitions';
      const stage = wanted.kind === 'Namespace' ? 'namespaces' : RUNS_PODS.includes(wanted.kind) ? controllers : rest;
      return { installation, wanted, stage };
    }),
  );
  // A provider's own kinds cannot be read until its webhooks are back.
  await live.listKinds(work.filter(({ stage }) => stage !== 'custom objects').map(({ wanted }) => wanted));

  for (const name of STAGES) {
    const stage = work.filter((each) => each.stage === name);
    const written = await concurrently(stage, ({ installation, wanted }) =>
      convergeObject(clients, installation, wanted, live.index.get(keyOf(wanted))),
    );
    const leaving = written.find(({ metadata }) => metadata.deletionTimestamp);
    if (leaving) {
      const { finalizers = 'none' } = leaving.metadata;
      const text = say`${{ object: nameOf(leaving) }} to finish being deleted (finalizers: ${{ finalizers }})`;
      return waiting('install/being-deleted', text);
    }
    // Waiting here saves going over every object again.
    const pending = await awaitEstablished(clients.kube, written);
    if (pending) return waiting('install/crd-not-established', say`${{ object: nameOf(pending) }} to be established`);
  }

  // Only now, so that a webhook that moved to another configuration is never missing.
  await concurrently(installations, (each) => prune(clients, each, each.dropped.filter(isWebhookConfiguration)));
  return DONE;
}

/** Creates the CRDs that the cluster lacks, which no running controller uses, so that the outage need not wait for them. */
export async function addNewCrds({ writer }: Clients, crds: Crd[], live: ObjectIndex): Promise<void> {
  const absent = crds.filter((crd) => !live.has(keyOf(crd)));
  await concurrently(absent, (crd) => writer.add(nextObject(crd, undefined)));
}

/** `seen` saves a read where the caller has just listed the object. */
export function convergeObject(
  { kube, writer }: Clients,
  installation: Installation,
  wanted: KubeObject,
  seen?: KubeObject,
): Promise<KubeObject> {
  const key = keyOf(wanted);
  return retryOnConflict(async (attempt) => {
    let live = (attempt === 1 && seen) || (await kube.get(refOf(wanted)));
    if (live && !live.metadata.deletionTimestamp && mustBeReplaced(wanted, live)) {
      await writer.delete(live);
      live = await kube.get(refOf(wanted));
    }
    if (!live) return writer.create(nextObject(wanted, undefined));
    if (live.metadata.deletionTimestamp) return live;
    const previous = installation.previous.find((object) => keyOf(object) === key);
    const next = nextObject(wanted, live, { previous, plain: installation.plain });
    const settled = installation.changed.includes(key) ? isUnchanged(next, live) : satisfies(live, next);
    if (settled) return live;
    // Controllers are down, and sending a CRD back costs the API server as much as storing it.
    const { metadata } = await writer.replace(next, { metadataOnly: true });
    return { ...next, metadata, status: live.status };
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

const HOLDS_DATA = ['CustomResourceDefinition', 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

export type Clients = Pick<StepContext<unknown>, 'kube' | 'writer'>;
type Owner = Pick<Installation, 'name' | 'namespace'>;

/** Whether an object of this kind may ever be deleted. `crds` are the providers': their objects are users'. */
export function isDisposable(object: KubeObject, crds: Crd[]): boolean {
  return (
    !HOLDS_DATA.includes(object.kind) &&
    !groupOf(object.apiVersion).endsWith('clients.x-k8s.io') &&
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
