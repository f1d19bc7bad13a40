/**
 * A step that only waits is called through `watchStep`: it cannot write there, and sleeps between two looks until
 * something that it read has changed. So the workflow can drop the call at any moment, and need not wait for its end.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { StepResult, Waiting, WatchCall, WatchReport } from '../api/activities.js';
import { Look, noteWrite } from '../kube/watch/look.js';
import { streamsOf } from '../kube/watch/streams.js';
import { Writer } from '../kube/writer.js';
import { canonicalJson } from '../releases/digest.js';
import { shareLease } from '../run/lock/shared-lease.js';
import type { Step } from '../run/operation.js';
import { updateRecord } from '../run/record/record.js';
import type { ClusterActivity, Dependencies } from './boundary.js';
import { NEWS_MS, Pace } from './pace.js';
import { blockedReport, contextOf, enter, offerOf, sleepers, termsOf, underLock } from './step.js';

/** Temporal's number for an activity that a worker has taken, and that nobody has cancelled. */
const STARTED = 2;
const DESCRIBE_MS = 5000;
/** A timer may fire a moment before the clock shows its time. */
const TIMER_SLACK_MS = 5;

export function watchActivity(dependencies: Dependencies, steps: Record<string, Step<never, never>>) {
  const work = async (activity: ClusterActivity, call: WatchCall): Promise<WatchReport> => {
    const { kube, heartbeat, clusters } = activity;
    const { lockRef } = call;
    heartbeat.cursor ??= call.cursor;
    const woken = new AbortController();
    const wake = () => woken.abort();
    const unhook = [activity.signal, dependencies.stopping].map((signal) => onAbort(signal, wake));
    sleepers.set(lockRef.run, wake);
    let recording: Promise<unknown> | undefined;
    try {
      const { guard, news } = await enter(activity, call);
      if (news) recording = updateRecord(kube, guard.writer, call.view, clusters.config.console).catch(() => {});
      if (call.keepsLease) shareLease({ kube, writer: guard.writer, lockRef, isWanted: asker(), wake }, woken.signal);
      const context = Object.assign(await contextOf<never>(activity, guard, call), {
        ...termsOf(call),
        writer: new Writer(kube, async () => {
          noteWrite();
          throw new Error('A sleeping step does not write.');
        }),
        // Only work asks this, and work belongs in an ordinary call.
        outOfTime: () => {
          noteWrite();
          return true;
        },
        // The next heartbeat is soon enough, and Temporal Cloud bills each.
        save: (cursor: string) => Object.assign(heartbeat, { cursor }),
      });
      const step = () => (steps[call.activity] as Step<never, unknown>)(context, call.args);
      const result = await watch(activity, call, step, guard.writer.guard, woken.signal);
      const effort = { triedMs: activity.elapsedMs(), cursor: heartbeat.cursor };
      if (result?.state === 'blocked') activity.warn(result.cause);
      if (result?.state === 'waiting') return { ...result, ...effort, sleep: offerOf(dependencies) };
      return { ...(result ?? { state: 'woken' }), ...effort };
    } finally {
      wake();
      for (const each of unhook) each();
      if (sleepers.get(lockRef.run) === wake) sleepers.delete(lockRef.run);
      await recording;
    }
  };
  return underLock(dependencies, work, blockedReport);
}

/** Looks until the step has news or the call's time is over. Undefined where an ordinary call has to follow. */
export async function watch(
  { kube, heartbeat, redactor, elapsedMs, warn }: ClusterActivity,
  { view, forMs }: WatchCall,
  step: () => Promise<StepResult>,
  checkLock: () => Promise<void>,
  woken: AbortSignal,
): Promise<StepResult | undefined> {
  const watches = streamsOf(kube.access).through(kube, warn);
  const textOf = (wait?: Pick<Waiting, 'on' | 'progress'>) => canonicalJson(redactor.deep([wait?.on, wait?.progress]));
  const pace = new Pace(view.waiting?.since);
  for (let last = textOf(view.waiting), isFirst = true; !woken.aborted; isFirst = false) {
    const look = new Look(watches);
    try {
      const { cursor } = heartbeat;
      // Temporal's retry would forget the cursor and the time slept, so a later fault is left to an ordinary call.
      const result = await (isFirst ? look.take(step) : checkLock().then(() => look.take(step))).catch(
        (error: unknown) => (isFirst && !look.writes ? Promise.reject(error) : undefined),
      );
      // The step may have caught the refusal, so nothing that it made of this look counts.
      if (look.writes || !result) return void Object.assign(heartbeat, { cursor });
      if (result.state !== 'waiting' || result.held) return result;

      const text = textOf(result);
      const hasMoved = text !== last || heartbeat.cursor !== cursor;
      last = text;
      const endMs = text === textOf(view.waiting) ? forMs : Math.min(NEWS_MS, forMs);
      const untilEnd = () => endMs - elapsedMs();
      const dueAt = Math.min(look.dueAt, Date.now() + (result.askAgainInMs ?? Number.POSITIVE_INFINITY));
      const untilDue = () => dueAt - Date.now();
      // A wait for people says itself how often to look.
      const polls = !result.askAgainInMs && (look.polls || look.unwatched.length > 0 || hasMoved);
      if (polls) await look.openWatches();
      const restMs = polls ? pace.restMs() : Number.POSITIVE_INFINITY;
      await rest(Math.min(restMs, untilEnd(), untilDue()) + TIMER_SLACK_MS, woken, look.changed);
      if (look.changed.aborted) await rest(Math.min(pace.delayMs(), untilEnd(), untilDue()), woken);
      if (untilEnd() <= 0) return result;
    } finally {
      look.close();
    }
  }
  return undefined;
}

async function rest(ms: number, ...ends: AbortSignal[]): Promise<void> {
  const over = new AbortController();
  const unhook = ends.map((signal) => onAbort(signal, () => over.abort()));
  await sleep(Math.max(0, ms), undefined, { signal: over.signal }).catch(() => {});
  for (const each of unhook) each();
}

/** `AbortSignal.any` would leave a trace in a signal that lives as long as the worker. */
function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  signal?.addEventListener('abort', listener);
  return () => signal?.removeEventListener('abort', listener);
}

/** Asks whether the workflow still waits for this attempt. A heartbeat would tell too, but that is billed and this is not. */
function asker(): () => Promise<boolean> {
  const { client, info } = Context.current();
  const request = { namespace: client.options.namespace, execution: info.workflowExecution };
  return () =>
    client
      .withDeadline(Date.now() + DESCRIBE_MS, () => client.workflowService.describeWorkflowExecution(request))
      .then(
        ({ pendingActivities, workflowExecutionInfo }) =>
          !workflowExecutionInfo?.closeTime &&
          pendingActivities.some(
            ({ activityId, attempt, state }) =>
              activityId === info.activityId && attempt === info.attempt && state === STARTED,
          ),
      );
}
