import { type Cause, cause } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { RunResult, RunStatus } from '../../api/run.js';
import type { FleetResult, FleetStatus } from '../../fleet/state.js';
import type { WorkflowRef } from '../temporal/runs.js';
import { type Backend, QUERY_MS } from './backend.js';
import { needsOperator } from './known.js';
import { noteNoWorker, StatusQueries, UNSERVED_MS, watchWorkers } from './no-worker.js';
import { withEveryCluster } from './status.js';
import { type PendingWork, watch } from './watch.js';

const FLEET_QUERY_MS = 20_000;
const MODE_OF_OUTCOME: Record<string, string> = { done: 'upgrade', aborted: 'abort', rolledBack: 'rollback' };

/** A run that has ended, or one that waits for an operator. */
export type Stop = { result: RunResult } | { status: RunStatus };

/** Shows a run's progress until it stops. `outdated` knows a halt that the operator has just answered. */
export async function follow(
  backend: Backend,
  ref: WorkflowRef,
  outdated: (status: RunStatus) => boolean = () => false,
): Promise<Stop> {
  const { observer } = backend;
  const over = new AbortController();
  const queries = new StatusQueries<RunStatus>(backend, ref.workflowId, QUERY_MS, over.signal);
  let status: RunStatus | undefined;

  async function onPoll(pending: PendingWork): Promise<RunStatus | undefined> {
    if (pending.failing) observer.noteOnce(`The workflow's code keeps failing; see ${backend.log}.`);
    // Unmoved since the query, with nothing pending: the halt is final, and the cluster has been told of it.
    const settled = pending.version === queries.answered && !pending.deciding && !pending.acting;
    // A stopped run that is failing has an accepted control, and keeps asking the cluster about it.
    if (settled && status && needsOperator(status) && !status.waiting?.failing && !outdated(status)) return status;
    const news = await queries.news(pending, pending.unservedMs > UNSERVED_MS);
    if (over.signal.aborted) return undefined;
    if (news) observer.show(news);
    status = news ?? status;
    if (!status?.step) observer.doing(pending.doing);
    return undefined;
  }

  backend.work();
  try {
    const watching = watch<RunResult, RunStatus>(backend, ref, onPoll, () => interruptionOf(backend, status));
    const watched = await watching.finally(() => over.abort());
    if ('early' in watched) return { status: watched.early };
    const { result } = watched;
    const mode = MODE_OF_OUTCOME[result.outcome];
    // A query would have to replay the closed workflow, so it is made only for steps that were never seen.
    const known = status?.step && status.mode === mode && (mode === 'upgrade' || status.phase === 'running');
    const last = known && status ? allDone(status) : mode && (await backend.query<RunStatus>(ref));
    if (last) observer.show(last);
    return { result };
  } finally {
    observer.end();
  }
}

/** Shows a fleet whenever it has moved, until it ends or waits for an operator. */
export async function followFleet(backend: Backend, ref: WorkflowRef): Promise<FleetResult | FleetStatus> {
  const { workflowId } = ref;
  const over = new AbortController();
  const queries = new StatusQueries<FleetStatus>(backend, workflowId, FLEET_QUERY_MS, over.signal);
  let status: FleetStatus | undefined;

  async function onPoll(pending: PendingWork): Promise<FleetStatus | undefined> {
    // Under a large fleet, tasks also wait for a worker that is only busy.
    const news = await queries.news(pending, pending.unservedMs > UNSERVED_MS && !status);
    if (!news || news.phase === 'finished') return undefined;
    status = news;
    backend.observer.showFleet(news);
    return needsOperator(news) ? news : undefined;
  }

  void watchWorkers(backend, workflowId, over.signal, (queue) => noteNoWorker(backend, workflowId, queue, over.signal));
  const watching = watch<FleetResult, FleetStatus>(backend, ref, onPoll, () => interruptionOf(backend, status));
  const watched = await watching.finally(() => over.abort());
  return withEveryCluster(backend, ref, 'early' in watched ? watched.early : watched.result);
}

function allDone(status: RunStatus): RunStatus {
  const steps = status.steps.map((step) => ({ ...step, state: 'done' as const }));
  return { ...status, phase: 'finished', waiting: undefined, steps };
}

function interruptionOf({ isAlone }: Backend, status: Pick<RunStatus, 'run' | 'controllersDown'> | undefined): Cause {
  const run = status ? say`Run ${{ run: status.run }}` : 'The run';
  return isAlone
    ? cause(
        'interrupted/run-stopped',
        say`Interrupted. ${run} has stopped${status?.controllersDown ? ', with controllers down' : ''}.`,
        'Run the same command again to resume it, or `pawl abort` to give it up safely.',
      )
    : cause(
        'interrupted/run-goes-on',
        say`Interrupted. ${run} goes on without this command.`,
        'Run the same command to follow it again. `pawl pause` and `pawl abort` stop it safely.',
      );
}
