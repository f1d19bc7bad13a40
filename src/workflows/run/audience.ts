import { patched, workflowInfo } from '@temporalio/workflow';
import type { Outcome, RunNotice } from '../../api/run.js';

const SCHEDULED_BY = { name: 'TemporalScheduledById', type: 'KEYWORD' } as const;

export interface Occasion {
  scheduled: boolean;
  planOnly: boolean;
  /** Its first plan was refused for nothing but mistakes in the request. */
  mistaken: boolean;
}

export function isScheduled(): boolean {
  return Boolean(workflowInfo().typedSearchAttributes.get(SCHEDULED_BY));
}

/** Whoever asks for a dry run, or mistypes a request, gets the answer. Nobody waits for a schedule's. */
export function isNews(
  outcome: Outcome,
  { scheduled, planOnly, mistaken }: Occasion,
): outcome is Outcome & RunNotice['event'] {
  if (outcome === 'nothingToDo' || outcome === 'superseded') return false;
  return scheduled || !(planOnly || mistaken) || !patched('quiet-dry-runs');
}
