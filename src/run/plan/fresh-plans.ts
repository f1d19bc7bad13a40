/**
 * A plan cannot pass through Temporal, so whoever needs it next has to make it again. Where that is this very process, a
 * moment later, it is handed on instead: to the lock only if all that it has read of the cluster is still the same.
 */
import { LRUCache } from 'lru-cache';
import type { RunOptions } from '../../api/options.js';
import type { ClusterSession } from '../../config/clusters.js';
import { dig } from '../../lib/json.js';
import { digestOf } from '../../releases/digest.js';
import { type LockTable, lastFinishedIn } from '../lock/table.js';
import type { Operation, PlanContext } from '../operation.js';
import { Evidence } from './evidence.js';
import type { Pin } from './pin.js';
import { makePlan } from './planning.js';

interface FreshPlan {
  pin: Promise<Pin>;
  /** Absent where the lock will plan again in any case. */
  evidence: Evidence | undefined;
  session: ClusterSession;
  /** Absent for the plan of a command, which may still be under way, and which the first run to ask takes over. */
  run: string | undefined;
  /** The last run that had changed the cluster before the plan read it. */
  after: string | undefined;
}

/** Frees the memory of a plan whose lock is taken by another worker, or never. */
const KEPT_MS = 20_000;

const plans = new LRUCache<string, FreshPlan>({ max: 32, ttlAutopurge: true });

function keyOf({ type }: Operation, { uid }: PlanContext, input: RunOptions): string {
  return digestOf([uid, type, input]);
}

function take(key: string, { session }: PlanContext): FreshPlan | undefined {
  const known = plans.get(key);
  plans.delete(key);
  return known?.session === session ? known : undefined;
}

/** A run's first plan, as `makePlan`. The lock table must have been read before the call. */
export async function freshPlan(
  operation: Operation,
  context: PlanContext,
  input: RunOptions,
  table: LockTable,
): Promise<Pin> {
  const { session, run } = context;
  const key = keyOf(operation, context, input);
  const after = lastFinishedIn(table, operation.scopeOf(input));
  const known = take(key, context);
  const fits = known && known.run === undefined && known.after === after;
  const plan = { ...(fits ? known : begin(operation, context, input)), session, after, run };
  if (run === undefined) plans.set(key, plan);
  const pin = await plan.pin;
  // A branch in Git has no resource version.
  if (run !== undefined && plan.evidence && !dig(pin.pinned, 'git')) plans.set(key, plan, { ttl: KEPT_MS });
  return pin;
}

function begin(operation: Operation, context: PlanContext, input: RunOptions) {
  // A successor's plan rests on what a run that may still be running has left.
  const plansAgain = input.planOnly || input.supersede || input.requireApproval || input.window;
  const evidence = plansAgain ? undefined : new Evidence(context.kube);
  return { evidence, pin: makePlan(operation, { ...context, kube: evidence?.kube ?? context.kube }, input) };
}

/** The plan as it is now, for the lock. However short the wait for a person was, all that follows it is read again. */
export async function currentPlan(
  operation: Operation,
  context: PlanContext,
  input: RunOptions,
  { approved }: { approved: boolean },
): Promise<Pin> {
  const known = take(keyOf(operation, context, input), context);
  const isOwn = known && known.run === context.run && !approved;
  if (isOwn && (await known.evidence?.stillHolds(context.kube))) return known.pin;
  return makePlan(operation, context, input);
}
