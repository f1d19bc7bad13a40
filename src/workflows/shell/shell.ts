import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  patched,
  setCurrentDetails,
  upsertMemo,
  upsertSearchAttributes,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { WorkerSettings } from '../../api/activities.js';
import { refused } from '../../api/endings.js';
import { type Cause, FailureType } from '../../api/errors.js';
import type { Reason } from '../../api/reasons.js';
import { type Advice, textOf } from '../../api/remedies.js';
import {
  type Ending,
  MEMO_FORMAT,
  nextOf,
  type Outcome,
  type Phase,
  type RunMemo,
  type RunNotice,
  type RunView,
  SCHEDULED_BY,
  subjectOf,
} from '../../api/run.js';
import { refuse } from './calls.js';
import { sendNotice } from './notices.js';
import { enterPhase, waitingOn } from './view.js';

/** What a run and a fleet both do towards Temporal and people. Each has its own state machine on top of this. */
export abstract class Shell {
  private noticesInFlight = 0;

  abstract get view(): RunView;
  protected abstract get worker(): WorkerSettings | undefined;
  protected abstract get onlyPlans(): boolean;
  /** What an operator can do now. */
  abstract nextActions(): Advice[];
  /** The last paragraph of what Temporal's UI shows. */
  protected abstract summary(): string | undefined;

  setPhase(phase: Phase): void {
    enterPhase(this.view, phase, now());
    this.listPhase();
    this.describe();
  }

  waitOn(reason: Reason | undefined): void {
    this.view.waiting = reason && waitingOn(reason, this.view.waiting, now());
  }

  /** Shows the phase in Temporal's list of workflows: in the memo, and in the search attributes that the server knows. */
  protected listPhase(): void {
    const { run, cluster, workload, phase, outcome } = this.view;
    const planOnly = this.onlyPlans || undefined;
    upsertMemo({ pawl: { run, cluster, workload, phase, outcome, planOnly, format: MEMO_FORMAT } satisfies RunMemo });
    const known = Object.entries({ PawlCluster: cluster, PawlPhase: outcome ?? phase, PawlRun: run })
      .filter(([name]) => this.worker?.searchAttributes.includes(name))
      .map(([name, value]) => ({ key: { name, type: 'KEYWORD' as const }, value }));
    if (known.length > 0) upsertSearchAttributes(known);
  }

  /** Writes the Markdown that Temporal's UI shows. */
  describe(): void {
    const { run, phase, outcome, since, step, waiting, blocked, controllersDown } = this.view;
    const paragraphs = [
      `**${outcome ?? phase}** since ${since}: run \`${run}\` on ${subjectOf(this.view, '`')}`,
      step && !outcome && `Step: ${step.title}`,
      controllersDown && '**Controllers are down.**',
      waiting && `Waiting since ${waiting.since} on: ${waiting.on}`,
      blocked && `Blocked: ${blocked.cause}`,
      bullets(this.nextActions().map((each) => textOf(each))),
      this.summary(),
    ];
    setCurrentDetails(paragraphs.filter(Boolean).join('\n\n'));
  }

  /** Only where the worker has a webhook. */
  async notify(event: RunNotice['event'], message: string, more: Partial<RunNotice> = {}): Promise<void> {
    if (this.worker?.remindMs === undefined) return;
    const { run, cluster, workload, workflowId } = this.view;
    const about = { run, type: workflowInfo().workflowType, cluster, workload, workflowId };
    this.noticesInFlight++;
    await sendNotice({ event, ...about, message, ...nextOf(this.nextActions()), ...more });
    this.noticesInFlight--;
  }

  /** Continue-as-new would drop no answer to a control, and no notice. */
  get isQuiet(): boolean {
    return allHandlersFinished() && this.noticesInFlight === 0;
  }

  /** Waits until continue-as-new would drop nothing, or until `interrupted`. False where there was no need to wait. */
  awaitQuiet(interrupted: () => boolean): Promise<void> | false {
    return !this.isQuiet && patched('wait-before-continuing') && condition(() => this.isQuiet || interrupted());
  }

  finish(outcome: Outcome): void {
    Object.assign(this.view, { outcome, waiting: undefined, pending: undefined, blocked: undefined });
    this.setPhase('finished');
  }

  /**
   * Returns a success, and fails the workflow with any other result. With `quiet`, whoever started it is waiting for
   * the answer, as after a dry run or a typing mistake, so no notice goes out.
   */
  async conclude<Result extends Ending>(result: Result, quiet: boolean): Promise<Result> {
    const { outcome, message } = result;
    this.finish(outcome);
    await condition(allHandlersFinished);
    const isNews = outcome !== 'nothingToDo' && outcome !== 'superseded';
    if (isNews && !(quiet && patched('quiet-dry-runs'))) await this.notify(outcome, message);
    if (outcome === 'done' || outcome === 'nothingToDo' || outcome === 'planned') return result;
    throw ApplicationFailure.nonRetryable(message, FailureType[outcome], result);
  }

  /** The body of a workflow. A cancel must never cut it short, so that arrives only as a request to abort. */
  execute<Result>(work: () => Promise<Result>): Promise<Result> {
    return CancellationScope.nonCancellable(() => {
      this.setPhase(this.view.phase);
      return work();
    });
  }
}

export function now(): string {
  return new Date().toISOString();
}

export function bullets(items: string[]): string {
  return items.map((item) => `- ${item}`).join('\n');
}

export function startingView(noun: string, cluster: string): RunView {
  return {
    run: `${noun}-${now().slice(0, 10).replaceAll('-', '')}-${uuid4().slice(0, 8)}`,
    type: workflowInfo().workflowType,
    cluster,
    workflowId: workflowInfo().workflowId,
    startedAt: now(),
    phase: 'planning',
    since: now(),
    mode: 'upgrade',
    controllersDown: false,
    next: [],
  };
}

export function isScheduled(): boolean {
  return Boolean(workflowInfo().typedSearchAttributes.get(SCHEDULED_BY));
}

/**
 * Only a workflow's own continue-as-new may pass the second argument, or a caller could hand it a state of their own
 * making. Retries and cron runs have a predecessor too, and are given the caller's arguments again.
 */
export function assertOwnState(carried: unknown): void {
  const { continuedFromExecutionRunId, attempt, cronSchedule } = workflowInfo();
  const isContinuation = continuedFromExecutionRunId && attempt === 1 && !cronSchedule;
  if (carried && !isContinuation) refuse('A workflow takes one argument.');
}

/** An input too large to be checked by an activity, or to be kept. A run of an earlier release may have taken one. */
export function endingOfOversized(cause: Cause | undefined): Ending | undefined {
  return cause && patched('limit-inputs') ? refused([cause]) : undefined;
}

export function waitAtMost(ms: number, interrupted: () => boolean): Promise<unknown> {
  return Number.isFinite(ms) ? condition(interrupted, ms) : condition(interrupted);
}
