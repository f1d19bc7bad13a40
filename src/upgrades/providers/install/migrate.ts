import type { StepResult } from '../../../api/activities.js';
import { permanent } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { WriteOptions } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, getCrd, storageVersionOf, typeOf } from '../../../kube/crds.js';
import { hasStatus } from '../../../kube/errors.js';
import { findIn, type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { isPast } from '../../../kube/watch/look.js';
import { retryOnConflict } from '../../../kube/writer.js';
import type { StepContext } from '../../../run/operation.js';
import { DONE, waiting } from '../../../run/step-result.js';
import { LiveObjects } from './live.js';
import { cleanedManagedFields, dropsStorageVersion, migrationNeeds } from './migration-needs.js';
import { nextObject } from './next-object.js';

const PAGE_SIZE = 200;
const CONCURRENCY = 16;
const OWN_MIGRATOR = 'crd-migration.cluster.x-k8s.io/observed-generation';
const OWN_MIGRATOR_WAIT_MS = 30_000;

/** How far a migration has got. It is saved after each page, so a retry repeats at most one. */
interface Cursor {
  /** CRDs that are finished. */
  finished: string[];
  objects: number;
  /** Within the current CRD. */
  within?: { crd: string; storage: string; continue?: string; remaining?: number };
  patientUntil?: number;
}

type Context = StepContext<unknown>;
type Migration = { crd: Crd; wanted: Crd; rewrite: boolean };

/** Adds new CRDs, and makes the live objects fit the others, a page at a time. It needs the old release's webhooks. */
export async function migrate(context: Context, wantedCrds: Crd[]): Promise<StepResult> {
  const cursor: Cursor = context.cursor ? JSON.parse(context.cursor) : { finished: [], objects: 0 };
  const unfinished = wantedCrds.filter((crd) => !cursor.finished.includes(crd.metadata.name));
  const live = await LiveObjects.of(context.kube, unfinished);
  // No running controller uses a new CRD, so the outage need not wait for it.
  const absent = unfinished.filter((crd) => !findIn(live, crd));
  await concurrently(absent, (crd) => context.writer.add(nextObject(crd, undefined)));
  for (const wanted of unfinished) {
    const { name } = wanted.metadata;
    let current = findIn(live, wanted);
    while (current) {
      const needs = needsOf(context, current, wanted);
      if (!needs) break;
      if (needs.rewrite && isOwnMigratorRunning(current, cursor)) {
        context.save(JSON.stringify(cursor));
        return waiting('migration/by-provider', say`the provider's own migration of ${{ crd: name }}`);
      }
      const more = await migratePage(context, { crd: current, wanted, ...needs }, cursor);
      if (!more) cursor.finished.push(name);
      context.save(JSON.stringify(cursor));
      if (context.outOfTime()) {
        const total = cursor.objects + (cursor.within?.remaining ?? 0);
        const progress = { done: cursor.objects, total, unit: 'objects migrated' };
        return waiting('migration/running', say`the migration of ${{ crd: name }}`, { progress });
      }
      if (!more) break;
      current = await getCrd(context.kube, name);
    }
  }
  return DONE;
}

function needsOf({ run }: Context, live: Crd, wanted: Crd) {
  if (!dropsStorageVersion(live, wanted)) return migrationNeeds(live, wanted);
  const object = nameOf(live);
  const text = say`${{ object }} now stores ${{ version: storageVersionOf(live) }}, which the new release lacks.`;
  const remedy = advice`The CRD changed after the plan was made. Run the command again with ${option('supersede', run)}.`;
  throw permanent('migration/storage-version-changed', text, { object, remedy });
}

/** It gets a head start, but not for ever: it skips kinds whose feature gate is off. */
function isOwnMigratorRunning({ metadata }: Crd, cursor: Cursor): boolean {
  const observed = metadata.annotations?.[OWN_MIGRATOR];
  if (observed === undefined || observed === String(metadata.generation)) return false;
  cursor.patientUntil ??= Date.now() + OWN_MIGRATOR_WAIT_MS;
  return !isPast(cursor.patientUntil);
}

/** Says whether pages remain. */
async function migratePage(context: Context, migration: Migration, cursor: Cursor): Promise<boolean> {
  const { crd, rewrite } = migration;
  const start = { crd: crd.metadata.name, storage: storageVersionOf(crd) };
  const goesOn = cursor.within?.crd === start.crd && cursor.within.storage === start.storage;
  const token = goesOn ? cursor.within?.continue : undefined;
  const page = await context.kube
    .page(typeOf(crd), { metadataOnly: true, mustExist: true, limit: PAGE_SIZE, continue: token })
    .catch((error: unknown) => (hasStatus(error, 410) ? undefined : Promise.reject(error)));
  // An expired token: etcd has been compacted since, so this CRD starts over.
  cursor.within = { ...start, continue: page?.continue, remaining: page?.remaining };
  if (!page) return true;
  await concurrently(page.items, (object) => migrateObject(context, migration, object), CONCURRENCY);
  cursor.objects += page.items.length;
  if (page.continue) return true;
  return rewrite && !(await trimStoredVersions(context, start.crd, start.storage));
}

function migrateObject({ kube, writer }: Context, { crd, wanted, rewrite }: Migration, seen: KubeObject) {
  return retryOnConflict(async (attempt) => {
    const object = attempt === 1 ? seen : await kube.get(refOf(seen));
    if (!object) return;
    const managedFields = cleanedManagedFields(object, wanted);
    try {
      if (managedFields) await writer.patch(object, { metadata: { managedFields } });
      else if (rewrite) await writer.patch(object, {}, rewriteOptionsOf(crd));
    } catch (error) {
      // A conflict means that someone else has just stored it, which is all that a rewrite needs.
      if (!hasStatus(error, 404) && !(hasStatus(error, 409) && !managedFields)) throw error;
    }
  });
}

/** An empty patch stores an object anew. Sent to its status, it passes by webhooks that guard the spec. */
export function rewriteOptionsOf({ spec }: Crd): WriteOptions {
  return spec.versions.some(({ storage, subresources }) => storage && subresources?.status)
    ? { subresource: 'status' }
    : {};
}

/** Says whether the storage version is still the one to which the objects were rewritten. */
function trimStoredVersions({ kube, writer }: Context, name: string, storage: string): Promise<boolean> {
  return retryOnConflict(async () => {
    const crd = await getCrd(kube, name);
    if (!crd) return true;
    if (storageVersionOf(crd) !== storage) return false;
    if (String(crd.status?.storedVersions) !== storage) {
      await writer.patch(crd, { status: { storedVersions: [storage] } }, { subresource: 'status' });
    }
    return true;
  });
}
