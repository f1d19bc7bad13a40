import { type Cause, Refusal, refusal } from '../../api/errors.js';
import { type Advice, advice, type Control, control, joined, remedyOf, textOf } from '../../api/remedies.js';
import type { RunStatus, RunView } from '../../api/run.js';
import { type ClusterPage, FleetMessage, type FleetStatus } from '../../fleet/state.js';
import { seemsIdle } from '../../run/lock/lease.js';
import { readLockTable } from '../../run/lock/table.js';
import { nextActions } from '../../workflows/run/state.js';
import type { RunWorkflow } from '../temporal/runs.js';
import type { Backend, Queried } from './backend.js';
import type { KnownRun } from './known.js';
import { finishHere, lastView, noWorker, noWorkerFor, watchWorkers } from './no-worker.js';
import { directly, type Target } from './target.js';

/** Long enough for a large fleet, and for an embedded worker to get past the task that a killed one held. */
const SLOW_QUERY_MS = 20_000;

/** A run's view from the cluster, or its fuller status from the workflow. `noWorker`: it should be moving, and is not. */
export type ShownStatus = RunView & Partial<RunStatus> & { noWorker?: true };

/**
 * The workflow knows best while a worker runs it; otherwise the lock does, or else the workflow's history.
 * `unserved` says that no worker answered, so that `status` is what was recorded last.
 */
export async function statusOf(
  backend: Backend,
  { run, phase, lock, workflow, terminated }: KnownRun,
  withinMs = backend.role === 'client' ? undefined : SLOW_QUERY_MS,
): Promise<{ status?: ShownStatus; unserved?: Cause }> {
  // To ask an embedded worker that has not begun would set its runs going.
  if (!workflow || (lock && backend.role === 'owner' && !backend.working))
    return { status: lock && (await withoutWorkflow(backend.target, lock.view, terminated)) };
  backend.work();
  const live = workflow.silent ? undefined : await backend.query<RunStatus>(workflow, withinMs);
  if (live) return { status: live.run === run ? live : lock?.view };
  if (await isUnanswerable(backend, workflow)) return {};
  const unserved = noWorker(workflow.taskQueue);
  const last = lock?.view ?? (workflow.open ? await lastView(backend, workflow.workflowId) : undefined);
  if (!last || backend.role !== 'client') return { status: lock?.view, unserved };
  const startOne = joined([unserved.message, remedyOf(unserved)]);
  const view = { ...last, phase };
  // A run that has stopped needs its operator first, and one that waits for its window holds nothing up.
  if (phase !== 'running') return { status: withNext(view, [startOne, ...nextActions(view)]), unserved };
  const takeOver = advice`Or finish it from here, with its management cluster as your kubeconfig's context: ${finishHere(view)}`;
  return { status: { ...withNext(view, [startOne, takeOver]), noWorker: true }, unserved };
}

/** After a query with no answer: a worker is there, and cannot replay the history that an earlier release has closed. */
async function isUnanswerable(backend: Backend, { open, taskQueue }: RunWorkflow): Promise<boolean> {
  return !open && backend.hasPollers(taskQueue);
}

export function noStatus(): Refusal {
  return refusal('run/ended', 'The run has ended, and its workflow gives no status.', '`pawl history` has its record.');
}

/** A run of which only the lock is at hand. A control starts a workflow that takes it over. */
async function withoutWorkflow(target: Target, view: RunView, terminated?: true): Promise<ShownStatus> {
  const { run, mode, blocked, controllersDown } = view;
  const undoing: Control[] = mode !== 'upgrade' ? [] : blocked?.noRollback ? ['abort'] : ['abort', 'rollback'];
  const shown = { ...view, accepts: ['resume', ...undoing] satisfies Control[] };
  if (view.next.length > 0) return withNext(shown, nextActions(view));
  const resume = control('resume', run);
  if (terminated) return withNext(shown, [advice`It keeps its lock, and nothing is working on it. Go on: ${resume}`]);
  if (controllersDown && (await isAbandoned(target, run))) {
    const next = advice`No worker is active on this run, and its controllers are down. Go on with it: ${resume}`;
    return { ...withNext(shown, [next]), noWorker: true };
  }
  return withNext(shown, [advice`Nothing here is working on this run. Unless another machine is, go on: ${resume}`]);
}

/** Only a command with the cluster's kubeconfig can see whether another machine renews the run's lease. */
async function isAbandoned(target: Target, run: string): Promise<boolean> {
  if (target.mode === 'client') return false;
  return directly(target, { progress: () => {} }, async ({ kube, signal }) => {
    const lock = (await readLockTable(kube)).locks.find((each) => each.run === run);
    return lock !== undefined && seemsIdle(kube, lock, signal);
  });
}

function withNext<View extends RunView>(view: View, nextAdvice: Advice[]): View {
  return { ...view, next: nextAdvice.map((each) => textOf(each)), nextAdvice };
}

export async function fleetStatus(backend: Backend, fleet: RunWorkflow): Promise<FleetStatus> {
  const over = new AbortController();
  // A large fleet may take long to answer, but its runs do not.
  const silence = new Promise<undefined>((resolve) => {
    void watchWorkers(backend, fleet.workflowId, over.signal, async (taskQueue) => {
      if (taskQueue === fleet.taskQueue) resolve(undefined);
    });
  });
  const answer = backend.query<FleetStatus>(fleet, SLOW_QUERY_MS);
  const status = await Promise.race([answer, silence]).finally(() => over.abort());
  if (status) return withEveryCluster(backend, fleet, status);
  throw (await isUnanswerable(backend, fleet)) ? noStatus() : new Refusal(await noWorkerFor(backend, fleet.workflowId));
}

/** One payload holds only the first few hundred clusters. */
export async function withEveryCluster<Report extends ClusterPage>(backend: Backend, fleet: Queried, report: Report) {
  let whole = report;
  while (whole.nextOffset !== undefined) {
    const page = await backend.query<ClusterPage>(fleet, SLOW_QUERY_MS, FleetMessage.clusters, {
      offset: whole.nextOffset,
    });
    if (!page) break;
    whole = { ...whole, clusters: [...whole.clusters, ...page.clusters], nextOffset: page.nextOffset };
  }
  return whole;
}
