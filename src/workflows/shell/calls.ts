import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  proxyActivities,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import type { Failed, Refused, StepCall, StepReport, WatchReport } from '../../api/activities.js';
import { refused } from '../../api/endings.js';
import { cause, FailureType, messageOf } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import type { OneShot } from '../../upgrades/kind.js';
import type { PlannedStep } from '../run/runbook.js';
import type { Watch } from '../run/sleep.js';

const DEFAULT_HEARTBEAT_MS = 10_000;
const LONGEST_CALL_MS = 90_000;
/** With no heartbeats: less than the time by which a pull request is held before its window shuts. */
const OVERDUE_MS = 20_000;
const READ_ATTEMPTS = 4;

/** A proxy for each call, so that Temporal's UI shows what that call is for. */
export function activities(summary: string, heartbeatMs = DEFAULT_HEARTBEAT_MS, options: ActivityOptions = {}) {
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: LONGEST_CALL_MS,
    heartbeatTimeout: heartbeatMs,
    retry: { initialInterval: 200, maximumInterval: 5000, maximumAttempts: 3 },
    ...options,
  });
}

/** For work that fetches and renders whole releases. */
export function slowActivities(summary: string, heartbeatMs?: number, maximumAttempts = READ_ATTEMPTS) {
  return activities(summary, heartbeatMs, {
    startToCloseTimeout: '30m',
    retry: { initialInterval: 250, maximumInterval: 5000, maximumAttempts },
  });
}

export function callStep(step: PlannedStep, heartbeatMs: number, call: StepCall): Promise<StepReport> {
  const proxy = activities(step.title, heartbeatMs, {
    startToCloseTimeout: LONGEST_CALL_MS + (step.longestCallMs ?? 0),
  });
  return (Reflect.get(proxy, step.activity) as (call: StepCall) => Promise<StepReport>)(call);
}

/** It cannot write, so a cancel does not wait for it. */
export function watchStep(step: PlannedStep, { heartbeatMs, ...terms }: Watch, call: StepCall): Promise<WatchReport> {
  return activities(`Wait: ${step.title}`, heartbeatMs, {
    startToCloseTimeout: terms.forMs + (heartbeatMs ? LONGEST_CALL_MS : OVERDUE_MS),
    cancellationType: 'TRY_CANCEL',
  }).watchStep({ ...call, ...terms, activity: step.activity }) as Promise<WatchReport>;
}

/** Why an activity failed for the last time. Anything else is a fault in workflow code, and is thrown again. */
export function reasonOf(error: unknown): string {
  if (!(error instanceof ActivityFailure)) throw error;
  return error.cause instanceof TimeoutFailure ? 'The worker stopped answering.' : messageOf(error.cause);
}

/** An attempt that timed out counts for as long as it was silent. */
export function failureOf(error: unknown, heartbeatMs: number): Failed {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  const triedMs = cause instanceof ApplicationFailure ? Number(cause.details?.[0]) || 0 : heartbeatMs;
  return { state: 'failed', reason: reasonOf(error), triedMs };
}

export function refusedBy(error: unknown): Refused {
  const remedy = 'Check that the worker can reach it, then start the same request again.';
  return { kind: 'refused', causes: [cause('unreachable/no-answer', reasonOf(error), remedy)] };
}

/** Fails the workflow, or rejects the update that is being handled. */
export function refuse(message: string, ...details: unknown[]): never {
  throw ApplicationFailure.nonRetryable(message, FailureType.refused, ...details);
}

/** Ends a read-only workflow with its answer, or with a typed refusal. */
export async function answerOf<Answer extends object>(reading: Promise<Answer | Refused>): Promise<Answer> {
  const answer = await reading.catch(refusedBy);
  if (!isRefused(answer)) return answer;
  const ending = refused(migrated(answer).causes);
  return refuse(ending.message, ending);
}

function isRefused(answer: object): answer is Refused {
  return 'kind' in answer && answer.kind === 'refused';
}

type Calls<OneShots> = {
  [Name in keyof OneShots]: OneShots[Name] extends OneShot<infer Input, infer Answer>
    ? (input: Input) => Promise<Answer | Refused>
    : never;
};

/** The activities that a kind's `oneShots` become. */
export function oneShotsOf<OneShots>(summary: string): Calls<OneShots> {
  return slowActivities(summary) as Calls<OneShots>;
}
