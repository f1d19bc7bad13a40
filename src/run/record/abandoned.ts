/** A run whose lock someone has deleted never releases it, so whoever notices that closes its record. */
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import { type LockTable, readLockTable, readScope, unguarded, WHOLE_CLUSTER } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { isOfWholeFleet, UPGRADE, type UpgradeRecord } from './crd.js';
import { ABANDONED, outcomeOfReason } from './ready-condition.js';
import { showStatus, withRecord } from './record.js';

export function isOpen(record: KubeObject): boolean {
  return outcomeOfReason(conditionOf(record, 'Ready')?.reason) === undefined;
}

/** The lock table must have been read after the record, which is made only once its run has the lock. */
export function isAbandoned(record: UpgradeRecord, { locks, finished }: LockTable): boolean {
  // A fleet has no lock.
  if (isOfWholeFleet(record)) return false;
  return isOpen(record) && ![...locks, ...finished].some(({ run }) => run === record.metadata.name);
}

/** The lock and the finished runs of the record's scope. */
export function locksOf(kube: KubeClient, { spec }: UpgradeRecord): Promise<LockTable> {
  return readScope(kube, spec.scope ?? WHOLE_CLUSTER);
}

export function closeIfAbandoned(kube: KubeClient, run: string): Promise<void> {
  return withRecord(kube, run, async (record) => {
    if (!isOpen(record) || !isAbandoned(record, await locksOf(kube, record))) return;
    const { step, workflowId } = record.status;
    await showStatus(unguarded(kube), record, ABANDONED, { phase: 'finished', step, workflowId });
  });
}

/** To look, the API server must read every record. */
export async function closeAllAbandoned(kube: KubeClient): Promise<void> {
  const open: UpgradeRecord[] = [];
  for await (const record of kube.each(UPGRADE)) if (isOpen(record)) open.push(migratedRecord(record));
  const table = await readLockTable(kube);
  const abandoned = open.filter((record) => isAbandoned(record, table));
  await concurrently(abandoned, ({ metadata }) => closeIfAbandoned(kube, metadata.name));
}
