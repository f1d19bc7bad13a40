import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../../api/errors.js';
import type { KubeClient } from '../../../../kube/client.js';
import { satisfies } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { hasStatus, isRejection, KubeError, UnknownKindError } from '../../../../kube/errors.js';
import { type KubeObject, keyOf, nameOf, refOf } from '../../../../kube/objects.js';
import type { PlanContext } from '../../../../run/operation.js';
import type { ObjectChange } from '../../input.js';
import { type Installation, indexOf, type ObjectIndex } from '../installation.js';
import { desiredStateOf, isUnchanged, mustBeReplaced, nextObject } from '../next-object.js';
import { describeFields } from './describe.js';

/** What would happen to one wanted object. */
export interface Assessment {
  key: string;
  change?: ObjectChange;
  /** The API server's reason for refusing the dry run. */
  rejected?: string;
  /** Why there could be no dry run. */
  deferred?: string;
}

type Release = Pick<Installation, 'objects' | 'previous' | 'plain'>;

/** Answers to a dry run that an earlier step of the run will change. */
const NEEDS_EARLIER_STEP = /failed calling webhook|conversion webhook|status\.storedVersions|is being terminated/;

/** Asks the API server what each write would do. Only it knows its defaults, and so whether anything differs. */
export function assess(context: PlanContext, release: Release, live: ObjectIndex): Promise<Assessment[]> {
  const previous = indexOf(release.previous);
  return concurrently(
    release.objects,
    async (wanted) => {
      const key = keyOf(wanted);
      const current = live.get(key);
      if (current && mustBeReplaced(wanted, current)) {
        return { key, change: changeOf('replace', current, wanted), deferred: 'it is deleted first' };
      }
      const next = nextObject(wanted, current, { previous: previous.get(key), plain: release.plain });
      if (current?.metadata.deletionTimestamp)
        return { key, change: changeOf('replace', current, wanted), deferred: 'it is being deleted' };
      if (current && isUnchanged(next, current)) return { key };
      return dryRun(context.kube, wanted, next, current);
    },
    8,
  );
}

/** For a later hop, whose starting point does not exist yet. */
export function assessAgainst(before: KubeObject[], objects: KubeObject[]): Assessment[] {
  const old = indexOf(before);
  return objects.map((wanted) => {
    const key = keyOf(wanted);
    const current = old.get(key);
    if (isDeepStrictEqual(current, wanted)) return { key };
    const action = !current ? 'create' : mustBeReplaced(wanted, { type: 'Opaque', ...current }) ? 'replace' : 'update';
    return { key, change: changeOf(action, current, wanted), deferred: 'it follows an earlier hop' };
  });
}

async function dryRun(
  kube: KubeClient,
  wanted: KubeObject,
  next: KubeObject,
  live: KubeObject | undefined,
): Promise<Assessment> {
  const key = keyOf(wanted);
  const action = live ? 'update' : 'create';
  try {
    if (!live) {
      await kube.create(next, { dryRun: true });
      return { key, change: changeOf(action, live, wanted) };
    }
    const result = await kube.replace(next, { dryRun: true });
    return isDeepStrictEqual(desiredStateOf(result), desiredStateOf(live))
      ? { key }
      : { key, change: changeOf(action, live, result) };
  } catch (error) {
    if (live && hasStatus(error, 409)) {
      // A controller wrote its status since the object was read.
      const fresh = await kube.get(refOf(live));
      const { resourceVersion } = fresh?.metadata ?? {};
      if (fresh && resourceVersion !== next.metadata.resourceVersion) {
        return dryRun(kube, wanted, { ...next, metadata: { ...next.metadata, resourceVersion } }, live);
      }
    }
    const change = live && satisfies(live, next) ? undefined : changeOf(action, live, next);
    if (error instanceof UnknownKindError) return { key, change, deferred: 'its kind is not installed yet' };
    if (!live && hasStatus(error, 404)) return { key, change, deferred: 'something that it needs is created first' };
    if (error instanceof KubeError && NEEDS_EARLIER_STEP.test(error.message)) {
      return { key, change, deferred: 'it needs a migration, or a webhook that is down' };
    }
    if (isRejection(error)) return { key, change, rejected: messageOf(error) };
    throw error;
  }
}

function changeOf(action: ObjectChange['action'], before: KubeObject | undefined, after: KubeObject): ObjectChange {
  const object = nameOf(after);
  return before
    ? { object, action, fields: describeFields(desiredStateOf(before), desiredStateOf(after)) }
    : { object, action };
}
