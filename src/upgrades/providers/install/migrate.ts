import type { StepResult } from '../../../api/activities.js';
import { PermanentError } from '../../../api/errors.js';
import type { WriteOptions } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, getCrd, storageVersionOf, typeOf } from '../../../kube/crds.js';
import { hasStatus } from '../../../kube/errors.js';
import { type KubeObject, keyOf, nameOf, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import type { StepContext } from '../../../run/operation.js';
import { addNewCrds } from './converge.js';
import { LiveObjects } from './live.js';
import { cleanedManagedFields, dropsStorageVersion, type MigrationNeeds, migrationNeeds } from './migration-needs.js';

const PAGE_SIZE = 200;
const CONCURRENCY = 16;
const OWN_MIGRATOR = 'crd-migration.cluster.x-k8s.io/observed-generation';
const OWN_MIGRATOR_WAIT_MS = 30_000;

/** Where a migration stands. It is saved after each page, so a retry repeats at most one. */
interface Cursor {
  /** CRDs that are finished. */
  finished: string[];
  objects: number;
  /** Within the current CRD. */
  within?: { crd: string; storage: string; continue?: string; remaining?: number };
  patientUntil?: number;
}

type Context = StepContext<unknown>;

/** Adds new CRDs, and makes the live objects fit the others, a page at a time. It needs the old release's webhooks. */
export async function migrate(context: Context, wantedCrds: Crd[]): Promise<StepResult> {
  const cursor: Cursor = context.cursor ? JSON.parse(context.cursor) : { finished: [], objects: 0 };
  const unfinished = wantedCrds.filter((crd) => !cursor.finished.includes(crd.metadata.name));
  const live = await LiveObjects.of(context.kube, unfinished);
  await addNewCrds(context, unfinished, live);
  for (const wanted of unfinished) {
    const { name } = wanted.metadata;
    let current = live.get(keyOf(wanted)) as Crd | undefined;
    for (let needs = needsOf(current, wanted); current && needs; needs = needsOf(current, wanted)) {
      if (needs.rewrite && isOwnMigratorRunning(current, cursor)) {
        context.save(JSON.stringify(cursor));
        return { state: 'waiting', on: `the provider's own migration of ${name}` };
      }
      const more = await migratePage(context, current, wanted, needs, cursor);
      if (!more) cursor.finished.push(name);
      context.save(JSON.stringify(cursor));
      if (context.outOfTime()) {
        const progress = {
          done: cursor.objects,
          total: cursor.objects + (cursor.within?.remaining ?? 0),
          unit: 'objects migrated',
        };
        return { state: 'waiting', on: `the migration of ${name}`, progress };
      }
      if (!more) break;
      current = await getCrd(context.kube, name);
    }
  }
  return { state: 'done' };
}

function needsOf(live: Crd | undefined, wanted: Crd): MigrationNeeds | undefined {
  if (live && dropsStorageVersion(live, wanted)) {
    throw new PermanentError(`${nameOf(live)} now stores ${storageVersionOf(live)}, which the new release lacks.`, {
      object: nameOf(live),
      remedy: 'The CRD has changed since the plan was made; supersede the run with a new plan.',
    });
  }
  return live && migrationNeeds(live, wanted);
}

/** It gets a head start, but not for ever: it skips kinds whose feature gate is off. */
function isOwnMigratorRunning({ metadata }: Crd, cursor: Cursor): boolean {
  const observed = metadata.annotations?.[OWN_MIGRATOR];
  if (observed === undefined || observed === String(metadata.generation)) return false;
  cursor.patientUntil ??= Date.now() + OWN_MIGRATOR_WAIT_MS;
  return Date.now() < cursor.patientUntil;
}

/** Says whether pages remain. */
async function migratePage(
  context: Context,
  crd: Crd,
  wanted: Crd,
  needs: MigrationNeeds,
  cursor: Cursor,
): Promise<boolean> {
  const start = { crd: crd.metadata.name, storage: storageVersionOf(crd) };
  const goesOn = cursor.within?.crd === start.crd && cursor.within.storage === start.storage;
  const token = goesOn ? cursor.within?.continue : undefined;
  const page = await context.kube
    .page(typeOf(crd), { metadataOnly: true, mustExist: true, limit: PAGE_SIZE, continue: token })
    .catch((error: unknown) => {
      if (hasStatus(error, 410)) return undefined;
      throw error;
    });
  // An expired token: etcd has been compacted since, so this CRD starts over.
  cursor.within = { ...start, continue: page?.continue, remaining: page?.remaining };
  if (!page) return true;
  await concurrently(page.items, (object) => migrateObject(context, crd, wanted, needs, object), CONCURRENCY);
  cursor.objects += page.items.length;
  if (page.continue) return true;
  return needs.rewrite ? !(await trimStoredVersions(context, start.crd, start.storage)) : false;
}

function migrateObject(
  { kube, writer }: Context,
  crd: Crd,
  wanted: Crd,
  needs: MigrationNeeds,
  seen: KubeObject,
): Promise<void> {
  return retryOnConflict(async (attempt) => {
    const object = attempt === 1 ? seen : await kube.get(refOf(seen));
    if (!object) return;
    const managedFields = cleanedManagedFields(object, wanted);
    try {
      if (managedFields) await writer.patch(object, { metadata: { managedFields } });
      else if (needs.rewrite) await writer.patch(object, {}, rewriteOptionsOf(crd));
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
