/**
 * Who gets a lock. Two runs on one scope meet in one sheet, where a compare-and-swap decides. A run on the whole cluster
 * and one on a workload cluster each write first and then read what the other writes, so at least one sees the other:
 *
 * - The workload cluster's run writes its lock unconfirmed, and reads the root. It gives way to a lock there. Otherwise
 *   it takes the mark `wanted` off, and confirms its lock.
 * - The other marks the root as `wanted`, and lists the sheets. It gives way to any lock. Otherwise it writes its own,
 *   which fails if the mark has been taken off since.
 *
 * Each gives way only to one that goes on, and neither waits for the other, so a crash holds nobody up.
 */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { KubeClient } from '../../kube/client.js';
import { retryOnConflict } from '../../kube/writer.js';
import { heldBy } from './holders.js';
import { readSheet, type Sheet, writeSheet } from './sheet.js';
import { splitRoot } from './split.js';
import {
  type Lock,
  type LockTable,
  readLockTable,
  scopesOverlap,
  tableOver,
  updateLockTable,
  WHOLE_CLUSTER,
} from './table.js';

export const PLAN_AGAIN = 'Start again to get a fresh plan.';

export interface Terms {
  /** What was read before the plan was checked. A run that has ended since refuses the lock. */
  before: LockTable;
  /** The idle run whose place it takes. */
  displaced?: Lock;
  /** For a workload cluster: no other run may be open beside this one. A successor is alone if its predecessor was. */
  alone?: boolean;
}

export function ownLockIn({ locks }: LockTable, { run, execution }: Lock): Lock | undefined {
  return locks.find((each) => each.run === run && each.execution === execution);
}

/** Any part may have happened in an earlier attempt. After a refusal, `giveBack` removes what is left. */
export function takeLock(kube: KubeClient, lock: Lock, terms: Terms): Promise<void> {
  return retryOnConflict(() => (lock.scope === WHOLE_CLUSTER ? lockWholeCluster : lockWorkload)(kube, lock, terms));
}

async function lockWholeCluster(kube: KubeClient, lock: Lock, terms: Terms): Promise<void> {
  const seen = await splitRoot(kube);
  if (ownLockIn(seen, lock)) return;
  assertFree(seen, lock, terms);
  const root = await markWanted(kube, seen);
  const table = await readLockTable(kube);
  if (ownLockIn(table, lock)) return;
  assertFree(table, lock, terms);
  await writeSheet(kube, { ...withLock(root, lock), wanted: false });
}

async function lockWorkload(kube: KubeClient, lock: Lock, terms: Terms): Promise<void> {
  // An older pawl knows only the root, and would not see this lock.
  await rootOfThisFormat(kube);
  let sheet = await readSheet(kube, lock.scope);
  if (!ownLockIn(sheet, lock)) {
    assertFree(sheet, lock, terms);
    // A token is good for one write of the lock, and not for the same run's lock after it was given back.
    const token = terms.alone ? `${lock.run}/${sheet.object?.metadata.resourceVersion ?? 0}` : undefined;
    const { unconfirmed, alone } = sheet.locks[0] ?? { unconfirmed: true as const, alone: token };
    sheet = await writeSheet(kube, withLock(sheet, { ...lock, unconfirmed, alone }));
  }
  const { unconfirmed, ...written } = ownLockIn(sheet, lock) as Lock;
  if (!unconfirmed) return;

  const root = await rootOfThisFormat(kube);
  assertFree(await tableOver(kube, root, lock.scope), lock, terms);
  if (written.alone) await keepOthersOut(kube, root, lock, written.alone);
  else if (root.wanted) await writeSheet(kube, { ...root, wanted: false });
  await writeSheet(kube, { ...sheet, locks: [written] });
}

/** As for the whole cluster, except that the root only points to the lock. */
async function keepOthersOut(kube: KubeClient, seen: Sheet, { scope }: Lock, token: string): Promise<void> {
  if (seen.alone?.token === token) return;
  const root = await markWanted(kube, seen);
  const other = (await readLockTable(kube)).locks.find((each) => each.scope !== scope);
  if (other) throw heldBy(other);
  await writeSheet(kube, { ...root, wanted: false, alone: { scope, token } });
}

async function rootOfThisFormat(kube: KubeClient): Promise<Sheet> {
  const root = await splitRoot(kube);
  return root.object ? root : writeSheet(kube, root);
}

async function markWanted(kube: KubeClient, root: Sheet): Promise<Sheet> {
  return root.wanted ? root : writeSheet(kube, { ...root, wanted: true });
}

function assertFree({ locks, finished }: LockTable, { scope }: Lock, { before, displaced }: Terms): void {
  const isDisplaced = ({ run, epoch, view }: Lock) =>
    run === displaced?.run && epoch === displaced.epoch && view.phase === displaced.view.phase;
  const other = locks.find((holder) => !isDisplaced(holder));
  if (other) throw heldBy(other);
  const known = new Set(before.finished.map(({ run }) => run));
  const since = finished.find((each) => scopesOverlap(each.scope, scope) && !known.has(each.run));
  if (!since) return;
  const text = say`Run ${{ run: since.run }} changed the cluster while this one was being checked.`;
  throw refusal('stale-plan/another-run', text, PLAN_AGAIN);
}

function withLock(sheet: Sheet, lock: Lock): Sheet {
  const ending = { outcome: 'superseded', finishedAt: new Date().toISOString() } as const;
  // One that was never confirmed has not begun.
  const ended = sheet.locks
    .filter((each) => !each.unconfirmed)
    .map(({ run, type, scope }) => ({ run, type, scope, ...ending }));
  return { ...sheet, locks: [lock], finished: [...ended, ...sheet.finished] };
}

/** Removes a lock, unless a later attempt has begun under it. Says whether the cluster now knows nothing of the run. */
export async function giveBack(kube: KubeClient, lock: Lock): Promise<boolean> {
  let isKnown = false;
  await updateLockTable(kube, lock.scope, (table) => {
    const isUnused = String(ownLockIn(table, lock)?.attempt) === String(lock.attempt);
    if (isUnused) table.locks = [];
    isKnown = [...table.locks, ...table.finished].some((each) => each.run === lock.run);
    return isUnused;
  });
  return !isKnown;
}
