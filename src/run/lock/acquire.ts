import type { Locked, LockRef, RunRequest } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import { type Cause, cause, PermanentError, Refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import type { Plan, RunView } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { isRejection, unlessRejected } from '../../kube/errors.js';
import type { Writer } from '../../kube/writer.js';
import { assertApproved, verifyApprovals } from '../approvals.js';
import { ensureHome } from '../home.js';
import { migratedLock } from '../migration.js';
import type { Operation, PlanContext } from '../operation.js';
import { currentPlan } from '../plan/fresh-plans.js';
import { isPinned, type Pin, readPin, writePin } from '../plan/pin.js';
import { makePlan, objectionsTo, requestDigest } from '../plan/planning.js';
import { closeAllAbandoned, closeIfAbandoned } from '../record/abandoned.js';
import { openRecord, updateRecord } from '../record/record.js';
import { discard } from '../store.js';
import { giveBack, ownLockIn, PLAN_AGAIN, takeLock } from './contest.js';
import { assertIdle, assertNamedRunHolds, heldBy, holdersOf } from './holders.js';
import { leaseHolder } from './lease.js';
import { type Lock, type LockTable, readLockTable, unguarded, WHOLE_CLUSTER } from './table.js';
import { letDisplacedWritersStop, WriteGuard } from './write-guard.js';

export interface LockRequest extends RunRequest {
  input: RunOptions;
  /** Of the plan that was shown, and perhaps approved. */
  uid: string;
  digest: string;
  leaseMs: number;
  view: RunView;
  /** Earlier attempts have failed for these reasons. Unless one of them has saved the plan, the run is refused. */
  giveUpFor?: Cause[];
}

export function refOf({ type, scope, run, epoch, leaseMs }: Lock, cluster: string, uid: string): LockRef {
  return { cluster, uid, type, scope, run, epoch, leaseMs };
}

/** Confirms the plan, takes the lock and saves the plan. Any part may have happened in an earlier attempt. */
export async function lockAndSave(operation: Operation, context: PlanContext, request: LockRequest): Promise<Locked> {
  const { kube, uid } = context;
  const { run, input } = request;
  const lock = newLock(operation, request);
  const lockRef = refOf(lock, input.cluster, uid);
  const { writer } = new WriteGuard(kube, lockRef, lock.attempt);
  const before = await readLockTable(kube, lock.scope);
  const locked = ownLockIn(before, lock);
  const pinned = locked && !locked.unconfirmed && (await isPinned(kube, run));
  let displaced: Lock | undefined;
  let pin: Pin;
  try {
    if (pinned) {
      pin = await readPin(kube, context.session.redactor, lockRef);
      lock.view = locked.view;
    } else {
      if (request.giveUpFor) throw new Refusal(request.giveUpFor);
      if (!locked) displaced = await findDisplaced(context, before, lock);
      pin = await confirmPlan(operation, context, request);
      lock.view = await approvedView(operation, context, request, pin.plan);
      await ensureHome(unguarded(kube));
      // A half-upgraded cluster must never be left with a lock that has no plan, so a successor saves its plan first.
      if (displaced) await writePin(kube, unguarded(kube), run, pin);
      await takeLock(kube, lock, { before, displaced, alone: pin.plan.alone });
      if (displaced) await letDisplacedWritersStop();
      else await writePin(kube, writer, run, pin);
    }
  } catch (error) {
    const refuses = error instanceof Refusal || error instanceof PermanentError || isRejection(error);
    // A successor that has its lock must keep it: the cluster may be half upgraded.
    if (refuses && !(pinned && input.supersede)) await withdraw(kube, lock);
    throw error;
  }

  await recordLock(kube, writer, lock, pin.plan, displaced?.view);
  await unlessRejected(closeAbandoned(kube, lock, before));
  return { kind: 'claimed', lockRef, displaced: displaced?.view.workflowId };
}

/** Opens the run's record, and closes the superseded run's. A cluster that rejects records can still be upgraded. */
export async function recordLock(kube: KubeClient, writer: Writer, lock: Lock, plan: Plan, displaced?: RunView) {
  const { input, view } = lock;
  await unlessRejected(openRecord(kube, writer, lock, plan));
  if (!input.supersede) return;
  const last = displaced ?? { ...view, run: input.supersede, controls: undefined };
  await unlessRejected(updateRecord(kube, writer, { ...last, phase: 'finished', outcome: 'superseded' }));
}

/** Refuses a run that lacks an approval. The view that it gives has only those people as verified who are. */
async function approvedView(
  operation: Operation,
  context: PlanContext,
  request: LockRequest,
  plan: Plan,
): Promise<RunView> {
  const { view } = request;
  const said = view.approvals ?? [];
  // The plan has asked Temporal. A run that has started goes on, though its schedule is deleted meanwhile.
  const isFromItsSchedule = async ({ statement }: Approval) =>
    (view.requester as Approval | undefined)?.statement === statement;
  const statements = said.flatMap(({ statement }) => statement ?? []);
  const verified = await verifyApprovals(operation, context, { ...request, isFromItsSchedule }, plan, statements);
  assertApproved(verified);
  const isVerified = ({ statement }: Approval) => verified.approvals.some((each) => each.statement === statement);
  const unverified = said.filter((each) => !isVerified(each)).map(({ name, at }) => ({ name, at, verified: false }));
  return { ...view, requester: verified.requester, approvals: [...verified.approvals, ...unverified] };
}

function newLock(operation: Operation, request: LockRequest): Lock {
  const { run, type, input, digest, execution, leaseMs, view, fleet, ofFleet } = request;
  // A fleet of 0.2.0 may have started this workflow.
  return migratedLock<Lock>({
    fleet: ofFleet === false ? '' : typeof fleet === 'string' ? fleet : undefined,
    run,
    type,
    scope: operation.scopeOf(input),
    request: requestDigest(type, input),
    input,
    planDigest: digest,
    epoch: 1,
    execution,
    attempt: [0, 0],
    leaseMs,
    position: { mode: 'upgrade' },
    view,
  });
}

/** Refuses unless the scope is free, or held by an idle run that the input supersedes. */
async function findDisplaced(context: PlanContext, table: LockTable, lock: Lock): Promise<Lock | undefined> {
  assertNamedRunHolds(table, lock.type, lock.scope, lock.input);
  const holders = holdersOf(table, lock.scope);
  const other = holders.find((holder) => holder.run !== lock.input.supersede);
  if (other) throw heldBy(other);
  const [displaced] = holders;
  if (displaced) await assertIdle(context, displaced);
  return displaced;
}

async function confirmPlan(
  operation: Operation,
  context: PlanContext,
  { input, digest, view }: LockRequest,
): Promise<Pin> {
  const current = await currentPlan(operation, context, input, { approved: Boolean(view.approvals?.length) });
  const earlier = current.plan.digest !== digest && operation.withEarlierDefaults?.(input);
  const asShown = earlier ? await makePlan(operation, context, earlier) : undefined;
  const pin = asShown?.plan.digest === digest ? asShown : current;
  const causes = objectionsTo(pin.plan, input, operation.waivable);
  if (pin.plan.digest !== digest) {
    causes.push(
      cause('stale-plan/changed', 'The cluster or the releases have changed since the plan was made.', PLAN_AGAIN),
    );
  }
  if (causes.length > 0) throw new Refusal(causes);
  return pin;
}

/** Takes back a lock under which nothing has been changed yet. */
export async function withdraw(kube: KubeClient, lock: Lock): Promise<void> {
  if (await giveBack(kube, lock)) await unlessRejected(discard(kube, unguarded(kube), [lock.run]));
}

/** Closes the records of runs whose locks someone has deleted. */
async function closeAbandoned(kube: KubeClient, { run, scope }: Lock, before: LockTable): Promise<void> {
  // Only a release removes the lease.
  const last = await leaseHolder(kube, scope);
  if (last && last !== run) await closeIfAbandoned(kube, last);
  // A root that knows of no earlier run may be a new one, in place of one that was deleted.
  if (scope === WHOLE_CLUSTER && !before.finished.some((each) => each.scope === scope)) await closeAllAbandoned(kube);
}
