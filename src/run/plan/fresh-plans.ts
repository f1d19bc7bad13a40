/**
 * A plan cannot pass through Temporal, so whoever needs it next has to make it again. Where that is this very process, a
 * moment later, it is handed on instead. After any wait, and on any other worker, everything is read again.
 */
import { LRUCache } from 'lru-cache';
import type { RunOptions } from '../../api/options.js';
import type { ClusterSession } from '../../config/clusters.js';
import { digestOf } from '../../releases/digest.js';
import { type LockTable, lastFinishedIn } from '../lock/table.js';
import type { Operation, PlanContext } from '../operation.js';
import type { Pin } from './pin.js';
import { makePlan } from './planning.js';

interface FreshPlan {
  pin: Promise<Pin>;
  session: ClusterSession;
  /** Absent for the plan of a command, which may still be under way, and which the first run to ask takes over. */
  run: string | undefined;
  /** The last run that had changed the cluster before the plan read it. */
  after: string | undefined;
  begunAt: number;
}

/**
 * Counted from the plan's first read: for how long a change by someone else can go unseen when the run takes its lock. The plan of a
 * large cluster takes 10 s itself, so under a limit near that a second one would be no younger.
 */
const FRESH_MS = 20_000;

const plans = new LRUCache<string, FreshPlan>({ max: 32, ttlAutopurge: true });

function keyOf({ type }: Operation, { uid }: PlanContext, input: RunOptions): string {
  return digestOf([uid, type, input]);
}

/** As `makePlan`. The lock table must have been read before the call. */
export async function freshPlan(
  operation: Operation,
  context: PlanContext,
  input: RunOptions,
  table: LockTable,
): Promise<Pin> {
  const { session, run } = context;
  const key = keyOf(operation, context, input);
  const after = lastFinishedIn(table, operation.scopeOf(input));
  const known = plans.get(key);
  plans.delete(key);
  const fits = known?.session === session && known.after === after && (known.run ?? run) === run;
  const plan = fits ? known : { begunAt: performance.now(), pin: makePlan(operation, context, input) };
  const kept = { ...plan, session, after, run };
  if (run === undefined) plans.set(key, kept);
  const pin = await plan.pin;
  const ttl = Math.floor(plan.begunAt + FRESH_MS - performance.now());
  // A successor's plan rests on what a run that may still be running has left.
  if (run !== undefined && ttl > 0 && !input.planOnly && !input.supersede) plans.set(key, kept, { ttl });
  return pin;
}

export function forgetPlan(operation: Operation, context: PlanContext, input: RunOptions): void {
  plans.delete(keyOf(operation, context, input));
}
