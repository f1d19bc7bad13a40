/** The runs that a command can know of: the cluster's claims and records, joined with Temporal's workflows. */
import type { ClusterRuns, RunMemo } from '../../api/run.js';
import { didYouMean } from '../../api/suggest.js';
import { workloadOfScope } from '../../run/lock/table.js';
import { runRefusal } from '../../service/temporal/calls.js';
import {
  describeRunWorkflow,
  listRunWorkflows,
  MOST_CLOSED_SEARCHED,
  openRunWorkflows,
  type RunWorkflow,
} from '../../service/temporal/runs.js';
import type { Backend } from './backend.js';

export interface KnownRun extends RunMemo {
  type: string;
  /** When it ended or, if it has not, when it started. */
  time: string;
  claim?: ClusterRuns['unfinished'][number];
  /** On this Temporal server; perhaps closed. */
  workflow?: RunWorkflow;
  /** Its workflow was ended from outside, so `phase` is how it last stood. */
  terminated?: true;
}

export interface Search {
  cluster?: string;
  /** A run's id, or its workflow's. */
  id?: string;
  /** How many closed workflows are wanted. */
  closed: number;
}

export function isUnfinished({ claim, workflow, phase }: KnownRun): boolean {
  return claim !== undefined || (workflow?.open === true && phase !== 'finished');
}

export function isTerminated({ open, memo }: RunWorkflow): boolean {
  return !open && !memo?.outcome;
}

function isCalled({ run, claim, workflow }: KnownRun, id: string): boolean {
  return [run, claim?.view.workflowId, workflow?.workflowId].includes(id);
}

/** Open ones first, then closed ones from the newest. */
export function workflowsOf(backend: Backend, { cluster, id, closed }: Search): Promise<RunWorkflow[]> {
  // An embedded server has one cluster's runs, under whatever names. A fleet that is named by its id is on no one cluster.
  const matches = ({ memo, workflowId, type }: RunWorkflow) =>
    memo !== undefined &&
    (backend.role !== 'client' ||
      cluster === undefined ||
      memo.cluster === cluster ||
      (id !== undefined && type === 'upgradeFleet')) &&
    (id === undefined || memo.run === id || workflowId === id);
  return backend.call(async (client) => {
    const found: RunWorkflow[] = backend.role === 'client' ? [] : (await openRunWorkflows(client)).filter(matches);
    if (backend.role === 'client')
      for await (const each of listRunWorkflows(client, 'open')) if (matches(each)) found.push(each);
    const wanted = found.length + closed;
    let searched = 0;
    if (closed === 0 || (id !== undefined && found.length > 0)) return found;
    for await (const each of listRunWorkflows(client, 'closed')) {
      if (matches(each)) found.push(each);
      if (found.length === wanted || ++searched === MOST_CLOSED_SEARCHED) break;
    }
    return found;
  });
}

/** Unfinished runs first, then from the newest. Where the cluster and Temporal differ, the cluster is right. */
export async function knownRuns(
  backend: Backend | undefined,
  workflows: RunWorkflow[],
  ...clusters: (ClusterRuns | undefined)[]
): Promise<KnownRun[]> {
  const runs = new Map<string, KnownRun>();
  for (const workflow of workflows) {
    const { memo, type, startedAt, closedAt } = workflow;
    const terminated = isTerminated(workflow) || undefined;
    if (memo && !runs.has(memo.run))
      runs.set(memo.run, { ...memo, type, time: closedAt ?? startedAt, workflow, terminated });
  }
  for (const inCluster of clusters) if (inCluster) await addFromCluster(runs, inCluster, backend);
  return [...runs.values()].sort(
    (a, b) => Number(isUnfinished(b)) - Number(isUnfinished(a)) || b.time.localeCompare(a.time),
  );
}

async function addFromCluster(
  runs: Map<string, KnownRun>,
  { cluster, finished, unfinished }: ClusterRuns,
  backend?: Backend,
) {
  for (const { run, type, scope, outcome, finishedAt } of finished) {
    const known = runs.get(run)?.workflow;
    const workflow = known?.memo?.outcome === outcome ? known : undefined;
    const workload = workloadOfScope(scope);
    runs.set(run, { run, type, cluster, workload, phase: 'finished', outcome, time: finishedAt, workflow });
  }
  for (const claim of unfinished) {
    const { run, type, workload, phase, startedAt, workflowId } = claim.view;
    // Temporal's list lags, and the id may since have gone to another run.
    const current = await backend?.call((client) => describeRunWorkflow(client, workflowId));
    const workflow = current?.open && current.memo?.run === run ? current : undefined;
    runs.set(run, {
      run,
      type,
      cluster,
      workload,
      phase: workflow?.memo?.phase ?? phase,
      time: startedAt,
      claim,
      workflow,
      terminated: (current?.memo?.run === run && isTerminated(current)) || undefined,
    });
  }
}

/** The run with this id or, with none, the only unfinished one, if there is one. */
export function choose(runs: KnownRun[], id: string | undefined): KnownRun | undefined {
  if (id !== undefined) {
    const named = runs.find((each) => isCalled(each, id));
    if (named) return named;
    const ids = runs.map(({ run }) => run);
    const usual = '`pawl list` shows the runs. One that another Temporal server started is found only by its cluster.';
    throw runRefusal(`There is no run "${id}" here.`, didYouMean(id, ids) ?? usual);
  }
  const unfinished = runs.filter(isUnfinished);
  if (unfinished.length <= 1) return unfinished[0];
  const listed = unfinished
    .map(({ run, workload, phase }) => `${run} (${workload ? `${workload}, ` : ''}${phase})`)
    .join(', ');
  throw runRefusal(`There are ${unfinished.length} unfinished runs: ${listed}.`, 'Name the one that you mean.');
}

/** What `-o json` shows of it. */
export function summaryOf(known: KnownRun) {
  const { run, type, cluster, workload, phase, outcome, time, claim, workflow, terminated } = known;
  const workflowId = claim?.view.workflowId ?? workflow?.workflowId;
  return {
    run,
    type,
    cluster,
    workload,
    phase,
    outcome,
    unfinished: isUnfinished(known),
    terminated,
    time,
    workflowId,
  };
}

export type RunSummary = ReturnType<typeof summaryOf>;
