import { listed } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { isRejection, KubeError, UnknownKindError } from '../../../kube/errors.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';

/** What the API server says to a dry run. With none of these, the request has passed admission. */
export interface DryRunResult<Answer = unknown> {
  admitted?: Answer;
  refusal?: string;
  /** Why that cannot be known yet. */
  deferred?: string;
  /** A webhook does not answer, which an earlier step may cure. It comes with `deferred`. */
  unanswered?: string;
}

export async function tryDryRun<Answer>(dryRun: () => Promise<Answer>): Promise<DryRunResult<Answer>> {
  try {
    return { admitted: await dryRun() };
  } catch (error) {
    if (error instanceof UnknownKindError) return { deferred: 'its kind is not installed yet' };
    if (!(error instanceof KubeError)) throw error;
    const { message, status } = error;
    if (/admission webhook .* denied/.test(message)) return { refusal: message };
    if (/failed calling webhook|conversion webhook/.test(message))
      return { deferred: 'it needs a webhook that is down', unanswered: message };
    // The check of permissions names it, where the run itself needs it.
    if (/cannot \w+ resource/.test(message)) return { deferred: "pawl's user may not" };
    if (status === 404 || /serviceaccount "[^"]+" not found|is being terminated/.test(message))
      return { deferred: 'something that it needs is created first' };
    // Storage, which comes after admission, has found the name taken.
    if (status === 409) return {};
    if (isRejection(error)) return { refusal: message };
    throw error;
  }
}

/** Tries an update of an object that may have changed since it was read. */
export function dryRunUpdate(kube: KubeClient, seen: KubeObject, edit: (live: KubeObject) => KubeObject) {
  return tryDryRun(() =>
    retryOnConflict(async (turn) => {
      const live = turn === 1 ? seen : await kube.get(refOf(seen));
      return live && kube.replace(edit(live), { dryRun: true, metadataOnly: true });
    }),
  );
}

/** One line for each reason. */
export function deferredChecks(name: string, tried: { what: string; deferred?: string | undefined }[]): Check[] {
  return [...new Set(tried.flatMap(({ deferred }) => deferred ?? []))].map((reason) => {
    const whats = tried.filter(({ deferred }) => deferred === reason).map(({ what }) => what);
    return { name, level: 'deferred', message: `Not tried yet, because ${reason}: ${listed([...new Set(whats)], 3)}.` };
  });
}
