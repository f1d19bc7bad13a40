/** What a run that ends clears out. One on a workload cluster does a bounded part, so that it costs the same in any estate. */
import { durationMs } from '../../api/duration.js';
import type { FinishedRun } from '../../api/run.js';
import type { WorkerConfig } from '../../config/worker-config.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { hasStatus, unlessRejected } from '../../kube/errors.js';
import { refOf } from '../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import type { Writer } from '../../kube/writer.js';
import { HOME } from '../home.js';
import { isPinned } from '../plan/pin.js';
import { closeIfAbandoned } from '../record/abandoned.js';
import { dateRecord, deleteOldRecords } from '../record/record.js';
import { discard, secretsByRun } from '../store.js';
import { IDLE_SINCE, type Sheet, secondsOf, sheetsAmong, writeSheet } from './sheet.js';
import { newestFirst } from './split.js';
import { readLockTable, readScope, WHOLE_CLUSTER } from './table.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const DEFAULT_HISTORY = '365d';
const MOST_FINISHED = 500;
const SHEETS_PER_SWEEP = 20;

/** When a worker last looked for idle sheets. To look, the API server must read every one. */
const sweptAt = new WeakMap<ClusterAccess, number>();

/** The runs whose plans and snapshots are kept: the newest of each type, the last one of each type that succeeded, and those of the past day. */
export function retained(finished: FinishedRun[], runsPerType: number, now: number): FinishedRun[] {
  return finished.filter((run, index) => {
    const newer = finished.slice(0, index).filter((each) => each.type === run.type);
    if (newer.length < runsPerType) return true;
    if (run.outcome === 'done' && !newer.some((each) => each.outcome === 'done')) return true;
    return index < MOST_FINISHED && now - Date.parse(run.finishedAt) < DAY_MS;
  });
}

/** Gives the runs of `ended`'s own scope that have expired, for its release to take off the sheet. */
export async function clearOut(
  kube: KubeClient,
  writer: Writer,
  ended: FinishedRun,
  { runs, history = DEFAULT_HISTORY }: WorkerConfig['retention'],
): Promise<Set<string>> {
  const now = Date.parse(ended.finishedAt);
  const { finished } = await readScope(kube, ended.scope);
  const [expired] = await Promise.all([
    expire(kube, writer, [ended, ...finished], runs, now),
    unlessRejected(sweepIdleSheets(kube, writer, runs, now)),
    ended.scope === WHOLE_CLUSTER && discardOrphans(kube, writer, now),
  ]);
  const oldestRecord = new Date(Math.max(0, now - durationMs(history)));
  await unlessRejected(deleteOldRecords(kube, writer, oldestRecord, (run) => isPinned(kube, run)));
  return expired;
}

async function expire(kube: KubeClient, writer: Writer, finished: FinishedRun[], runs: number, now: number) {
  const kept = new Set(retained(finished, runs, now));
  const expired = finished.filter((each) => !kept.has(each)).map(({ run }) => run);
  await discard(kube, writer, expired);
  await concurrently(expired, (run) => unlessRejected(dateRecord(kube, writer, run)));
  return new Set(expired);
}

/** Takes one page of the workload clusters that have had no run for a day. What expires among a few does among all. */
export async function sweepIdleSheets(kube: KubeClient, writer: Writer, runs: number, now: number): Promise<void> {
  if (now - (sweptAt.get(kube.access) ?? 0) < HOUR_MS) return;
  sweptAt.set(kube.access, now);
  const page = await kube.page<ConfigMap>(CONFIG_MAP, {
    namespace: HOME,
    labels: `${IDLE_SINCE}<${secondsOf(now - DAY_MS)}`,
    limit: runs + 1 + SHEETS_PER_SWEEP,
  });
  // A damaged one stops the runs on its own cluster, and not this one.
  const read = await Promise.allSettled(page.items.map(async (object) => sheetsAmong([object])));
  const sheets = read.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  const idle = sheets.filter(({ locks }) => locks.length === 0);
  const expired = await expire(kube, writer, newestFirst(idle.map(({ finished }) => finished)), runs, now);
  await concurrently(idle, (sheet) =>
    // One that has been locked since is cleared out by its own run.
    shrink(kube, sheet, expired).catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error))),
  );
  if (page.continue) sweptAt.delete(kube.access);
}

async function shrink(kube: KubeClient, sheet: Sheet, expired: Set<string>): Promise<void> {
  const finished = sheet.finished.filter(({ run }) => !expired.has(run));
  if (sheet.object && finished.length === 0) {
    const { uid, resourceVersion } = sheet.object.metadata;
    await kube.delete(refOf(sheet.object), { uid, resourceVersion });
  } else if (finished.length < sheet.finished.length) await writeSheet(kube, { ...sheet, finished });
}

/** What is left of runs whose locks someone deleted. A young one may belong to a run that is taking its lock just now. */
async function discardOrphans(kube: KubeClient, writer: Writer, now: number): Promise<void> {
  const orphans = await secretsByRun(kube);
  const { locks, finished } = await readLockTable(kube);
  for (const { run } of [...locks, ...finished]) orphans.delete(run);
  const old = [...orphans.values()]
    .flat()
    .filter(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? '') > DAY_MS);
  await concurrently(old, (secret) => writer.delete(secret));
  await concurrently(orphans.keys(), (run) => unlessRejected(closeIfAbandoned(kube, run)));
}
