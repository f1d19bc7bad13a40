import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Position, StopControl } from '../../api/activities.js';
import { permanent } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import type { FinishedRun, RunType, RunView } from '../../api/run.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { nameOf } from '../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import { Writer } from '../../kube/writer.js';
import { assertKnownFormat, HOME, MANAGED_BY_PAWL, parseStored } from '../home.js';
import { migratedLock } from '../migration.js';

export const WHOLE_CLUSTER = 'cluster';

export function workloadScope(namespace: string, name: string): string {
  return `workload.${namespace}.${name}`;
}

/** `NAMESPACE/NAME`, unless it is the whole cluster. A namespace has no dots, though a name may. */
export function workloadOfScope(scope: string): string | undefined {
  return scope === WHOLE_CLUSTER ? undefined : scope.replace(/^workload\.([^.]+)\./, '$1/');
}

export function scopesOverlap(a: string, b: string): boolean {
  return a === b || a === WHOLE_CLUSTER || b === WHOLE_CLUSTER;
}

/** The last run to have ended that may have changed what this scope covers. */
export function lastFinishedIn({ finished }: LockTable, scope: string): string | undefined {
  return finished.find((each) => scopesOverlap(each.scope, scope))?.run;
}

/** An activity attempt: the workflow's turn, then Temporal's attempt number. Later ones compare higher. */
export type AttemptId = [turn: number, attempt: number];

export interface Lock {
  run: string;
  type: RunType;
  scope: string;
  /** Digest of what was asked for. */
  request: string;
  input: RunOptions;
  planDigest: string;
  /** The fleet run that started it, or empty. */
  fleet?: string;
  /** Rises with each takeover. */
  epoch: number;
  execution: string;
  /** Attempts before this one may no longer write. */
  attempt: AttemptId;
  leaseMs: number;
  position: Position;
  /** Controls that a displaced workflow had accepted, until the present one has them. */
  handedOver?: StopControl[];
  view: RunView;
}

/** Who holds the cluster, and which runs have ended. One ConfigMap, so one compare-and-swap settles any race. */
export interface LockTable {
  locks: Lock[];
  /** Newest first. */
  finished: FinishedRun[];
}

const TABLE = { ...CONFIG_MAP, namespace: HOME, name: 'pawl-claims' };
const FORMAT = '1';
const LOCK_PREFIX = 'claim.';

/** The runs of one worker take turns, since of those that write at once all but one fail. One that hangs is passed. */
const nextTurns = new WeakMap<ClusterAccess, Promise<unknown>>();
const LONGEST_TURN_MS = 2000;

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

export async function readLockTable(kube: KubeClient): Promise<LockTable> {
  return decode(await kube.get<ConfigMap>(TABLE));
}

/** `edit` changes the lock table in place and says whether it did. It runs again if someone else wrote first. */
export function updateLockTable(kube: KubeClient, edit: (table: LockTable) => boolean): Promise<void> {
  const turn = nextTurns.get(kube.access) ?? Promise.resolve();
  const update = turn.then(() => swap(kube, edit));
  const overdue = turn.then(() => sleep(LONGEST_TURN_MS, undefined, { ref: false }));
  nextTurns.set(kube.access, Promise.race([Promise.allSettled([update]), overdue]));
  return update;
}

async function swap(kube: KubeClient, edit: (table: LockTable) => boolean): Promise<void> {
  // Other writes are checked against the lock table; its own need only the compare-and-swap.
  await unguarded(kube).upsert<ConfigMap>(TABLE, (live) => {
    const table = decode(live);
    if (!edit(table)) return undefined;
    const metadata = live?.metadata ?? { name: TABLE.name, namespace: HOME, labels: MANAGED_BY_PAWL };
    return { ...CONFIG_MAP, metadata, data: encode(table) };
  });
}

/** For the few writes that come before a run has its lock. */
export function unguarded(kube: KubeClient): Writer {
  return new Writer(kube, async () => {});
}

function encode({ locks, finished }: LockTable): Record<string, string> {
  const entries = locks.map((lock) => [LOCK_PREFIX + lock.scope, JSON.stringify(lock)]);
  return { format: FORMAT, finished: JSON.stringify(finished), ...Object.fromEntries(entries) };
}

function decode(live: ConfigMap | undefined): LockTable {
  const data = live?.data ?? {};
  const object = nameOf(TABLE);
  assertKnownFormat(object, data.format ?? FORMAT, FORMAT);
  const parse = (key: string, schema: z.ZodType) => {
    const remedy = "Undo the edit. Or remove the key, and run the unfinished run's command again.";
    const text = say`The key ${{ key }} of ${{ object }} is not as pawl wrote it.`;
    return parseStored(data[key] ?? '[]', schema, permanent('stored/lock-damaged', text, { remedy }));
  };
  const keys = Object.keys(data).filter((key) => key.startsWith(LOCK_PREFIX));
  const locks = keys.map((key) => parse(key, lockSchema)) as Lock[];
  return { locks: locks.map(migratedLock), finished: parse('finished', z.array(anObject)) as FinishedRun[] };
}
