import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, StepCall, StepReport, StepResult } from '../api/activities.js';
import { messageOf } from '../api/errors.js';
import { holdPullRequests } from '../run/delivery/deliver.js';
import type { GitPin } from '../run/delivery/plan.js';
import { assertSameCluster } from '../run/home.js';
import { unlessRejected } from '../run/lock/acquire.js';
import { keepLease } from '../run/lock/lease.js';
import { DisplacedError, WriteGuard } from '../run/lock/write-guard.js';
import { StepMemory } from '../run/memory.js';
import type { Step, StepContext } from '../run/operation.js';
import { readPin } from '../run/plan/pin.js';
import { closeIfAbandoned } from '../run/record/abandoned.js';
import { updateRecord } from '../run/record/record.js';
import { type Activity, type ClusterActivity, type Explain, onCluster } from './boundary.js';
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

/** An activity of a run that has a lock. If that turns out to have been deleted, it closes the run's record. */
export function underLock<Result>(
  dependencies: Dependencies,
  { lockRef: { cluster, run } }: Call,
  work: (activity: ClusterActivity) => Promise<Result>,
  explain: Explain<Result>,
): Promise<Result> {
  const closing = (activity: ClusterActivity) =>
    work(activity).catch(async (error: unknown) => {
      if (error instanceof DisplacedError) await unlessRejected(closeIfAbandoned(activity.kube, run));
      throw error;
    });
  return onCluster(dependencies, { cluster, run }, closing, explain);
}

/** Checks that this is still the planned cluster and that the run still holds it. */
export async function enter(
  { kube, attempt }: ClusterActivity,
  call: Call,
): Promise<{ guard: WriteGuard; news: boolean }> {
  await assertSameCluster(kube, call.lockRef.cluster, call.lockRef.uid);
  const guard = new WriteGuard(kube, call.lockRef, [call.turn, attempt]);
  return { guard, news: await guard.enter(call) };
}

export async function contextOf<Pinned>(
  activity: ClusterActivity,
  guard: WriteGuard,
  { lockRef }: Call,
): Promise<StepContext<Pinned>> {
  const { session, kube, signal, heartbeat, beat, elapsedMs } = activity;
  const { pinned, plan } = await readPin<Pinned>(kube, session.redactor, lockRef);
  return {
    run: lockRef.run,
    session,
    kube,
    writer: guard.writer,
    plan,
    pinned,
    memory: new StepMemory(`${lockRef.uid}/${lockRef.run}`, session),
    signal,
    outOfTime: () => elapsedMs() > SLICE_MS,
    get cursor() {
      return heartbeat.cursor;
    },
    save: (cursor) => beat({ cursor }),
  };
}

export function holdOrWarn(activity: ClusterActivity, guard: WriteGuard, call: Call): Promise<void> {
  return contextOf<{ git?: GitPin }>(activity, guard, call)
    .then(holdPullRequests)
    .catch((error: unknown) =>
      activity.warn(`An open pull request could not be turned into a draft: ${messageOf(error)}`),
    );
}

/** Makes a kind's step an activity. */
export function stepActivity<Pinned, Args>(dependencies: Dependencies, step: Step<Pinned, Args>) {
  return (call: StepCall<Args>): Promise<StepReport> =>
    underLock<StepReport>(
      dependencies,
      call,
      async (activity) => {
        activity.heartbeat.cursor ??= call.cursor;
        const { guard, news } = await enter(activity, call);
        const stopped = new AbortController();
        const alongside = Promise.allSettled([
          keepLease(guard.writer, call.lockRef, stopped.signal),
          news && updateRecord(activity.kube, guard.writer, call.view, dependencies.clusters.config.console),
        ]);
        try {
          const context = await contextOf<Pinned>(activity, guard, call);
          Object.assign(context, { resumedFrom: call.resumedFrom, window: call.window, pausing: call.pausing });
          const result = await pollStep(activity, context, () => step(context, call.args), call.view.waiting?.on);
          // A step that waits for the cluster has not got as far as its pull request.
          if (call.pausing && result.state === 'waiting' && !result.askAgainInMs)
            await holdOrWarn(activity, guard, call);
          return result;
        } finally {
          stopped.abort();
          await alongside;
        }
      },
      reportOf,
    );
}

/** Calls a step until it is done or blocked, or its slice of time is over. `known` is the wait that people see already. */
export async function pollStep(
  activity: Activity,
  context: { resumedFrom?: string },
  step: () => Promise<StepResult>,
  known: string | undefined,
): Promise<StepResult & { triedMs: number; cursor?: string }> {
  for (;;) {
    const result = await step();
    context.resumedFrom = undefined;
    const elapsed = activity.elapsedMs();
    if (result.state === 'blocked') activity.warn(result.cause);
    if (result.state !== 'waiting' || result.askAgainInMs || elapsed > (result.on === known ? SLICE_MS : NEWS_MS)) {
      return { ...result, triedMs: elapsed, cursor: activity.heartbeat.cursor };
    }
    activity.beat({ doing: result.on });
    // Most waits are short, so a new one is polled briskly and an old one at leisure.
    const pause = known === undefined ? Math.min(100 + elapsed / 20, 250) : Math.min(250 + elapsed / 10, 1000);
    await sleep(pause, undefined, { signal: activity.signal });
  }
}
