/** Notices that no worker answers for a run or a fleet, with few queries: Temporal Cloud bills each. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { type Action, advice, command, joined, remedyOf } from '../../api/remedies.js';
import { type RunView, subjectOf } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { dig } from '../../lib/json.js';
import { listRunWorkflows, type RunWorkflow } from '../temporal/runs.js';
import { type Backend, QUERY_MS } from './backend.js';
import { needsOperator } from './known.js';
import { type PendingWork, WorkflowProbe } from './watch.js';

export const UNSERVED_MS = 4000;
/** A worker that comes back to a halted run leaves no trace, so only another query finds it. */
const ASK_AGAIN_MS = 15_000;
/** So many runs of a task queue speak for all. */
const SAMPLE = 5;
/** Pages count batches of events, of which one call of a step makes about four. */
const LATEST_BATCHES = 50;

export function noWorker(taskQueue: string): Cause {
  return cause(
    'no-worker/queue-unserved',
    say`No worker is taking tasks from the task queue "${{ taskQueue }}".`,
    advice`Start \`${command`pawl worker`}\` against this Temporal server, or check the namespace and the task queue (on the command line: --task-queue).`,
  );
}

export function finishHere({ run }: RunView): Action {
  return command`pawl resume ${run} --embedded`;
}

/** That no worker answers on a task queue, by default the workflow's own, and where that leaves controllers down. */
export async function noWorkerFor(backend: Backend, workflowId: string, taskQueue?: string): Promise<Cause> {
  const workflow = await backend.describe(workflowId);
  const queue = taskQueue ?? workflow?.taskQueue ?? backend.target.taskQueue;
  const runs = workflow?.type === 'upgradeFleet' ? await runsOfFleet(backend, workflowId) : [workflow ?? []].flat();
  const waiting = runs.filter((each) => each.taskQueue === queue);
  const views = await concurrently(waiting, (each) => lastView(backend, each.workflowId));
  const down = views.filter((view): view is RunView => Boolean(view?.controllersDown));
  const plain = noWorker(queue);
  if (down.length === 0) return plain;
  const ways = joined(
    down.map((view) => advice`\n  ${subjectOf(view)}: ${finishHere(view)}`),
    '',
  );
  return cause(
    'no-worker/controllers-down',
    say`${{ message: plain.message, facts: plain.facts ?? {} }} Controllers are down on ${down.map((view) => subjectOf(view)).join(', ')}.`,
    advice`${remedyOf(plain) ?? ''} Or finish the run from here, with its management cluster as your kubeconfig's context:${ways}`,
  );
}

export async function noteNoWorker(backend: Backend, workflowId: string, taskQueue?: string, over?: AbortSignal) {
  const { message, remedy } = await noWorkerFor(backend, workflowId, taskQueue);
  if (!over?.aborted) backend.observer.noteOnce(`${message} The run waits for a worker. ${remedy}`);
}

/** Every call of a step carries the run's view, so the history has it. Undefined before the first step. */
export async function lastView(backend: Backend, workflowId: string): Promise<RunView | undefined> {
  const { defaultPayloadConverter } = await import('@temporalio/common');
  const reading = backend.call(async (client) => {
    const request = { namespace: client.options.namespace, execution: { workflowId }, maximumPageSize: LATEST_BATCHES };
    const { history } = await client.withDeadline(Date.now() + QUERY_MS, () =>
      client.workflowService.getWorkflowExecutionHistoryReverse(request),
    );
    for (const event of history?.events ?? []) {
      const call = event.activityTaskScheduledEventAttributes?.input?.payloads?.[0];
      const payload = call ?? event.workflowExecutionStartedEventAttributes?.input?.payloads?.[1];
      const view = payload && dig(defaultPayloadConverter.fromPayload(payload), 'view');
      if (view) return view as RunView;
    }
    return undefined;
  });
  return reading.catch(() => undefined);
}

/** Asks a followed workflow for its status once each time that it has moved, and says when no worker answers. */
export class StatusQueries<Status> {
  /** The `version` at which it last answered. */
  answered = '';
  private unanswered = { sign: '', at: 0 };
  private checked = '';
  private told = '';

  constructor(
    private readonly backend: Backend,
    private readonly workflowId: string,
    private readonly withinMs: number,
    private readonly over: AbortSignal,
  ) {}

  /** Undefined where nothing is new, or no worker answers. `isUnserved` spares the query that would confirm it. */
  async news(pending: PendingWork, isUnserved: boolean): Promise<Status | undefined> {
    const { version, sign, deciding, quietMs } = pending;
    // A worker that has died with a task in hand shows only by its silence.
    if (this.backend.role === 'client' && quietMs > UNSERVED_MS) {
      if (isUnserved) await this.tell(sign);
      else if (this.checked !== sign) {
        this.checked = sign;
        await this.ask(pending);
      }
    }
    const status = deciding || version === this.answered ? undefined : await this.ask(pending);
    if (status) this.answered = version;
    return status;
  }

  private async ask({ sign, acting }: PendingWork): Promise<Status | undefined> {
    const { backend, workflowId, unanswered } = this;
    if (unanswered.sign === sign && (acting || performance.now() - unanswered.at < ASK_AGAIN_MS)) return undefined;
    const answer = await backend.query<Status>({ workflowId }, this.withinMs);
    if (answer || backend.role !== 'client') return answer;
    this.unanswered = { sign, at: performance.now() };
    return void (await this.tell(sign));
  }

  private async tell(sign: string): Promise<void> {
    if (this.told === sign) return;
    this.told = sign;
    await noteNoWorker(this.backend, this.workflowId, undefined, this.over);
  }
}

/** The open runs that the fleet has started, from the oldest. */
function runsOfFleet(backend: Backend, fleetId: string): Promise<RunWorkflow[]> {
  return backend.call(async (client) => {
    const runs: RunWorkflow[] = [];
    for await (const each of listRunWorkflows(client, 'open')) if (each.parentId === fleetId) runs.unshift(each);
    return runs;
  });
}

/**
 * A fleet's own workflow rests while its clusters' runs work, so it is they that show whether a worker lives.
 * Until `signal` aborts, this tells of each task queue on which one of them is not moving and nobody answers.
 */
export async function watchWorkers(
  backend: Backend,
  fleetId: string,
  signal: AbortSignal,
  onSilence: (taskQueue: string) => Promise<void>,
): Promise<void> {
  let probes = new Map<string, WorkflowProbe>();
  const asked = new Map<string, string>();

  async function look(): Promise<void> {
    const moving = (await runsOfFleet(backend, fleetId)).filter(({ memo }) => !memo || !needsOperator(memo));
    const earlier = probes;
    probes = new Map();
    await concurrently(new Set(moving.map(({ taskQueue }) => taskQueue)), async (taskQueue) => {
      const sample = moving.filter((each) => each.taskQueue === taskQueue).slice(0, SAMPLE);
      const states = await concurrently(sample, async ({ workflowId }) => {
        const probe = earlier.get(workflowId) ?? new WorkflowProbe(backend, workflowId);
        probes.set(workflowId, probe);
        return { workflowId, ...(await probe.look()) };
      });
      const still = states.find(({ quietMs = 0 }) => quietMs > UNSERVED_MS);
      if (!still?.sign || asked.get(taskQueue) === still.sign) return;
      if (!(await backend.query(still))) await onSilence(taskQueue);
      asked.set(taskQueue, still.sign);
    });
  }

  while (await sleep(UNSERVED_MS / 2, true, { signal }).catch(() => false)) {
    // The calls about the fleet itself report a server that fails.
    await look().catch(() => {});
  }
}
