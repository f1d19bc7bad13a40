import type { Call, Displaced, SleepOffer, StepCall, StepReport, StepResult } from '../api/activities.js';
import { type Blockage, messageOf } from '../api/errors.js';
import { migrated } from '../api/migration.js';
import { unlessRejected } from '../kube/errors.js';
import { Look, noteWrite } from '../kube/watch/look.js';
import { Writer } from '../kube/writer.js';
import { holdPullRequests } from '../run/delivery/deliver.js';
import type { GitPin } from '../run/delivery/plan.js';
import { assertSameCluster } from '../run/home.js';
import { keepLease } from '../run/lock/lease.js';
import { DisplacedError, WriteGuard } from '../run/lock/write-guard.js';
import { StepMemory } from '../run/memory.js';
import type { Step, StepContext } from '../run/operation.js';
import { readPin } from '../run/plan/pin.js';
import { closeIfAbandoned } from '../run/record/abandoned.js';
import { updateRecord } from '../run/record/record.js';
import { type Activity, type ClusterActivity, type Dependencies, onCluster } from './boundary.js';
import { blockageOf } from './failures.js';
import { NEWS_MS } from './pace.js';

/** How long one call works. Operators' controls are heard between calls. */
const SLICE_MS = 10_000;
const LONGEST_PAUSE_MS = 1000;

/** What ends each run's `watchStep` in this process. One that its workflow has dropped hears of that only later. */
export const sleepers = new Map<string, () => void>();

export function offerOf({ isEmbedded }: Dependencies): SleepOffer {
  return isEmbedded ? { isFree: true } : {};
}

export function blockedReport(blockage: Blockage, triedMs: number): StepReport {
  return { state: 'blocked', ...blockage, triedMs };
}

/**
 * Makes an activity of a run that has a lock. If that turns out to have been deleted, it closes the run's record.
 * `whenBlocked` gives the answer to a fault that trying again cannot cure.
 */
export function underLock<Request extends Call, More extends unknown[], Result>(
  dependencies: Dependencies,
  work: (activity: ClusterActivity, call: Request, ...more: More) => Promise<Result>,
  whenBlocked?: (blockage: Blockage, triedMs: number) => NoInfer<Result>,
) {
  return (stored: Request, ...more: More) => {
    // Temporal retries an activity with the argument that it stored, which an earlier release may have written.
    const call = migrated(stored);
    const { cluster, run } = call.lockRef;
    sleepers.get(run)?.();
    const closing = (activity: ClusterActivity) =>
      work(activity, call, ...more).catch(async (error: unknown) => {
        if (error instanceof DisplacedError) await unlessRejected(closeIfAbandoned(activity.kube, run));
        throw error;
      });
    return onCluster<Result | Displaced>(dependencies, { cluster, run }, closing, (error, { elapsedMs }) => {
      if (error instanceof DisplacedError) return { ...error.answer, triedMs: elapsedMs() };
      const blockage = blockageOf(error);
      return blockage && whenBlocked?.(blockage, elapsedMs());
    });
  };
}

/** Checks that this is still the planned cluster and that the run still holds it. */
export async function enter({ kube, attempt }: ClusterActivity, call: Call) {
  await assertSameCluster(kube, call.lockRef.cluster, call.lockRef.uid);
  const guard = new WriteGuard(kube, call.lockRef, [call.turn, attempt]);
  return { guard, news: await guard.enter(call) };
}

export async function contextOf<Pinned>(
  activity: ClusterActivity,
  guard: WriteGuard,
  { lockRef }: Call,
): Promise<StepContext<Pinned>> {
  const { session, kube, signal, heartbeat, save, elapsedMs } = activity;
  const { pinned, plan } = await readPin<Pinned>(kube, session.redactor, lockRef);
  return {
    run: lockRef.run,
    session,
    kube,
    writer: guard.writer,
    recorder: guard.writer,
    plan,
    pinned,
    memory: new StepMemory(`${lockRef.uid}/${lockRef.run}`, session),
    signal,
    outOfTime: () => elapsedMs() > SLICE_MS,
    get cursor() {
      return heartbeat.cursor;
    },
    save,
  };
}

export function holdOrWarn(activity: ClusterActivity, guard: WriteGuard, call: Call): Promise<void> {
  return contextOf<{ git?: GitPin }>(activity, guard, call)
    .then(holdPullRequests)
    .catch((error: unknown) =>
      activity.warn(`An open pull request could not be turned into a draft: ${messageOf(error)}`),
    );
}

/** What a call tells its step. */
export function termsOf({ resumedFrom, window, pausing, disruptive, heldSince }: StepCall) {
  return { resumedFrom, window, pausing, disruptive, heldSince };
}

/** Makes a kind's step an activity. */
export function stepActivity<Pinned, Args>(dependencies: Dependencies, step: Step<Pinned, Args>) {
  const work = async (activity: ClusterActivity, call: StepCall<Args>): Promise<StepReport> => {
    activity.heartbeat.cursor ??= call.cursor;
    const { guard, news } = await enter(activity, call);
    const stopped = new AbortController();
    const alongside = Promise.allSettled([
      keepLease(guard.writer, call.lockRef, stopped.signal),
      news && updateRecord(activity.kube, guard.writer, call.view, activity.clusters.config.console),
    ]);
    try {
      const context = await contextOf<Pinned>(activity, guard, call);
      const { maySleep, view } = call;
      const writer = new Writer(activity.kube, () => {
        noteWrite();
        return guard.writer.guard();
      });
      Object.assign(context, termsOf(call), { writer });
      const poll = () => step(context, call.args);
      const { look, ...result } = await pollStep(activity, context, poll, view.waiting?.on, maySleep);
      // A step that waits for the cluster has not got as far as its pull request.
      if (call.pausing && result.state === 'waiting' && !result.askAgainInMs) await holdOrWarn(activity, guard, call);
      return maySleep && result.state === 'waiting' && !look.writes
        ? { ...result, sleep: offerOf(dependencies) }
        : result;
    } finally {
      stopped.abort();
      await alongside;
    }
  };
  return underLock(dependencies, work, blockedReport);
}

/**
 * Calls a step until it is done or blocked, or its slice of time is over. `known` is the wait that people see already.
 * With `maySleep`, the workflow has a cheaper way to go on with that one.
 */
export async function pollStep(
  activity: Activity,
  context: { resumedFrom?: string },
  step: () => Promise<StepResult>,
  known: string | undefined,
  maySleep = false,
): Promise<StepResult & { triedMs: number; cursor?: string; look: Look }> {
  for (let isIdle = maySleep; ; ) {
    const look = new Look();
    const result = await look.take(step);
    isIdle &&= !look.writes;
    context.resumedFrom = undefined;
    const elapsed = activity.elapsedMs();
    if (result.state === 'blocked') activity.warn(result.cause);
    const knownMs = isIdle ? 0 : maySleep && !look.writes ? NEWS_MS : SLICE_MS;
    const leftMs = result.state === 'waiting' ? (result.on === known ? knownMs : NEWS_MS) - elapsed : 0;
    if (result.state !== 'waiting' || result.askAgainInMs || leftMs <= 0) {
      return { ...result, triedMs: elapsed, cursor: activity.heartbeat.cursor, look };
    }
    activity.progress(result.on);
    // Most waits are short, so a new one is polled briskly and an old one at leisure.
    const usualMs =
      known === undefined ? Math.min(100 + elapsed / 20, 250) : Math.min(250 + elapsed / 10, LONGEST_PAUSE_MS);
    await look.pause(usualMs, Math.min(LONGEST_PAUSE_MS, leftMs), activity.signal);
  }
}
