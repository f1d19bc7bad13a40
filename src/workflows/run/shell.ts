/** What a run on one cluster and a fleet's run both do towards Temporal. */
import {
  ApplicationFailure,
  allHandlersFinished,
  condition,
  defineUpdate,
  patched,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { refused } from '../../api/endings.js';
import { type Cause, describeCause, FailureType } from '../../api/errors.js';
import { LARGEST_MESSAGE, LONGEST_NAME, overLimit } from '../../api/limits.js';
import type { ControlAnswer, ControlRequest, Ending, RunMemo, RunNotice, RunView } from '../../api/run.js';
import { isNews, type Occasion } from './audience.js';

export type BareView = Omit<RunView, 'type' | 'next'>;

export function now(): string {
  return new Date().toISOString();
}

export function startingView(noun: string, cluster: string): BareView {
  return {
    run: `${noun}-${now().slice(0, 10).replaceAll('-', '')}-${uuid4().slice(0, 8)}`,
    cluster,
    workflowId: workflowInfo().workflowId,
    startedAt: now(),
    phase: 'planning',
    since: now(),
    mode: 'upgrade',
    controllersDown: false,
  };
}

/** Shows the phase in Temporal's list of workflows: in the memo, and in the search attributes that the server knows. */
export function listPhase({ run, cluster, workload, phase, outcome }: BareView, searchAttributes: string[] = []): void {
  upsertMemo({ pawl: { run, cluster, workload, phase, outcome } satisfies RunMemo });
  const known = Object.entries({ PawlCluster: cluster, PawlPhase: outcome ?? phase })
    .filter(([name]) => searchAttributes.includes(name))
    .map(([name, value]) => ({ key: { name, type: 'KEYWORD' as const }, value }));
  if (known.length > 0) upsertSearchAttributes(known);
}

/** A control is an update. One that meets an objection is refused, and leaves nothing in the history. */
export function handleControl<Request>(
  name: string,
  objectionTo: (request: Request) => string | false | undefined,
  act: (request: Request) => ControlAnswer | Promise<ControlAnswer>,
): void {
  setHandler(defineUpdate<ControlAnswer, [Request]>(name), act, {
    validator: (request) => {
      const objection = objectionToSize(request) ?? objectionTo(request);
      if (objection) throw ApplicationFailure.nonRetryable(objection, FailureType.refused);
    },
  });
}

function objectionToSize(request: unknown): string | undefined {
  const by = (request as ControlRequest | null | undefined)?.by;
  if (typeof by === 'string' && by.length > LONGEST_NAME) return `"by" has at most ${LONGEST_NAME} characters.`;
  const cause = overLimit('The message', request, LARGEST_MESSAGE);
  return cause && describeCause(cause);
}

/** An input too large to be checked by an activity, or to be kept. A run of an earlier release may have taken one. */
export function endingOfOversized(cause: Cause | undefined): Ending | undefined {
  return cause && patched('limit-inputs') ? refused([cause]) : undefined;
}

/** Returns a success, and fails the workflow with any other result. */
export async function conclude<Result extends Ending>(
  result: Result,
  run: { notify(event: RunNotice['event'], message: string): Promise<void> },
  occasion: Occasion,
): Promise<Result> {
  const { outcome, message } = result;
  await condition(allHandlersFinished);
  if (isNews(outcome, occasion)) await run.notify(outcome, message);
  if (outcome === 'done' || outcome === 'nothingToDo' || outcome === 'planned') return result;
  throw ApplicationFailure.nonRetryable(message, FailureType[outcome], result);
}

export function waitAtMost(ms: number, interrupted: () => boolean): Promise<unknown> {
  return Number.isFinite(ms) ? condition(interrupted, ms) : condition(interrupted);
}
