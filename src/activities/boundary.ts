import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import { WATCH_STEP, type WorkerSettings } from '../api/activities.js';
import { durationMs } from '../api/duration.js';
import { Redactor } from '../api/redactor.js';
import type { ClusterSession, Clusters } from '../config/clusters.js';
import type { KubeClient } from '../kube/client.js';
import { retryable } from './failures.js';

export interface Dependencies {
  clusters: Clusters;
  log: Logger;
  /** Those of pawl's search attributes that the Temporal server knows; setting any other would leave a run stuck. */
  searchAttributes: string[];
  /** Fires when the worker begins to stop. Sleeping runs then go to another at once. */
  stopping?: AbortSignal;
  /** The Temporal server is the command's own. */
  isEmbedded?: boolean;
}

/** One attempt of an activity, while it runs. */
export interface Activity {
  clusters: Clusters;
  /** Fires on cancellation, and when the attempt ends. */
  signal: AbortSignal;
  /** Temporal's count, from 1. */
  attempt: number;
  /** Whatever leaves the activity passes through it. */
  redactor: Redactor;
  /** The last heartbeat, of this attempt or the one before. */
  heartbeat: { doing?: string; cursor?: string };
  /** Says what long work is doing, for people. */
  progress(doing: string): void;
  save(cursor: string): void;
  elapsedMs(): number;
  /** To the worker's log. */
  warn(text: string): void;
}

export interface ClusterActivity extends Activity {
  session: ClusterSession;
  kube: KubeClient;
}

/** Turns an error into a result. Any error that it leaves is retried. */
type Explain<Result> = (error: unknown, activity: Activity) => Result | undefined;

const BEATS_PER_TIMEOUT = 5;
/** How long before its timeout a sleeping step beats, where that is the later time. */
const SLEEPER_MARGIN_MS = 20_000;
const DEFAULT_REMINDER = '1h';

function beatEveryMs(activityType: string, timeoutMs: number | undefined): number | undefined {
  if (activityType !== WATCH_STEP) return (timeoutMs || 10_000) / BEATS_PER_TIMEOUT;
  return timeoutMs && Math.max(timeoutMs / BEATS_PER_TIMEOUT, timeoutMs - SLEEPER_MARGIN_MS);
}

export function workerSettingsOf({ clusters, searchAttributes }: Dependencies): WorkerSettings {
  const { notifications } = clusters.config;
  return { remindMs: notifications && durationMs(notifications.remindEvery ?? DEFAULT_REMINDER), searchAttributes };
}

/** The edge of every activity that reaches out: it heartbeats, passes on cancellation, and redacts all that leaves. */
export async function runActivity<Result>(
  { log, clusters }: Dependencies,
  about: { cluster?: string; run?: string },
  work: (activity: Activity) => Promise<Result>,
  explain: Explain<Result>,
): Promise<Result> {
  const context = Context.current();
  const { activityType, attempt, heartbeatDetails, heartbeatTimeoutMs } = context.info;
  const logger = log.child({ ...about, step: activityType, attempt });
  const started = performance.now();
  const elapsedMs = () => Math.round(performance.now() - started);
  const over = new AbortController();
  const signal = AbortSignal.any([context.cancellationSignal, over.signal]);
  setMaxListeners(0, signal);

  const heartbeat = { ...heartbeatDetails };
  const beat = (update: Activity['heartbeat'] = {}) => {
    if (!over.signal.aborted) context.heartbeat(activity.redactor.deep(Object.assign(heartbeat, update)));
  };
  const warn = (text: string) => logger.warn(activity.redactor.text(text));
  const progress = (doing: string) => beat({ doing });
  const save = (cursor: string) => beat({ cursor });
  const redactor = new Redactor();
  const activity: Activity = { clusters, signal, attempt, redactor, heartbeat, progress, save, elapsedMs, warn };
  const everyMs = beatEveryMs(activityType, heartbeatTimeoutMs);
  const timer = everyMs ? setInterval(beat, everyMs) : undefined;
  try {
    const result = await work(activity);
    logger.info({ ms: elapsedMs() }, 'activity ended');
    return activity.redactor.deep(result);
  } catch (error) {
    const explained = signal.aborted ? undefined : explain(error, activity);
    const failure = retryable(error, activity.redactor, elapsedMs());
    logger.warn({ ms: elapsedMs(), willRetry: explained === undefined }, failure.message);
    if (explained !== undefined) return activity.redactor.deep(explained);
    throw failure;
  } finally {
    clearInterval(timer);
    over.abort();
  }
}

export function onCluster<Result>(
  dependencies: Dependencies,
  about: { cluster: string; run?: string },
  work: (activity: ClusterActivity) => Promise<Result>,
  explain: Explain<Result>,
): Promise<Result> {
  const open = async (activity: Activity) => {
    const session = await dependencies.clusters.open(about.cluster);
    activity.redactor = session.redactor;
    return work({ ...activity, session, kube: session.kube.withSignal(activity.signal) });
  };
  return runActivity(dependencies, about, open, explain);
}
