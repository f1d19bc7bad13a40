import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { WATCH_STEP } from '../../api/activities.js';
import { type Cause, cause, messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { RunMemo } from '../../api/run.js';
import { dig, parseJson } from '../../lib/json.js';
import { isNamed, isTransient, latestContinuation, type WorkflowRef } from '../temporal/runs.js';
import { type Backend, QUERY_MS } from './backend.js';

const POLL_MS = 500;
/** Temporal's number for the state of an activity or a workflow task that a worker has taken. */
const STARTED = 2;
const CANCEL_REQUESTED = 3;
/** Up to this heartbeat timeout, a step that sleeps beats often enough for its silence to mean something. */
const BRISK_S = 20;
/** These are pending beside a run's work. A fleet's `watchRun` polls by failing, which is no news. */
const BACKGROUND = ['notify', 'watchRun'];
const KEEPS_LOCK = 'A run that had begun keeps its lock: `pawl status` shows it, and `pawl resume` takes it over.';

/** From Temporal's description of an open workflow, which costs the worker nothing. */
export interface PendingWork {
  memo?: RunMemo;
  /** Changes whenever the workflow has moved. */
  version: string;
  /** Changes with that, with every heartbeat, and when a task is offered or taken. */
  sign: string;
  /** Workflow code is about to run, so a query would have to wait. */
  deciding: boolean;
  /** An activity is pending, other than one in the background. */
  acting: boolean;
  /** What the pending activity says that it does, or why it failed last. */
  doing?: string;
  /** How long a task has been waiting for any worker to take it. */
  unservedMs: number;
  /** How long a task has been pending with no sign of life, not even a heartbeat. */
  quietMs: number;
  /** Workflow code keeps failing. */
  failing: boolean;
}

/** Anything but undefined ends the watch. */
type OnPoll<Early> = (pending: PendingWork) => Promise<Early | undefined>;

/** A workflow that fails gives the first detail of its ApplicationFailure as `result`. */
type Ended<Result> = { result: Result; failed?: boolean };

/**
 * Polls a workflow twice a second, and returns the moment that it ends. It outlasts a restart of the server.
 * `interrupted` is what to tell someone who presses Ctrl-C.
 */
export async function watch<Result, Early>(
  backend: Backend,
  ref: WorkflowRef,
  onPoll: OnPoll<Early>,
  interrupted: () => Cause = () => cause('interrupted/reading', 'Interrupted.', 'Nothing was changed.'),
): Promise<Ended<Result> | { early: Early }> {
  const over = new AbortController();
  const checkedEnd = endOf<Result>(backend, ref, over.signal).then(async (end) => {
    const objection = await backend.objectionTo(ref);
    if (!objection) return end;
    const message = say`The result of the workflow ${{ workflow: ref.workflowId }} cannot be trusted. ${objection}.`;
    throw refusal('workflow/untrusted', message, KEEPS_LOCK);
  });
  const watched = Promise.race([checkedEnd, poll(backend, ref, onPoll, over.signal)]);
  return backend.observer.untilInterrupted(watched, interrupted).finally(() => over.abort());
}

async function endOf<Result>(backend: Backend, ref: WorkflowRef, signal: AbortSignal): Promise<Ended<Result>> {
  const workflow = say`The workflow ${{ workflow: ref.workflowId }}`;
  for (;;) {
    try {
      return { result: await backend.call((client) => resultOf<Result>(client, ref, signal)) };
    } catch (error) {
      if (isNamed(error, 'WorkflowFailedError')) {
        const failure = dig(error.cause, 'details', 0);
        if (dig(failure, 'outcome')) return { result: failure as Result, failed: true };
        const message = say`${workflow} ended without a result (${messageOf(error.cause ?? error)}).`;
        throw refusal('workflow/no-result', message, KEEPS_LOCK);
      }
      if (isNamed(error, 'WorkflowNotFoundError'))
        throw refusal('workflow/gone', say`${workflow} is no longer known to Temporal.`, KEEPS_LOCK);
      if (!isTransient(error)) throw error;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}

/** The signal ends the long poll, which would otherwise pile up in a console. */
async function resultOf<Result>(client: Client, ref: WorkflowRef, signal: AbortSignal): Promise<Result> {
  const of = ({ workflowId, runId }: WorkflowRef) =>
    client.withAbortSignal(signal, () => client.workflow.getHandle(workflowId, runId).result());
  return of(ref).catch(async (error: unknown) => {
    const latest = isNamed(error, 'WorkflowNotFoundError') && (await latestContinuation(client, ref));
    return latest ? of(latest) : Promise.reject(error);
  });
}

async function poll<Early>(backend: Backend, ref: WorkflowRef, onPoll: OnPoll<Early>, signal: AbortSignal) {
  const probe = new WorkflowProbe(backend, ref.workflowId);
  for (let failures = 0; ; await sleep(POLL_MS, undefined, { signal })) {
    try {
      const pending = await probe.look();
      signal.throwIfAborted();
      failures = 0;
      const early = pending && (await onPoll(pending));
      if (early !== undefined) return { early };
    } catch (error) {
      if (signal.aborted || !(isTransient(error) || isNamed(error, 'WorkflowNotFoundError'))) throw error;
      if (++failures === 2) backend.observer.note('The Temporal server does not answer; still trying.');
    }
  }
}

/** Looks at one workflow, and knows for how long it has not changed. */
export class WorkflowProbe {
  private last = { sign: '', since: 0 };

  constructor(
    private readonly backend: Backend,
    private readonly workflowId: string,
  ) {}

  /** Undefined once it has closed. */
  async look(): Promise<PendingWork | undefined> {
    const description = await this.backend.call((client) =>
      client.withDeadline(Date.now() + QUERY_MS, () => client.workflow.getHandle(this.workflowId).describe()),
    );
    const { status, runId, historyLength, memo, raw } = description;
    if (status.name !== 'RUNNING') return undefined;
    const task = raw.pendingWorkflowTask;
    const activity = raw.pendingActivities?.find((each) => !isInBackground(each));
    const { doing, failure } = await this.backend.call((client) => textsOf(client, this.workflowId, activity));
    const started = activity?.state === STARTED;
    const isOffered = task ? task.state !== STARTED : activity && !started && !activity.nextAttemptScheduleTime;
    const version = `${runId}/${historyLength}/${activity?.attempt}`;
    const sign = `${version}/${Boolean(isOffered)}/${JSON.stringify(activity?.lastHeartbeatTime)}`;
    const now = performance.now();
    if (!(task || activity) || this.last.sign !== sign) this.last = { sign, since: now };
    const quietMs = now - this.last.since;
    return {
      memo: memo?.pawl as RunMemo | undefined,
      version,
      sign,
      deciding: Boolean(task),
      acting: Boolean(activity),
      doing: failure && !(started && doing) ? `Trying again: ${failure}` : doing,
      unservedMs: isOffered ? quietMs : 0,
      quietMs,
      failing: (task?.attempt ?? 0) > 3,
    };
  }
}

type PendingActivity = NonNullable<WorkflowExecutionDescription['raw']['pendingActivities']>[number];

function isInBackground({ activityType, state, activityOptions }: PendingActivity): boolean {
  if (activityType?.name !== WATCH_STEP) return BACKGROUND.includes(activityType?.name ?? '');
  const timeoutS = Number(activityOptions?.heartbeatTimeout?.seconds ?? 0);
  return state === CANCEL_REQUESTED || (state === STARTED && !(timeoutS > 0 && timeoutS <= BRISK_S));
}

/** What the pending activity last said. The SDK leaves both as the server has them. */
async function textsOf({ options }: Client, workflowId: string, activity: PendingActivity | undefined) {
  const { heartbeatDetails, lastFailure } = activity ?? {};
  const [codec] = options.loadedDataConverter.payloadCodecs;
  const context = { type: 'workflow', namespace: options.namespace, workflowId } as const;
  const payloads = [heartbeatDetails?.payloads?.[0] ?? {}, lastFailure?.encodedAttributes ?? {}];
  const [heartbeat, failure] = ((await codec?.decode(payloads, context)) ?? payloads).map(({ data }) =>
    parseJson(Buffer.from(data ?? []).toString()),
  );
  return {
    doing: dig(heartbeat, 'doing') as string | undefined,
    failure: (codec ? dig(failure, 'message') : lastFailure?.message) as string | undefined,
  };
}
