import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import type { Logger } from 'pino';
import { Redactor } from '../api/redactor.js';
import type { ClusterSession } from '../config/clusters.js';
import type { KubeClient } from '../kube/client.js';
import type { Dependencies } from './dependencies.js';
import { retryable } from './failures.js';

export interface Heartbeat {
  /** What long work is doing, for people. */
  doing?: string;
  cursor?: string;
}

export interface Attempt {
  session: ClusterSession;
  kube: KubeClient;
  /** Fires on cancellation, and when the attempt ends. */
  signal: AbortSignal;
  number: number;
  /** The last heartbeat, of this attempt or the one before. */
  heartbeat: Heartbeat;
  beat(update: Heartbeat): void;
  elapsedMs(): number;
  /** To the worker's log. */
  warn(text: string): void;
}

const BEATS_PER_TIMEOUT = 5;

/**
 * The edge of every activity that touches a cluster: it heartbeats, passes on cancellation, and redacts all that leaves.
 * `explain` turns an error into a result; any error that it leaves is retried.
 */
export async function attempt<Result>(
  { clusters, log }: Dependencies,
  about: { cluster: string; run?: string },
  work: (attempt: Attempt) => Promise<Result>,
  explain: (error: unknown, elapsedMs: number) => Result | undefined,
): Promise<Result> {
  const context = Context.current();
  const { info } = context;
  const logger: Logger = log.child({ ...about, step: info.activityType, attempt: info.attempt });
  const started = performance.now();
  const elapsedMs = () => Math.round(performance.now() - started);
  const over = new AbortController();
  const signal = AbortSignal.any([context.cancellationSignal, over.signal]);
  setMaxListeners(0, signal);

  let redactor = new Redactor();
  const heartbeat: Heartbeat = { ...info.heartbeatDetails };
  const beat = (update: Heartbeat = {}) => {
    if (!over.signal.aborted) context.heartbeat(redactor.deep(Object.assign(heartbeat, update)));
  };
  const timer = setInterval(beat, (info.heartbeatTimeoutMs || 10_000) / BEATS_PER_TIMEOUT);
  try {
    const session = await clusters.open(about.cluster);
    redactor = session.redactor;
    const kube = session.kube.withSignal(signal);
    const warn = (text: string) => logger.warn(redactor.text(text));
    const result = await work({ session, kube, signal, number: info.attempt, heartbeat, beat, elapsedMs, warn });
    logger.info({ ms: elapsedMs() }, 'activity ended');
    return redactor.deep(result);
  } catch (error) {
    const explained = signal.aborted ? undefined : explain(error, elapsedMs());
    const failure = retryable(error, redactor, elapsedMs());
    logger.warn({ ms: elapsedMs(), willRetry: explained === undefined }, failure.message);
    if (explained !== undefined) return redactor.deep(explained);
    throw failure;
  } finally {
    clearInterval(timer);
    over.abort();
  }
}
