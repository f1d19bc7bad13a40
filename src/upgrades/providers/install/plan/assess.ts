import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../../../kube/client.js';
import { satisfies } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import { DRY_RUN, type DryRunResult, dryRunUpdate, tryDryRun } from '../../dry-run/result.js';
import type { ObjectChange } from '../../input.js';
import type { Installation } from '../installation.js';
import { desiredStateOf, isUnchanged, mustBeReplaced, nextObject } from '../next-object.js';
import { indexOf, type ObjectIndex } from '../object-index.js';
import { describeFields } from './describe.js';

/** What would happen to one wanted object. */
export interface Assessment extends Pick<DryRunResult, 'refusal' | 'deferred'> {
  key: string;
  change?: ObjectChange;
}

/** Asks the API server what each write would do. Only it knows its defaults, and so whether anything differs. */
export function assess(
  kube: KubeClient,
  installation: Pick<Installation, 'objects' | 'previous' | 'plain'>,
  live: ObjectIndex,
) {
  const previous = indexOf(installation.previous);
  const assessOne = async (wanted: KubeObject): Promise<Assessment> => {
    const key = keyOf(wanted);
    const current = live.get(key);
    if (current && (current.metadata.deletionTimestamp || mustBeReplaced(wanted, current)))
      return { key, change: changeOf('replace', current, wanted), deferred: 'deleted-first' };
    const next = nextObject(wanted, current, { previous: previous.get(key), plain: installation.plain });
    return { key, ...(current && isUnchanged(next, current) ? {} : await tryWrite(kube, next, current)) };
  };
  return concurrently(installation.objects, assessOne, 8);
}

/** For a later hop, whose starting point does not exist yet. */
export function assessAgainst(before: KubeObject[], objects: KubeObject[]): Assessment[] {
  const old = indexOf(before);
  return objects.map((wanted) => {
    const key = keyOf(wanted);
    const current = old.get(key);
    if (isDeepStrictEqual(current, wanted)) return { key };
    const action = !current ? 'create' : mustBeReplaced(wanted, { type: 'Opaque', ...current }) ? 'replace' : 'update';
    return { key, change: changeOf(action, current, wanted), deferred: 'later-hop' };
  });
}

async function tryWrite(kube: KubeClient, next: KubeObject, live?: KubeObject): Promise<Omit<Assessment, 'key'>> {
  const { admitted, refusal, deferred, detail } = await tryDryRun(() =>
    live ? dryRunUpdate(kube, live, next, false) : kube.create(next, DRY_RUN),
  );
  const isSame =
    live && (admitted ? isDeepStrictEqual(desiredStateOf(admitted), desiredStateOf(live)) : satisfies(live, next));
  const change = isSame ? undefined : changeOf(live ? 'update' : 'create', live, admitted ?? next);
  if (refusal?.includes('status.storedVersions')) return { change, deferred: 'needs-migration' };
  return deferred === 'forbidden' ? { change, refusal: detail } : { change, refusal, deferred };
}

function changeOf(action: ObjectChange['action'], before: KubeObject | undefined, after: KubeObject): ObjectChange {
  const object = nameOf(after);
  return before
    ? { object, action, fields: describeFields(desiredStateOf(before), desiredStateOf(after)) }
    : { object, action };
}
