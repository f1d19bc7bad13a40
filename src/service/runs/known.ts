/** A run as the cluster's locks and records and Temporal's workflows together describe it. Pure. */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { ClusterRuns, RunMemo, RunView } from '../../api/run.js';
import { didYouMean } from '../../api/suggest.js';
import type { RunWorkflow } from '../temporal/runs.js';

export interface KnownRun extends RunMemo {
  type: string;
  /** When it ended or, if it has not, when it started. */
  time: string;
  lock?: ClusterRuns['unfinished'][number];
  /** On this Temporal server; perhaps closed. `silent`: it was asked just now, and no worker answered. */
  workflow?: RunWorkflow & { silent?: boolean };
  /** Its workflow was ended from outside, so `phase` is the last that it reported. */
  terminated?: true;
}

export function needsOperator({ phase }: Pick<RunView, 'phase'>): boolean {
  return phase === 'blocked' || phase === 'paused' || phase === 'awaitingApproval';
}

export function isUnfinished({ lock, workflow, phase }: KnownRun): boolean {
  return lock !== undefined || (workflow?.open === true && phase !== 'finished');
}

export function isTerminated({ open, memo }: RunWorkflow): boolean {
  return !open && !memo?.outcome;
}

/** The run with this id or, with none, the only unfinished one, if there is one. */
export function choose(runs: KnownRun[], id: string | undefined): KnownRun | undefined {
  if (id !== undefined) {
    const named = runs.find(({ run, lock, workflow }) =>
      [run, lock?.view.workflowId, workflow?.workflowId].includes(id),
    );
    if (named) return named;
    const ids = runs.map(({ run }) => run);
    const usual = '`pawl list` shows the runs. For one that another Temporal server started, give --cluster too.';
    throw refusal('run/not-found', say`There is no run "${{ run: id }}" here.`, didYouMean(id, ids) ?? usual);
  }
  const unfinished = runs.filter(isUnfinished);
  if (unfinished.length <= 1) return unfinished[0];
  const listed = unfinished.map(({ run, workload, phase }) => `${run} (${workload ? `${workload}, ` : ''}${phase})`);
  const message = say`There are ${{ count: unfinished.length }} unfinished runs: ${listed.join(', ')}.`;
  throw refusal('run/ambiguous', message, 'Name the one that you mean.');
}

/** What `-o json` and the console's list show of it. */
export function summaryOf(known: KnownRun) {
  const { lock, workflow, ...shown } = known;
  const workflowId = lock?.view.workflowId ?? workflow?.workflowId;
  const startedAt = lock?.view.startedAt ?? workflow?.startedAt ?? known.time;
  return { ...shown, unfinished: isUnfinished(known), startedAt, workflowId };
}

export type RunSummary = ReturnType<typeof summaryOf>;
