import { Message, type RunResult, type RunStatus, type RunView } from '../../api/run.js';
import { query } from '../../service/temporal/calls.js';
import type { WorkflowRef } from '../../service/temporal/runs.js';
import type { Progress } from '../progress.js';
import { Asking, QUERY_MS, UNSERVED_MS } from './asking.js';
import type { Backend } from './backend.js';
import { lastView, unservedText } from './unserved.js';
import { type PendingWork, watch } from './watch.js';

const MODE_OF_OUTCOME: Record<string, string> = { done: 'upgrade', aborted: 'abort', rolledBack: 'rollback' };

/** A run that has ended, or one that waits for an operator. */
export type Stop = { result: RunResult } | { status: RunStatus };

export function needsOperator({ phase }: Pick<RunView, 'phase'>): boolean {
  return phase === 'blocked' || phase === 'paused' || phase === 'awaitingApproval';
}

/** Undefined where no worker answers. */
export function queryStatus(backend: Backend, workflowId: string, withinMs = QUERY_MS): Promise<RunStatus | undefined> {
  return query(backend, workflowId, withinMs, Message.status);
}

/** Shows a run's progress until it stops. `outdated` knows a halt that the operator has just answered. */
export async function follow(
  backend: Backend,
  ref: WorkflowRef,
  progress: Progress,
  outdated: (status: RunStatus) => boolean = () => false,
): Promise<Stop> {
  let status: RunStatus | undefined;
  let asked = '';
  let over = false;

  const asking = new Asking<RunStatus>(backend, ref.workflowId, QUERY_MS, async () => {
    const text = unservedText(backend, await lastView(backend, ref.workflowId));
    if (!over) progress.noteOnce(text);
  });

  async function onPoll(pending: PendingWork): Promise<RunStatus | undefined> {
    await asking.checkWorker(pending, pending.unservedMs > UNSERVED_MS);
    if (pending.failing) progress.noteOnce(`The workflow's code keeps failing; see ${backend.log}.`);
    // Unmoved since the query, with nothing pending: the halt is final, and the cluster has been told of it.
    const settled = pending.version === asked && !pending.deciding && !pending.acting;
    // A stopped run that is failing has an accepted control, and keeps asking the cluster about it.
    if (settled && status && needsOperator(status) && !status.waiting?.failing && !outdated(status)) return status;
    if (pending.version !== asked && !pending.deciding) {
      const answer = await asking.status(pending);
      if (over || !answer) return undefined;
      status = answer;
      asked = pending.version;
      progress.show(status);
    }
    if (!status?.step) progress.doing(pending.doing);
    return undefined;
  }

  backend.work();
  try {
    const interrupted = () => howToResume(backend, status);
    const watched = await watch<RunResult, RunStatus>(backend, ref, {
      onPoll,
      interrupted,
      note: progress.note,
    }).finally(() => {
      over = true;
    });
    if ('early' in watched) return { status: watched.early };
    const { result } = watched;
    const mode = MODE_OF_OUTCOME[result.outcome];
    // A query would have to replay the closed workflow, so it is made only for steps that were never seen.
    const known = status?.step && status.mode === mode && (mode === 'upgrade' || status.phase === 'running');
    const last = known && status ? allDone(status) : mode && (await queryStatus(backend, ref.workflowId));
    if (last) progress.show(last);
    return { result };
  } finally {
    progress.end();
  }
}

function allDone(status: RunStatus): RunStatus {
  return {
    ...status,
    phase: 'finished',
    waiting: undefined,
    steps: status.steps.map((step) => ({ ...step, state: 'done' })),
  };
}

export function goesOn(run: string) {
  return {
    message: `Interrupted. ${run} goes on without this command.`,
    remedy: 'Run the same command to follow it again. `pawl pause` and `pawl abort` stop it safely.',
  };
}

function howToResume({ isAlone }: Backend, status: RunStatus | undefined) {
  const run = status ? `Run ${status.run}` : 'The run';
  if (!isAlone) return goesOn(run);
  return {
    message: `Interrupted. ${run} stands still${status?.controllersDown ? ', with controllers down' : ''}.`,
    remedy: 'Run the same command again to resume it, or `pawl abort` to give it up safely.',
  };
}
