import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { type Cause, messageOf, Refusal } from '../../api/errors.js';
import { dig, parseJson } from '../../lib/json.js';
import { isTransient } from '../../service/temporal/calls.js';
import { isNamed, latestContinuation, type WorkflowRef } from '../../service/temporal/runs.js';
import type { Backend } from './backend.js';
import { untilInterrupted } from './interruption.js';

const POLL_MS = 500;
const ANSWER_MS = 5000;
const ACTIVITY_STARTED = 2;
const TASK_STARTED = 2;
/** These are pending beside a run's work. A fleet's `watchRun` polls by failing, which is no news. */
const BACKGROUND = ['notify', 'watchRun'];

/** From Temporal's description of an open workflow, which costs the worker nothing. */
export interface PendingWork {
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

export interface Watcher<Early> {
  /** Anything but undefined ends the watch. */
  onPoll(pending: PendingWork): Promise<Early | undefined>;
  note(text: string): void;
  /** What to tell someone who presses Ctrl-C. */
  interrupted(): Omit<Cause, 'check'>;
}

/** A workflow that fails gives the first detail of its ApplicationFailure as `result`. */
export type Watched<Result, Early> = { result: Result; failed?: boolean } | { early: Early };

/** Polls a workflow twice a second, and returns the moment that it ends. It outlasts a restart of the server. */
export async function watch<Result, Early>(
  backend: Backend,
  ref: WorkflowRef,
  watcher: Watcher<Early>,
): Promise<Watched<Result, Early>> {
  const over = new AbortController();
  const watched = Promise.race([
    trueEndOf<Result>(backend, ref, over.signal),
    poll(backend, ref, watcher, over.signal),
  ]);
  return untilInterrupted(watched, () => watcher.interrupted()).finally(() => over.abort());
}

async function trueEndOf<Result>(backend: Backend, ref: WorkflowRef, signal: AbortSignal) {
  const end = await endOf<Result>(backend, ref, signal);
  const objection = await backend.objectionTo(ref);
  if (objection) throw gone(ref, `ended with a result that does not count (${objection})`);
  return end;
}

async function endOf<Result>(backend: Backend, ref: WorkflowRef, signal: AbortSignal): Promise<Watched<Result, never>> {
  for (;;) {
    try {
      return { result: await backend.call((client) => resultOf<Result>(client, ref)) };
    } catch (error) {
      if (isNamed(error, 'WorkflowFailedError')) {
        const failure = (error.cause as { details?: unknown[] } | undefined)?.details?.[0];
        if (typeof failure === 'object' && failure !== null && 'outcome' in failure)
          return { result: failure as Result, failed: true };
        throw gone(ref, `ended without a result (${messageOf(error.cause ?? error)})`);
      }
      if (isNamed(error, 'WorkflowNotFoundError')) throw gone(ref, 'is no longer known to Temporal');
      if (!isTransient(error)) throw error;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}

async function resultOf<Result>(client: Client, ref: WorkflowRef): Promise<Result> {
  try {
    return await client.workflow.getHandle(ref.workflowId, ref.runId).result();
  } catch (error) {
    const latest = isNamed(error, 'WorkflowNotFoundError') && (await latestContinuation(client, ref));
    if (!latest) throw error;
    return client.workflow.getHandle(latest.workflowId, latest.runId).result();
  }
}

function gone({ workflowId }: WorkflowRef, how: string): Refusal {
  return new Refusal({
    check: 'workflow',
    message: `The workflow ${workflowId} ${how}.`,
    remedy: 'A run that had begun keeps its claim: `pawl status` shows it, and `pawl resume` takes it over.',
  });
}

async function poll<Early>(
  backend: Backend,
  ref: WorkflowRef,
  watcher: Watcher<Early>,
  signal: AbortSignal,
): Promise<{ early: Early }> {
  const pulse = new Pulse(backend, ref.workflowId);
  let failures = 0;
  for (; ; await sleep(POLL_MS, undefined, { signal })) {
    try {
      const pending = await pulse.take();
      signal.throwIfAborted();
      failures = 0;
      const early = pending && (await watcher.onPoll(pending));
      if (early !== undefined) return { early };
    } catch (error) {
      if (signal.aborted || !(isTransient(error) || isNamed(error, 'WorkflowNotFoundError'))) throw error;
      if (++failures === 2) watcher.note('The Temporal server does not answer; still trying.');
    }
  }
}

/** Looks at one workflow, and knows since when it has been as it is. */
export class Pulse {
  private last = { sign: '', since: 0 };

  constructor(
    private readonly backend: Backend,
    private readonly workflowId: string,
  ) {}

  /** Undefined once it has closed. */
  async take(): Promise<PendingWork | undefined> {
    const description = await this.backend.call((client) =>
      client.withDeadline(Date.now() + ANSWER_MS, () => client.workflow.getHandle(this.workflowId).describe()),
    );
    if (description.status.name !== 'RUNNING') return undefined;
    const texts = await this.backend.call((client) => textsOf(client, description));
    const { waiting, ...pending } = pendingWorkOf(description, texts);
    const sign = `${pending.version}/${waiting}/${JSON.stringify(activityOf(description)?.lastHeartbeatTime)}`;
    const now = performance.now();
    if (!(pending.deciding || pending.acting) || this.last.sign !== sign) this.last = { sign, since: now };
    const quietMs = now - this.last.since;
    return { ...pending, sign, quietMs, unservedMs: waiting ? quietMs : 0 };
  }
}

function activityOf({ raw }: Pick<WorkflowExecutionDescription, 'raw'>) {
  return raw.pendingActivities?.find(({ activityType }) => !BACKGROUND.includes(activityType?.name ?? ''));
}

/** What the pending activity last said. The SDK leaves both as the server has them. */
async function textsOf({ options }: Client, description: WorkflowExecutionDescription) {
  const { heartbeatDetails, lastFailure } = activityOf(description) ?? {};
  const [codec] = options.loadedDataConverter.payloadCodecs;
  const context = { type: 'workflow', namespace: options.namespace, workflowId: description.workflowId } as const;
  const payloads = [heartbeatDetails?.payloads?.[0] ?? {}, lastFailure?.encodedAttributes ?? {}];
  const [heartbeat, failure] = ((await codec?.decode(payloads, context)) ?? payloads).map(({ data }) =>
    parseJson(Buffer.from(data ?? []).toString()),
  );
  return {
    doing: dig(heartbeat, 'doing') as string | undefined,
    failure: (codec ? dig(failure, 'message') : lastFailure?.message) as string | undefined,
  };
}

function pendingWorkOf(
  { runId, historyLength, raw }: WorkflowExecutionDescription,
  { doing, failure }: Awaited<ReturnType<typeof textsOf>>,
): Omit<PendingWork, 'sign' | 'unservedMs' | 'quietMs'> & { waiting: boolean } {
  const task = raw.pendingWorkflowTask;
  const activity = activityOf({ raw });
  const started = activity?.state === ACTIVITY_STARTED;
  return {
    version: `${runId}/${historyLength}/${activity?.attempt}`,
    deciding: Boolean(task),
    acting: Boolean(activity),
    doing: failure && !(started && doing) ? `Trying again: ${failure}` : doing,
    waiting: task ? task.state !== TASK_STARTED : Boolean(activity) && !started && !activity?.nextAttemptScheduleTime,
    failing: (task?.attempt ?? 0) > 3,
  };
}
