/** A sheet is the ConfigMap of one scope: its lock, and its runs that have ended. The whole cluster's is the root. */
import { z } from 'zod';
import { permanent } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { FinishedRun } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, KubeError } from '../../kube/errors.js';
import { type Metadata, nameOf } from '../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import { assertKnownFormat, HOME, MANAGED_BY_PAWL, parseStored } from '../home.js';
import { migratedLock } from '../migration.js';
import type { Lock, LockTable } from './lock.js';
import { WHOLE_CLUSTER } from './scopes.js';

export interface Sheet extends LockTable {
  scope: string;
  /** As it was read. Absent where there is no such object. */
  object?: ConfigMap;
  /** In the root: a run that wants the cluster to itself is looking at the other sheets. It keeps nobody out. */
  wanted?: boolean;
  /** In the root: the workload cluster that was last given the cluster to itself. It counts while its lock has the token. */
  alone?: { scope: string; token: string };
  /** The UID of the root of format 1 whose entries for this scope it has taken in. */
  copiedFrom?: string;
}

export const FORMAT = '2';
/** Releases 0.1.0 and 0.2.0 kept every scope in the root. They refuse any other format. */
export const FIRST_FORMAT = '1';
/** On a workload cluster's sheet with no lock: seconds since 1970, which a label selector can compare. */
export const IDLE_SINCE = 'pawl.dev/idle-since';

const ROOT = 'pawl-claims';
const LOCK_PREFIX = 'claim.';

const anObject = z.looseObject({});
/** Only what no run can do without; a later release may have added to it. */
const lockSchema = z.looseObject({
  run: z.string(),
  scope: z.string(),
  epoch: z.number(),
  attempt: z.array(z.number()),
  input: anObject,
  position: anObject,
  view: anObject,
});
const finishedSchema = z.array(z.looseObject({ run: z.string(), type: z.string(), scope: z.string() }));
const aloneSchema = z.object({ scope: z.string(), token: z.string() });

function sheetRef(scope: string) {
  return { ...CONFIG_MAP, namespace: HOME, name: scope === WHOLE_CLUSTER ? ROOT : `${ROOT}.${scope}` };
}

export function emptySheet(scope: string): Sheet {
  return { scope, locks: [], finished: [] };
}

export async function readSheet(kube: KubeClient, scope: string): Promise<Sheet> {
  const object = await kube.get<ConfigMap>(sheetRef(scope));
  return object ? decode(scope, object) : emptySheet(scope);
}

/** They are known by name, so that no edit of a label hides a lock. */
export function sheetsAmong(objects: ConfigMap[]): Sheet[] {
  return objects.flatMap((object) => {
    const { name } = object.metadata;
    if (name === ROOT) return decode(WHOLE_CLUSTER, object);
    return name.startsWith(`${ROOT}.workload.`) ? decode(name.slice(ROOT.length + 1), object) : [];
  });
}

/** A compare-and-swap: it fails with a conflict unless the object is still as it was read, or still absent. */
export async function writeSheet(kube: KubeClient, sheet: Sheet): Promise<Sheet> {
  const { name } = sheetRef(sheet.scope);
  const old: Metadata = sheet.object?.metadata ?? { name, namespace: HOME, labels: MANAGED_BY_PAWL };
  const { [IDLE_SINCE]: _, ...labels } = old.labels ?? {};
  if (sheet.scope !== WHOLE_CLUSTER && sheet.locks.length === 0) labels[IDLE_SINCE] = secondsOf(Date.now());
  const next = { ...CONFIG_MAP, metadata: { ...old, labels }, data: encode(sheet) };
  return { ...sheet, object: await (sheet.object ? swap(kube, next) : kube.create(next)) };
}

/** An object that has been deleted since it was read is a conflict too. */
export function swap(kube: KubeClient, object: ConfigMap): Promise<ConfigMap> {
  return kube.replace(object).catch((error: unknown) => {
    throw hasStatus(error, 404) ? new KubeError(error.message, 409, error.object) : error;
  });
}

export function secondsOf(ms: number): string {
  return String(Math.floor(ms / 1000));
}

export function formatOf({ data }: ConfigMap): string {
  return data?.format ?? FIRST_FORMAT;
}

function encode({ locks, finished, wanted, alone, copiedFrom }: Sheet): Record<string, string> {
  return {
    format: FORMAT,
    finished: JSON.stringify(finished),
    ...Object.fromEntries(locks.map((lock) => [LOCK_PREFIX + lock.scope, JSON.stringify(lock)])),
    ...(wanted && { wanted: 'true' }),
    ...(alone && { alone: JSON.stringify(alone) }),
    ...(copiedFrom && { copiedFrom }),
  };
}

function decode(scope: string, live: ConfigMap): Sheet {
  const { data = {} } = live;
  const object = nameOf(sheetRef(scope));
  if (formatOf(live) !== FIRST_FORMAT) assertKnownFormat(object, formatOf(live), FORMAT);
  const parse = <T>(key: string, schema: z.ZodType<T>) =>
    parseStored(data[key] ?? '[]', schema, () =>
      permanent('stored/lock-damaged', say`The key ${{ key }} of ${{ object }} is not as pawl wrote it.`, {
        remedy: "Undo the edit. Or remove the key, and run the unfinished run's command again.",
      }),
    );
  const keys = Object.keys(data).filter((key) => key.startsWith(LOCK_PREFIX));
  return {
    scope,
    object: live,
    locks: keys.map((key) => migratedLock(parse<unknown>(key, lockSchema) as Lock)),
    finished: parse<unknown>('finished', finishedSchema) as FinishedRun[],
    wanted: 'wanted' in data,
    alone: 'alone' in data ? parse('alone', aloneSchema) : undefined,
    copiedFrom: data.copiedFrom,
  };
}
