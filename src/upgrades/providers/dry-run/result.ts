import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, typeOf } from '../../../kube/crds.js';
import { isRejection, KubeError, serverSays, UnknownKindError } from '../../../kube/errors.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { finding } from '../../../run/checks.js';

/** Why a dry run shows nothing yet. Each key is the detail of a check's code. */
const DEFERRALS = {
  'unknown-kind': 'its kind is not installed yet',
  'webhook-down': 'it needs a webhook that is down',
  'needs-migration': 'it needs a migration',
  'needs-other-object': 'something that it needs is created first',
  'not-created': 'it does not exist yet',
  'deleted-first': 'it is deleted first',
  'later-hop': 'it follows an earlier hop',
  forbidden: "pawl's user lacks the permission",
};

/** What the API server says to a dry run. With no refusal and no deferral, the request has passed admission. */
export interface DryRunResult<Answer = unknown> {
  admitted?: Answer;
  refusal?: string;
  deferred?: keyof typeof DEFERRALS;
  /** The API server's message, where a webhook is down or a permission is missing. */
  detail?: string;
}

export const DRY_RUN = { dryRun: true };

export async function tryDryRun<Answer>(send: () => Promise<Answer>): Promise<DryRunResult<Answer>> {
  try {
    return { admitted: await send() };
  } catch (error) {
    if (error instanceof UnknownKindError) return { deferred: 'unknown-kind' };
    if (!(error instanceof KubeError)) throw error;
    const { message, status } = error;
    if (serverSays(error, 'webhookDenied')) return { refusal: message };
    if (serverSays(error, 'webhookDown', 'conversionDown')) return { deferred: 'webhook-down', detail: message };
    // The check of permissions names it, where the run itself needs it.
    if (serverSays(error, 'lacksPermission')) return { deferred: 'forbidden', detail: message };
    if (status === 404 || serverSays(error, 'noServiceAccount', 'namespaceTerminating'))
      return { deferred: 'needs-other-object' };
    // Storage, which comes after admission, has found the name taken.
    if (status === 409) return {};
    if (isRejection(error)) return { refusal: message };
    throw error;
  }
}

/** Sends the update again if the object has changed since it was read, as when a controller writes its status. */
export function dryRunUpdate(kube: KubeClient, seen: KubeObject, next: KubeObject, metadataOnly = true) {
  return retryOnConflict(async (attempt) => {
    const { resourceVersion } = ((attempt > 1 && (await kube.get(refOf(seen)))) || seen).metadata;
    return kube.replace({ ...next, metadata: { ...next.metadata, resourceVersion } }, { ...DRY_RUN, metadataOnly });
  });
}

/** One line for each reason. */
export function deferredChecks(name: string, tried: (DryRunResult & { what: string })[]): Check[] {
  return Object.entries(DEFERRALS).flatMap(([detail, why]) => {
    const all = [...new Set(tried.filter(({ deferred }) => deferred === detail).map(({ what }) => what))];
    const text = say`Not tried yet, because ${why}: ${{ requests: listed(all, 3), count: all.length }}.`;
    return all.length > 0 ? finding('deferred', `${name}/${detail}`, text) : [];
  });
}

export function someObjectsOf(kube: KubeClient, crd: Crd) {
  return tryDryRun(() => kube.page(typeOf(crd), { metadataOnly: true, limit: 200 }));
}
