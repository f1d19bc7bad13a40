import type { LockRef } from '../../api/activities.js';
import { durationMs } from '../../api/duration.js';
import type { FinishedRun, Outcome, RunView } from '../../api/run.js';
import type { ClusterSession } from '../../config/clusters.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { unlessRejected } from '../../kube/errors.js';
import { closeIfAbandoned } from '../record/abandoned.js';
import { dateRecord, deleteOldRecords, updateRecord } from '../record/record.js';
import { discard } from '../store.js';
import { dropLease } from './lease.js';
import { readLockTable, updateLockTable } from './table.js';
import type { WriteGuard } from './write-guard.js';

const DAY_MS = 86_400_000;
const DEFAULT_HISTORY = '365d';
const MOST_FINISHED = 500;

/** The runs whose plans and snapshots are kept: the newest of each type, the last one of each type that succeeded, and those of the past day. */
export function retained(finished: FinishedRun[], runsPerType: number, now: number): FinishedRun[] {
  return finished.filter((run, index) => {
    const newer = finished.slice(0, index).filter((each) => each.type === run.type);
    if (newer.length < runsPerType) return true;
    if (run.outcome === 'done' && !newer.some((each) => each.outcome === 'done')) return true;
    return index < MOST_FINISHED && now - Date.parse(run.finishedAt) < DAY_MS;
  });
}

/** Closes the record, clears out runs that are past the retention, and releases the lock. */
export async function release(
  kube: KubeClient,
  guard: WriteGuard,
  { settings: { retention }, clusters }: ClusterSession,
  { lockRef, view, outcome }: { lockRef: LockRef; view: RunView; outcome: Outcome },
): Promise<void> {
  const { writer } = guard;
  const { run, type, scope } = lockRef;
  const now = Date.now();
  const ended: FinishedRun = { run, type, scope, outcome, finishedAt: new Date(now).toISOString() };
  const { locks, finished } = await readLockTable(kube);
  const kept = new Set([...locks, ...retained([ended, ...finished], retention.runs, now)].map((each) => each.run));
  const expired = new Set(finished.map((each) => each.run).filter((each) => !kept.has(each)));
  const oldestRecord = new Date(Math.max(0, now - durationMs(retention.history ?? DEFAULT_HISTORY)));
  const unknown = new Set<string>();

  await Promise.all([
    // Secrets of a run that the lock table does not know may belong to one that is taking its lock just now.
    discard(kube, writer, (owner, { metadata }) => {
      if (kept.has(owner) || expired.has(owner)) return expired.has(owner);
      unknown.add(owner);
      return now - Date.parse(metadata.creationTimestamp ?? '') > DAY_MS;
    }).then(() => concurrently(unknown, (owner) => unlessRejected(closeIfAbandoned(kube, owner)))),
    concurrently(expired, (owner) => unlessRejected(dateRecord(kube, writer, owner))),
    unlessRejected(deleteOldRecords(kube, writer, oldestRecord, kept)),
    dropLease(kube, writer, lockRef),
    unlessRejected(updateRecord(kube, writer, { ...view, phase: 'finished', outcome }, clusters.config.console)),
  ]);
  await updateLockTable(kube, (table) => {
    const lock = guard.lockIn(table);
    table.locks = table.locks.filter((each) => each !== lock);
    table.finished = [ended, ...table.finished.filter((each) => !expired.has(each.run))];
    return true;
  });
}
