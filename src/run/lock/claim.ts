import type { Claimed, RunRequest, Ticket } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import { type Cause, cause, PermanentError, Refusal, refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import type { Plan, RunView } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { isRejection } from '../../kube/errors.js';
import type { Writer } from '../../kube/writer.js';
import { assertApproved, verifyApprovals } from '../approvals.js';
import { ensureHome } from '../home.js';
import { migratedClaim } from '../migration.js';
import type { Operation, PlanContext } from '../operation.js';
import { forgetPlan, freshPlan } from '../plan/fresh-plans.js';
import { isPinned, type Pin, readPin, writePin } from '../plan/pin.js';
import { objectionsTo, requestDigest } from '../plan/planning.js';
import { closeAllAbandoned } from '../record/abandoned.js';
import { openRecord, updateRecord } from '../record/record.js';
import { discard } from '../store.js';
import { assertIdle, assertNamedRunHolds, heldBy, holdersOf } from './holders.js';
import { type Claim, type LockTable, lastFinishedIn, readLockTable, unguarded, updateLockTable } from './table.js';
import { letDisplacedWritersStop, WriteGuard } from './write-guard.js';

const PLAN_AGAIN = 'Start again to get a fresh plan.';

export interface ClaimRequest extends RunRequest {
  input: RunOptions;
  /** Of the plan that was shown, and perhaps approved. */
  uid: string;
  digest: string;
  leaseMs: number;
  view: RunView;
  /** Earlier attempts have failed for these reasons. Unless one of them has saved the plan, the run is refused. */
  giveUpFor?: Cause[];
}

export function ticketOf({ type, scope, run, epoch, leaseMs }: Claim, cluster: string, uid: string): Ticket {
  return { cluster, uid, type, scope, run, epoch, leaseMs };
}

/** Confirms the plan, takes the lock and saves the plan. Any part may have happened in an earlier attempt. */
export async function claimAndPin(operation: Operation, context: PlanContext, request: ClaimRequest): Promise<Claimed> {
  const { kube, uid } = context;
  const { run, input } = request;
  const claim = newClaim(operation, request);
  const ticket = ticketOf(claim, input.cluster, uid);
  const { writer } = new WriteGuard(kube, ticket, claim.attempt);
  const before = await readLockTable(kube);
  const claimed = holds(before, claim);
  const pinned = claimed && (await isPinned(kube, run));
  let displaced: Claim | undefined;
  let pin: Pin;
  try {
    if (pinned) {
      pin = await readPin(kube, context.session.redactor, ticket);
      claim.view = before.claims.find((each) => each.run === run)?.view ?? claim.view;
    } else {
      if (request.giveUpFor) throw new Refusal(request.giveUpFor);
      if (!claimed) displaced = await findDisplaced(context, before, claim);
      pin = await confirmPlan(operation, context, request, before);
      claim.view = await approvedView(operation, context, request, pin.plan);
      await ensureHome(unguarded(kube));
      // A half-upgraded cluster must never be left with a lock that has no plan, so a successor saves its plan first.
      if (displaced) await writePin(kube, unguarded(kube), run, pin);
      await swapIn(kube, claim, before, displaced);
      if (displaced) await letDisplacedWritersStop();
      else await writePin(kube, writer, run, pin);
    }
  } catch (error) {
    const refuses = error instanceof Refusal || error instanceof PermanentError || isRejection(error);
    // A successor that has its lock must keep it: the cluster may be half upgraded.
    if (refuses && !(pinned && input.supersede)) await withdraw(kube, claim);
    throw error;
  }

  await recordClaim(kube, writer, claim, pin.plan, displaced?.view);
  // A lock table that knows of no earlier run may be a new one, in place of one that was deleted.
  if (before.finished.length === 0) await unlessRejected(closeAllAbandoned(kube));
  return { kind: 'claimed', ticket, displaced: displaced?.view.workflowId };
}

/** Opens the run's record, and closes that of the run which it supersedes. */
export async function recordClaim(kube: KubeClient, writer: Writer, claim: Claim, plan: Plan, displaced?: RunView) {
  const { input, view } = claim;
  await unlessRejected(openRecord(kube, writer, claim, plan));
  if (!input.supersede) return;
  const last = displaced ?? { ...view, run: input.supersede, controls: undefined };
  await unlessRejected(updateRecord(kube, writer, { ...last, phase: 'finished', outcome: 'superseded' }));
}

/** The record is only a view: a cluster that will not have it can still be upgraded. */
export async function unlessRejected(recording: Promise<void>): Promise<void> {
  await recording.catch((error: unknown) => {
    if (!isRejection(error)) throw error;
  });
}

/** Refuses a run that lacks an approval. The view that it gives has only those people as verified who are. */
async function approvedView(
  operation: Operation,
  context: PlanContext,
  request: ClaimRequest,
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

function newClaim(operation: Operation, request: ClaimRequest): Claim {
  const { run, type, input, digest, execution, leaseMs, view, fleet, ofFleet } = request;
  // A fleet of 0.2.0 may have started this workflow.
  return migratedClaim<Claim>({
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

function holds(locks: LockTable, claim: Claim): boolean {
  return locks.claims.some((each) => each.run === claim.run && each.execution === claim.execution);
}

/** Refuses unless the scope is free, or held by an idle run that the input supersedes. */
async function findDisplaced(context: PlanContext, locks: LockTable, claim: Claim): Promise<Claim | undefined> {
  assertNamedRunHolds(locks, claim.type, claim.scope, claim.input);
  const holders = holdersOf(locks, claim.scope);
  const other = holders.find((holder) => holder.run !== claim.input.supersede);
  if (other) throw heldBy(other);
  const [displaced] = holders;
  if (displaced) await assertIdle(context, displaced);
  return displaced;
}

async function confirmPlan(
  operation: Operation,
  context: PlanContext,
  { input, digest, view }: ClaimRequest,
  locks: LockTable,
): Promise<Pin> {
  // However short the wait for a person or a window was, what follows it is checked again.
  if (input.requireApproval || view.approvals?.length || input.window) forgetPlan(operation, context, input);
  const pin = await freshPlan(operation, context, input, locks);
  forgetPlan(operation, context, input);
  const causes = objectionsTo(pin.plan, input, operation.waivable);
  if (pin.plan.digest !== digest) {
    causes.push(
      cause('stale-plan/changed', 'The cluster or the releases have changed since the plan was made.', PLAN_AGAIN),
    );
  }
  if (causes.length > 0) throw new Refusal(causes);
  return pin;
}

function swapIn(kube: KubeClient, claim: Claim, before: LockTable, displaced: Claim | undefined): Promise<void> {
  const lastFinished = (locks: LockTable) => lastFinishedIn(locks, claim.scope);
  return updateLockTable(kube, (locks) => {
    if (holds(locks, claim)) return false;
    const isDisplaced = (holder: Claim) =>
      holder.run === displaced?.run && holder.epoch === displaced.epoch && holder.view.phase === displaced.view.phase;
    const other = holdersOf(locks, claim.scope).find((holder) => !isDisplaced(holder));
    if (other) throw heldBy(other);
    if (lastFinished(locks) !== lastFinished(before)) {
      const text = say`Run ${{ run: lastFinished(locks) }} changed the cluster while this one was being checked.`;
      throw refusal('stale-plan/another-run', text, PLAN_AGAIN);
    }
    locks.claims = [...locks.claims.filter((holder) => !isDisplaced(holder)), claim];
    if (displaced) {
      const { run, type, scope } = displaced;
      locks.finished.unshift({ run, type, scope, outcome: 'superseded', finishedAt: new Date().toISOString() });
    }
    return true;
  });
}

/** Takes back a lock under which nothing has been changed yet. */
export async function withdraw(kube: KubeClient, claim: Claim): Promise<void> {
  let adopted = false;
  await updateLockTable(kube, (locks) => {
    const held = holds(locks, claim);
    adopted = !held && [...locks.claims, ...locks.finished].some((each) => each.run === claim.run);
    if (held) locks.claims = locks.claims.filter((each) => each.run !== claim.run);
    return held;
  });
  if (!adopted) await unlessRejected(discard(kube, unguarded(kube), (run) => run === claim.run));
}
