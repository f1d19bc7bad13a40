import type { LockRef } from '../../api/activities.js';
import type { FinishedRun, Outcome, RunView } from '../../api/run.js';
import type { ClusterSession } from '../../config/clusters.js';
import type { KubeClient } from '../../kube/client.js';
import { unlessRejected } from '../../kube/errors.js';
import { updateRecord } from '../record/record.js';
import { dropLease } from './lease.js';
import { clearOut } from './retention.js';
import type { WriteGuard } from './write-guard.js';

/** Closes the record, clears out runs that are past the retention, and releases the lock. */
export async function release(
  kube: KubeClient,
  guard: WriteGuard,
  { settings: { retention }, clusters }: ClusterSession,
  { lockRef, view, outcome }: { lockRef: LockRef; view: RunView; outcome: Outcome },
): Promise<void> {
  const { writer } = guard;
  const { run, type, scope } = lockRef;
  const ended: FinishedRun = { run, type, scope, outcome, finishedAt: new Date().toISOString() };
  const [expired] = await Promise.all([
    clearOut(kube, writer, ended, retention),
    dropLease(kube, writer, lockRef),
    unlessRejected(updateRecord(kube, writer, { ...view, phase: 'finished', outcome }, clusters.config.console)),
  ]);
  await guard.unlock(ended, expired);
}
