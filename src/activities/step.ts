import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, StepCall, StepReport, StepResult } from '../api/activities.js';
import { messageOf } from '../api/errors.js';
import { holdPullRequests } from '../run/delivery/deliver.js';
import type { GitPin } from '../run/delivery/plan.js';
import { assertSameCluster } from '../run/home.js';
import { unlessRejected } from '../run/lock/claim.js';
import { keepLease } from '../run/lock/lease.js';
import { DisplacedError, WriteGuard } from '../run/lock/write-guard.js';
import { StepMemory } from '../run/memory.js';
import type { Step, StepContext } from '../run/operation.js';
import { readPin } from '../run/plan/pin.js';
import { closeIfAbandoned } from '../run/record/abandoned.js';
import { updateRecord } from '../run/record/record.js';
import { type Attempt, attempt } from './boundary.js';
import type { Dependencies } from './dependencies.js';
import { blockageOf } from './failures.js';

/** How long one call works. Operators' controls are heard between calls. */
const SLICE_MS = 10_000;
/** A wait that has just begun, or is now on something else, is reported after this long. */
const NEWS_MS = 3_000;

export function reportOf(error: unknown, triedMs: number): StepReport | undefined {
  if (error instanceof DisplacedError) return { ...error.answer, triedMs };
  const blockage = blockageOf(error);
  return blockage && { state: 'blocked', ...blockage, triedMs };
}

/** An attempt of a run that has a claim. If that turns out to have been deleted, it closes the run's record. */
export function claimedAttempt<Result>(
  dependencies: Dependencies,
  { ticket: { cluster, run } }: Call,
  work: (current: Attempt) => Promise<Result>,
  explain: (error: unknown, elapsedMs: number) => Result | undefined,
): Promise<Result> {
  const closing = (current: Attempt) =>
    work(current).catch(async (error: unknown) => {
      if (error instanceof DisplacedError) await unlessRejected(closeIfAbandoned(current.kube, run));
      throw error;
    });
  return attempt(dependencies, { cluster, run }, closing, explain);
}

/** Checks that this is still the planned cluster and that the run still holds it. */
export async function enter({ kube, number }: Attempt, call: Call): Promise<{ guard: WriteGuard; news: boolean }> {
  await assertSameCluster(kube, call.ticket.cluster, call.ticket.uid);
  const guard = new WriteGuard(kube, call.ticket, [call.turn, number]);
  return { guard, news: await guard.enter(call) };
}

export async function contextOf<Pinned>(
  current: Attempt,
  guard: WriteGuard,
  { ticket }: Call,
): Promise<StepContext<Pinned>> {
  const { session, kube, signal, heartbeat, beat, elapsedMs } = current;
  const { pinned, plan } = await readPin<Pinned>(kube, session.redactor, ticket);
  return {
    run: ticket.run,
    session,
    kube,
    writer: guard.writer,
    plan,
    pinned,
    memory: new StepMemory(`${ticket.uid}/${ticket.run}`),
    signal,
    outOfTime: () => elapsedMs() > SLICE_MS,
    get cursor() {
      return heartbeat.cursor;
    },
    save: (cursor) => beat({ cursor }),
  };
}

export function holdOrWarn(current: Attempt, guard: WriteGuard, call: Call): Promise<void> {
  return contextOf<{ git?: GitPin }>(current, guard, call)
    .then(holdPullRequests)
    .catch((error: unknown) => current.warn(`Any open pull request was not held: ${messageOf(error)}`));
}

/** Makes a domain's step an activity, which polls it until it is done or blocked, or its slice of time is over. */
export function stepActivity<Pinned, Args>(dependencies: Dependencies, step: Step<Pinned, Args>) {
  return (call: StepCall<Args>): Promise<StepReport> =>
    claimedAttempt<StepReport>(
      dependencies,
      call,
      async (current) => {
        current.heartbeat.cursor ??= call.cursor;
        const { guard, news } = await enter(current, call);
        const stopped = new AbortController();
        const alongside = Promise.allSettled([
          keepLease(guard.writer, call.ticket, stopped.signal),
          news && updateRecord(current.kube, guard.writer, call.view, dependencies.clusters.config.console),
        ]);
        try {
          const context = await contextOf<Pinned>(current, guard, call);
          context.resumedFrom = call.resumedFrom;
          context.window = call.window;
          context.pausing = call.pausing;
          const runOnce = async () => {
            const result = await step(context, call.args);
            context.resumedFrom = undefined;
            return result;
          };
          const result = await poll(current, runOnce, call.view.waiting?.on);
          // A step that waits for the cluster has not got as far as its pull request.
          if (call.pausing && result.state === 'waiting' && !result.askAgainInMs)
            await holdOrWarn(current, guard, call);
          if (result.state === 'blocked') current.warn(result.cause);
          return { ...result, triedMs: current.elapsedMs(), cursor: current.heartbeat.cursor };
        } finally {
          stopped.abort();
          await alongside;
        }
      },
      reportOf,
    );
}

async function poll(
  current: Attempt,
  runOnce: () => Promise<StepResult>,
  known: string | undefined,
): Promise<StepResult> {
  for (;;) {
    const result = await runOnce();
    const elapsed = current.elapsedMs();
    if (result.state !== 'waiting' || result.askAgainInMs) return result;
    if (elapsed > (result.on === known ? SLICE_MS : NEWS_MS)) return result;
    current.beat({ doing: result.on });
    // Most waits are short, so a new one is polled briskly and an old one at leisure.
    const pause = known === undefined ? Math.min(100 + elapsed / 20, 250) : Math.min(250 + elapsed / 10, 1000);
    await sleep(pause, undefined, { signal: current.signal });
  }
}
