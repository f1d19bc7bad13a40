import type { RunRequest, TakeoverAnswer } from '../../api/activities.js';
import { Refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { awaitsOperator, type RunType } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import type { PlanContext } from '../operation.js';
import { isPinned, readPin } from '../plan/pin.js';
import { digestObjections, requestDigest } from '../plan/planning.js';
import { recordLock, refOf, withdraw } from './acquire.js';
import { assertIdle, assertNamedRunHolds, heldBy, holdersOf } from './holders.js';
import { type Lock, type LockTable, readLockTable, updateLockTable } from './table.js';
import { letDisplacedWritersStop, WriteGuard } from './write-guard.js';

export interface TakeoverRequest extends RunRequest {
  input: RunOptions;
  uid: string;
  holder: string;
  leaseMs: number;
}

/** The unfinished run that this request may try to take over. Refuses where another run holds the lock. */
export async function findHolder(
  kube: KubeClient,
  table: LockTable,
  type: RunType,
  scope: string,
  input: RunOptions,
): Promise<Lock | undefined> {
  assertNamedRunHolds(table, type, scope, input);
  const [holder] = holdersOf(table, scope).filter((lock) => lock.run !== input.supersede);
  if (!holder) return undefined;
  if (input.planOnly) throw heldBy(holder);
  const named = input.adopt?.run === holder.run && holder.type === type;
  // A run that is being undone was stopped on purpose; asking for the upgrade again must not pass for resuming it.
  const repeated =
    holder.request === requestDigest(type, input) && !awaitsOperator(holder.view) && holder.position.mode === 'upgrade';
  if (!named && !repeated && (await hasBegun(kube, holder))) throw heldBy(holder);
  return holder;
}

/** Otherwise it has changed nothing, and anyone may remove its lock once it is idle. */
async function hasBegun(kube: KubeClient, { run, unconfirmed }: Lock): Promise<boolean> {
  return !unconfirmed && isPinned(kube, run);
}

/** Gives the lock to another workflow, unless its run has moved since it was seen. */
export function raiseEpoch(kube: KubeClient, seen: Lock, { execution, leaseMs, workflowId }: TakeoverRequest) {
  return updateLockTable(kube, seen.scope, (table) => {
    const lock = table.locks.find((each) => each.run === seen.run);
    if (!lock || lock.execution === execution) return false;
    if (lock.epoch !== seen.epoch || String(lock.attempt) !== String(seen.attempt)) throw heldBy(lock, true);
    Object.assign(lock, { epoch: lock.epoch + 1, execution, attempt: [0, 0], leaseMs });
    lock.view.workflowId = workflowId;
    return true;
  });
}

/** Adopts an idle run's saved plan, and raises the lock's epoch so that its old workflow can no longer write. */
export async function takeOver(context: PlanContext, scope: string, request: TakeoverRequest): Promise<TakeoverAnswer> {
  const { kube, uid, session } = context;
  const { input, execution } = request;
  const find = async () => (await readLockTable(kube, scope)).locks.find((lock) => lock.run === request.holder);
  const seen = await find();
  if (!seen) return { kind: 'vacant' };

  if (seen.execution !== execution) {
    const wrongPlan = digestObjections(seen.planDigest, input);
    if (wrongPlan.length > 0) throw new Refusal(wrongPlan);
    if (awaitsOperator(seen.view) && !input.adopt) throw heldBy(seen);
    await assertIdle(context, seen);
    if (!(await hasBegun(kube, seen))) {
      await withdraw(kube, seen);
      return { kind: 'vacant' };
    }
    // It had no plan yet when it was found.
    if (seen.scope !== scope) throw heldBy(seen);
    await raiseEpoch(kube, seen, request);
  }

  await letDisplacedWritersStop();
  const lock = await find();
  if (!lock) return { kind: 'vacant' };
  if (lock.execution !== execution) throw heldBy(lock, true);
  const lockRef = refOf(lock, input.cluster, uid);
  const { plan } = await readPin(kube, session.redactor, lockRef);
  const { position, view } = lock;
  // A run that was cut off before its first step may have no record yet.
  if (position.mode === 'upgrade' && position.step === undefined) {
    await recordLock(kube, new WriteGuard(kube, lockRef, lock.attempt).writer, lock, plan);
  }
  return { kind: 'adopted', lockRef, input: lock.input, plan, position, view, displaced: seen.view.workflowId };
}
