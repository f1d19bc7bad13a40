import type { StepResult } from '../../../api/activities.js';
import { say } from '../../../api/reasons.js';
import { satisfies } from '../../../kube/compare.js';
import { concurrently } from '../../../kube/concurrently.js';
import { awaitEstablished } from '../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { DONE, waiting } from '../../../run/step-result.js';
import { crdsOf, type Installation, isDefinedBy, isWebhookConfiguration } from './installation.js';
import { LiveObjects, noteWritten } from './live.js';
import { isUnchanged, mustBeReplaced, nextObject } from './next-object.js';
import { type Clients, prune } from './prune.js';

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
    const written = await concurrently(stage, async ({ installation, wanted }) => {
      const object = await convergeObject(clients, installation, wanted, live.index.get(keyOf(wanted)));
      noteWritten(wanted, object);
      return object;
    });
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
