import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { ClusterRuns, RunView } from '../../api/run.js';
import { concurrently } from '../../kube/concurrently.js';
import { grouped } from '../../lib/grouped.js';
import { workloadOfScope } from '../../run/lock/table.js';
import { stateText } from '../../terminal/output.js';
import { StateFolder } from '../embedded/state.js';
import { listRunWorkflows, openRuns, openRunWorkflows, type RunWorkflow, workflowsMarked } from '../temporal/runs.js';
import type { Backend } from './backend.js';
import { isTerminated, isUnfinished, type KnownRun } from './known.js';
import { noteNoWorker } from './no-worker.js';
import { CLUSTERS_AT_ONCE, listRuns } from './read.js';
import { type LocalTarget, localTargetOf } from './target.js';

/** How far back anyone looks for a run that has ended. */
const MOST_CLOSED_SEARCHED = 2000;
const NAME_CHECK_MS = 3000;

export interface Search {
  /** `list` and `status` must leave every run where it is; a control is about to move one. */
  purpose: 'list' | 'status' | 'control';
  /** A run's id, or its workflow's. */
  id?: string;
  /** How many closed workflows are wanted. */
  closed: number;
  only?(workflow: RunWorkflow): Promise<boolean>;
  /** The management clusters to ask for `id`, if Temporal has no such run. */
  among?: string[];
  /** How long to wait for the cluster of a terminated run. Default: until it answers or fails. */
  patienceMs?: number;
}

type Workflows = NonNullable<KnownRun['workflow']>[];

/** Unfinished runs first, then from the newest. */
export async function find(backend: Backend, search: Search): Promise<KnownRun[]> {
  const { target, observer } = backend;
  const { purpose, id } = search;
  if (target.mode === 'embedded' && !backend.role) return findHere(backend, target, search);
  if (purpose !== 'list' && id === undefined && target.cluster === undefined) {
    throw refusal(
      'usage/no-run',
      'A Temporal server is configured, so you must say which run you mean.',
      'Name the run or the fleet run by its id, which `pawl list` shows. Or give --cluster NAME, or add --embedded to use your own kubeconfig.',
    );
  }
  const workflows: Workflows = await workflowsOf(backend, search);
  const [named] = id === undefined ? [] : workflows;
  // An open workflow knows its state, also while its cluster is down. A fleet is in no cluster.
  if (named && (named.open || named.type === 'upgradeFleet' || (purpose === 'status' && hasEnded(named))))
    return joinRuns(backend, workflows, []);
  const cluster = target.cluster ?? named?.memo?.cluster;
  if (cluster === undefined) return joinRuns(backend, workflows, await searchClusters(backend, workflows, search), id);

  const first = purpose === 'list' ? undefined : workflows.find(({ open, type }) => open && type !== 'upgradeFleet');
  if (first && !(await backend.query(first))) {
    first.silent = true;
    if (purpose === 'status') return joinRuns(backend, workflows, []);
    await noteNoWorker(backend, first.workflowId);
  }
  const inCluster = await listRuns(backend, cluster, undefined, onlyRunOf(search)).catch((error: unknown) => {
    const helps = purpose === 'control' ? workflows.some(({ open }) => open) : workflows.length > 0;
    if (!helps || !(error instanceof Refusal)) throw error;
    observer.noteOnce(`Only Temporal's runs are known: "${cluster}" cannot be read. ${error.causes[0]?.message}`);
    return [];
  });
  const runs = await joinRuns(backend, workflows, [inCluster].flat(), id);
  if (purpose === 'control' && id === undefined && !runs.some(isUnfinished)) await noteOpenFleets(backend);
  return runs;
}

/** `id` is a run's or its workflow's. With none, it is the open fleet, else the latest. */
export async function findFleet(backend: Backend, id: string | undefined): Promise<RunWorkflow> {
  const fleets = await workflowsOf(backend, { id, closed: 1 }, 'upgradeFleet');
  const open = fleets.filter((each) => each.open).map(({ memo, workflowId }) => memo?.run ?? workflowId);
  if (open.length > 1)
    throw refusal('usage/several-fleets', 'Several fleet runs are open.', `Name one: ${open.join(', ')}.`);
  if (fleets[0]) return fleets[0];
  const message = id === undefined ? 'There has been no fleet run.' : say`There is no fleet run "${{ run: id }}".`;
  throw refusal('run/no-fleet', message, 'See `pawl list`.');
}

/** The embedded server is started only where it may know more than the cluster, or has a run to move. */
async function findHere(backend: Backend, target: LocalTarget, search: Search): Promise<KnownRun[]> {
  const { purpose, id } = search;
  const inCluster = await listRuns(backend, target.cluster, undefined, onlyRunOf(search));
  const state = new StateFolder(process.env, inCluster.uid);
  const controls = purpose === 'control';
  if (!state.mayHoldLocklessRuns() && !(controls && inCluster.unfinished.length > 0))
    return joinRuns(backend, [], [inCluster]);
  const clusters = controls ? (await localTargetOf(target.flags, await state.savedSources())).clusters : undefined;
  await backend.embed({ clusters });
  return joinRuns(backend, await workflowsOf(backend, { closed: 0 }), [inCluster], id);
}

/** A control has to know of the other runs too. */
function onlyRunOf({ purpose, id }: Search): string | undefined {
  return purpose === 'status' ? id : undefined;
}

/** The run went no further anywhere else. */
function hasEnded({ memo }: RunWorkflow): boolean {
  return memo?.outcome !== undefined && memo.outcome !== 'superseded';
}

/** Open ones first, then closed ones from the newest. */
async function workflowsOf(backend: Backend, { id, closed, only }: Omit<Search, 'purpose'>, ofType?: string) {
  // An embedded server has one cluster's runs, under whatever names. A fleet that is named by its id is on no one cluster.
  const cluster = backend.role === 'client' ? backend.target.cluster : undefined;
  const isHere = ({ memo, type }: RunWorkflow) =>
    memo && (cluster === undefined || memo.cluster === cluster || (id !== undefined && type === 'upgradeFleet'));
  const matches = async (each: RunWorkflow) =>
    (ofType ? each.type === ofType : isHere(each)) &&
    (id === undefined || each.memo?.run === id || each.workflowId === id) &&
    (!only || (await only(each)));

  // Temporal's list lags, so a workflow that can be named is asked for directly.
  const direct = id ? await backend.describe(backend.lastSeen.get(id)?.workflowId ?? id) : undefined;
  const latest = direct && (await matches(direct)) ? [direct] : [];
  if (latest.some((each) => each.open || hasEnded(each))) return latest;
  return backend.call(async (client) => {
    const found: RunWorkflow[] = [];
    // One that went on may have done so under a worker that does not mark its workflows.
    const [marked] = id && backend.role === 'client' ? await workflowsMarked(client, id) : [];
    const isCurrent = marked && marked.runId !== direct?.runId && (marked.open || (closed > 0 && hasEnded(marked)));
    if (isCurrent && (await matches(marked))) return [marked];
    const open = backend.role === 'client' ? listRunWorkflows(client, 'open', ofType) : await openRunWorkflows(client);
    for await (const each of open) {
      if (each.runId !== direct?.runId && (await matches(each))) found.push(each);
      if (id !== undefined && found.length > 0) return found;
    }
    if (closed === 0) return found;
    const wanted = found.length + closed;
    let searched = 0;
    for await (const each of listRunWorkflows(client, 'closed', ofType)) {
      if (await matches(each)) found.push(each);
      if (found.length === wanted || ++searched === MOST_CLOSED_SEARCHED) break;
    }
    return found.length > 0 ? found : latest;
  });
}

/** Only its cluster knows whether a run whose workflow was terminated, or is not here at all, is still unfinished. */
async function searchClusters(backend: Backend, workflows: RunWorkflow[], search: Search) {
  const { id = '', among = [], patienceMs } = search;
  const latest = [...grouped(workflows, ({ memo }) => memo?.run).values()].flatMap((all) => all.slice(0, 1));
  const lost = latest.filter((each) => isTerminated(each) && each.type !== 'upgradeFleet');
  const seenIn = backend.lastSeen.get(id)?.cluster;
  const queues = new Map<string, string | undefined>([
    ...(seenIn && among.includes(seenIn) ? [seenIn] : among).map((cluster) => [cluster, undefined] as const),
    ...lost.map(({ memo, taskQueue }) => [memo?.cluster ?? '', taskQueue] as const),
  ]);
  const wanted = new Set([id, ...lost.map(({ memo }) => memo?.run)]);
  const isWanted = ({ run }: { run: string }) => wanted.has(run);
  const ask = async ([cluster, taskQueue]: [string, string | undefined]) => {
    try {
      const runs = await runsIn(backend, cluster, patienceMs, taskQueue);
      if (!runs) return [];
      const unfinished = runs.unfinished.filter(({ view }) => !id || isWanted(view) || view.workflowId === id);
      return { ...runs, unfinished, finished: runs.finished.filter(isWanted) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const why = error.causes[0]?.message;
      backend.observer.noteOnce(`A terminated run may still lock "${cluster}", which cannot be read. ${why}`);
      return [];
    }
  };
  return (await concurrently(queues, ask, CLUSTERS_AT_ONCE)).flat();
}

/** Undefined where the cluster has not answered within `patienceMs`. */
function runsIn(backend: Backend, cluster: string, patienceMs?: number, taskQueue?: string) {
  const { reading } = backend;
  const answer = reading.get(cluster) ?? listRuns(backend, cluster, taskQueue).finally(() => reading.delete(cluster));
  reading.set(cluster, answer);
  return patienceMs ? Promise.race([answer, sleep(patienceMs, undefined, { ref: false })]) : answer;
}

/** Where the cluster and Temporal differ, the cluster is right. Where `id` names a lock, no other is looked up. */
async function joinRuns(backend: Backend, workflows: Workflows, clusters: ClusterRuns[], id?: string) {
  const runs = new Map<string, KnownRun>();
  for (const workflow of workflows) {
    const { memo, type, startedAt, closedAt } = workflow;
    const terminated = isTerminated(workflow) || undefined;
    if (memo && !runs.has(memo.run))
      runs.set(memo.run, { ...memo, type, time: closedAt ?? startedAt, workflow, terminated });
  }
  for (const inCluster of clusters) {
    const { cluster, finished, unfinished } = inCluster;
    for (const { run, type, scope, outcome, finishedAt } of finished) {
      const known = runs.get(run)?.workflow;
      const workflow = known?.memo?.outcome === outcome ? known : undefined;
      const workload = workloadOfScope(scope);
      runs.set(run, { run, type, cluster, workload, phase: 'finished', outcome, time: finishedAt, workflow });
    }
    const named = unfinished.filter(({ view }) => view.run === id);
    // Of several that nobody has named, none is about to be moved, so Temporal's list serves where it agrees with the lock.
    const listed = ({ run, phase }: RunView) => {
      const workflow = id === undefined && unfinished.length > 1 ? runs.get(run)?.workflow : undefined;
      return workflow?.open && workflow.memo?.phase === phase ? workflow : undefined;
    };
    const holders = await concurrently(named[0] ? named : unfinished, (lock) =>
      holderOf(backend, lock, inCluster, listed(lock.view)),
    );
    for (const holder of holders) runs.set(holder.run, holder);
  }
  for (const { run, cluster, workflow, lock } of runs.values()) {
    const workflowId = workflow?.workflowId ?? lock?.view.workflowId;
    if (workflowId) backend.lastSeen.set(run, { workflowId, cluster });
  }
  return [...runs.values()].sort(
    (a, b) => Number(isUnfinished(b)) - Number(isUnfinished(a)) || b.time.localeCompare(a.time),
  );
}

async function holderOf(
  backend: Backend,
  lock: ClusterRuns['unfinished'][number],
  readAs: ClusterRuns,
  listed?: RunWorkflow,
): Promise<KnownRun> {
  const { run, type, workload, phase, startedAt: time, workflowId } = lock.view;
  const current = listed ?? (backend.role && (await backend.describe(workflowId)));
  // The workflow's id may since have gone to another run.
  const own = current?.memo?.run === run ? current : undefined;
  // The worker may have several names for a cluster, and roles go by the one under which the run was started.
  const startedAs = lock.view.cluster;
  const isAlias = backend.queues.has(startedAs) && (own || !(await namesAnother(backend, startedAs, readAs)));
  const cluster = isAlias ? startedAs : readAs.cluster;
  const workflow = own?.open ? own : undefined;
  const terminated = (own && isTerminated(own)) || undefined;
  return { run, type, cluster, workload, phase: workflow?.memo?.phase ?? phase, time, lock, workflow, terminated };
}

/** A run that was started elsewhere has the name of someone's context, which the worker may use for another cluster. */
async function namesAnother(backend: Backend, name: string, { cluster, uid }: ClusterRuns): Promise<boolean> {
  const named = name === cluster ? undefined : await runsIn(backend, name, NAME_CHECK_MS).catch(() => undefined);
  return named !== undefined && named.uid !== uid;
}

async function noteOpenFleets(backend: Backend): Promise<void> {
  const open = await backend.call((client) => openRuns(client, backend.target.taskQueue));
  for (const { run, cluster, phase } of open.filter(({ type }) => type === 'upgradeFleet')) {
    const hint = 'To control a fleet, give its id in place of --cluster.';
    backend.observer.note(`Run ${run} (${cluster}) is ${stateText(phase)}. ${hint}`);
  }
}
