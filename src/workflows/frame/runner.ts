import { ActivityFailure, ApplicationFailure, condition, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../api/duration.js';
import type { RunSettings, StepReport, Superseded, Ticket, UndoVerdict, Waiting } from '../../api/frame.js';
import type { Blockage, Ending } from '../../api/run.js';
import { activities, callStep, reasonOf } from './calls.js';
import type { Controls, UndoRequest } from './controls.js';
import { timeUntilWindow } from './opening.js';
import type { PlannedStep } from './runbook.js';
import { now, waitAtMost } from './shell.js';
import { NO_EFFORT, RELEASE_STEP, type RunState } from './state.js';

/** Well under the length at which Temporal warns, so that a rollout of days still replays at once. */
const LONGEST_HISTORY = 1000;
const LONGEST_BACKOFF_MS = 4000;
const RECHECK_MS = { first: 15_000, longest: 600_000 };

const ENDINGS: Record<string, Ending> = {
  upgrade: { outcome: 'done', message: 'Done: the change was made and seen to work.' },
  abort: { outcome: 'aborted', message: 'The run was aborted.' },
  rollback: { outcome: 'rolledBack', message: 'The run was rolled back.' },
};

/** Runs a claimed run's steps. It alone owns deadlines, pauses, blocks and turning back. */
export class Runner {
  constructor(
    private readonly state: RunState,
    private readonly controls: Controls,
    private readonly ticket: Ticket,
    private readonly settings: RunSettings,
  ) {}

  /** Returns nothing where the history has grown long, and the workflow should continue as new. */
  async run(): Promise<Ending | undefined> {
    for (;;) {
      const { historyLength, continueAsNewSuggested } = workflowInfo();
      const quiet = !this.controls.wantsUndo && !this.controls.resumed && !this.controls.cancelled;
      if (quiet && (historyLength > LONGEST_HISTORY || continueAsNewSuggested)) return undefined;
      const ending = await this.advance(this.currentStep());
      if (ending) return ending;
    }
  }

  private async advance(step: PlannedStep): Promise<Ending | undefined> {
    const { view, data } = this.state;
    const request = this.controls.undoRequests.shift();
    if (request) return this.considerUndo(step, request);
    if (view.phase === 'blocked' || view.phase === 'paused') return this.awaitOperator();

    if (this.atSafePoint(step) && view.pending === 'abort') {
      view.pending = undefined;
      return this.considerUndo(step, { mode: 'abort' });
    }
    if (this.atSafePoint(step) && view.pending === 'pause') {
      Object.assign(view, { pending: undefined, waiting: undefined });
      this.state.setPhase('paused');
      return undefined;
    }
    if (step.disruptive && !data.effort.begun && data.position.mode === 'upgrade') {
      const wait = await timeUntilWindow(this.state);
      if (wait > 0) return this.awaitWindow(wait);
    }
    if (view.phase === 'waitingForWindow') {
      view.waiting = undefined;
      this.state.setPhase('running');
    }
    return this.tryStep(step);
  }

  private currentStep(): PlannedStep {
    const { steps, view, data } = this.state;
    const step = data.position.step === undefined ? steps[0] : steps.find(({ id }) => id === data.position.step);
    if (!step) throw new Error(`This pawl does not know the step ${data.position.step}; upgrade the worker.`);
    if (view.step?.id !== step.id) {
      view.step = { id: step.id, title: step.title, since: now() };
      view.controllersDown = Boolean(step.controllersDown) && step.stops === 'never';
    }
    data.position = { ...data.position, step: step.id };
    return step;
  }

  private atSafePoint({ stops = 'before' }: PlannedStep): boolean {
    return stops === 'anywhere' || (stops === 'before' && !this.state.data.effort.begun);
  }

  private async tryStep(step: PlannedStep): Promise<Ending | undefined> {
    const { data, view } = this.state;
    const { effort } = data;
    effort.begun = true;
    view.controllersDown = Boolean(step.controllersDown);
    this.state.publish();
    let report: StepReport;
    try {
      const call = {
        ...this.state.nextCall(this.ticket),
        args: step.args,
        cursor: effort.cursor,
        resumedFrom: effort.resumedFrom,
      };
      report = await callStep(step, this.settings.heartbeatMs, call);
    } catch (error) {
      return this.retryLater(step, error);
    }
    data.afterFailure = false;
    Object.assign(effort, {
      failures: 0,
      resumedFrom: undefined,
      cursor: report.cursor ?? effort.cursor,
      triedMs: effort.triedMs + report.triedMs,
    });
    switch (report.state) {
      case 'superseded':
        return superseded(report.by);
      case 'blocked':
        return this.block(step, { cause: report.cause, object: report.object, remedy: report.remedy });
      case 'waiting':
        return this.keepWaiting(step, report);
      case 'done':
        this.state.warn(report.warnings);
        return this.complete(step);
    }
  }

  private complete(step: PlannedStep): Ending | undefined {
    const { data, view, steps } = this.state;
    view.waiting = undefined;
    if (step.id === RELEASE_STEP) {
      if (view.pending) this.state.warn([`The run reached its end before there was a safe point to ${view.pending}.`]);
      return ENDINGS[data.position.mode];
    }
    data.position = { ...data.position, step: steps[steps.findIndex(({ id }) => id === step.id) + 1]?.id };
    data.effort = { ...NO_EFFORT };
    return undefined;
  }

  private async keepWaiting(
    step: PlannedStep,
    { on, progress, object, remedy }: Waiting,
    failing?: true,
  ): Promise<Ending | undefined> {
    const { view, data } = this.state;
    view.waiting = { on, since: view.waiting?.on === on ? view.waiting.since : now(), progress, failing };
    if (progress && progress.done > data.effort.mostDone)
      Object.assign(data.effort, { mostDone: progress.done, triedMs: 0 });
    const deadlineMs = step.deadlineMs ?? this.settings.stepMs;
    if (data.effort.triedMs < deadlineMs) return undefined;
    const cause = `No progress in ${formatDuration(deadlineMs)}, ${failing ? 'still failing' : 'waiting on'}: ${on}`;
    return this.block(step, { cause, object, remedy });
  }

  private async retryLater(step: PlannedStep, error: unknown): Promise<Ending | undefined> {
    const reason = reasonOf(error);
    const { data } = this.state;
    const backoffMs = Math.min(500 * 2 ** data.effort.failures++, LONGEST_BACKOFF_MS);
    // The clock is no measure of effort: there may have been no worker for an hour.
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    const triedMs = cause instanceof ApplicationFailure ? Number(cause.details?.[0]) || 0 : this.settings.heartbeatMs;
    data.effort.triedMs += triedMs + backoffMs;
    data.afterFailure = true;
    const ending = await this.keepWaiting(step, { state: 'waiting', on: reason }, true);
    if (!ending && this.state.view.phase === 'running') await condition(() => this.controls.wantsUndo, backoffMs);
    return ending;
  }

  private async block(step: PlannedStep, blockage: Blockage): Promise<Ending | undefined> {
    const { view, data } = this.state;
    Object.assign(view, { waiting: undefined, blocked: { ...blockage, since: now() } });
    data.remindedAt = undefined;
    const { cancelled } = this.controls;
    const mode = cancelled || view.pending === 'abort' ? 'abort' : 'rollback';
    const verdict = await this.judge(step, mode);
    const unattended = mode === 'abort' || data.input?.onFailure === 'rollback';
    if (verdict.state === 'superseded' || (verdict.state === 'allowed' && unattended)) {
      return this.actOn(verdict, step, { mode });
    }
    // Only now, so that nobody who waits for the run sees a block that it gets out of by itself.
    if (verdict.state === 'denied' && view.blocked) view.blocked.noRollback = verdict.reason;
    this.state.setPhase('blocked');
    return unattended ? this.actOn(verdict, step, { mode, cancel: cancelled }) : undefined;
  }

  /** Waits for an operator. It looks at its claim now and then, in case another workflow has taken it. */
  private async awaitOperator(): Promise<Ending | undefined> {
    const { view, data } = this.state;
    const { controls } = this;
    if (controls.resumed) {
      controls.resumed = false;
      Object.assign(data.effort, { triedMs: 0, failures: 0, resumedFrom: view.blocked?.object });
      view.blocked = undefined;
      this.state.setPhase('running');
      return undefined;
    }
    const ending = await this.mark();
    if (ending) return ending;
    const remindMs = (view.blocked && this.settings.remindMs) || Number.POSITIVE_INFINITY;
    if (view.blocked && (data.remindedAt === undefined || Date.now() >= data.remindedAt + remindMs)) {
      data.remindedAt = Date.now();
      void this.state.notify('blocked', `${view.step?.title}: ${view.blocked.cause}`);
    }
    const heldMs = Date.now() - Date.parse(view.since);
    const untilReminder = (data.remindedAt ?? 0) + remindMs - Date.now();
    const waitMs = Math.max(1, Math.min(Math.max(heldMs, RECHECK_MS.first), RECHECK_MS.longest, untilReminder));
    await condition(() => controls.resumed || controls.wantsUndo || controls.recheck, waitMs);
    return undefined;
  }

  private async awaitWindow(waitMs: number): Promise<Ending | undefined> {
    const { controls, state } = this;
    state.setPhase('waitingForWindow');
    const ending = await this.mark();
    if (!ending) await waitAtMost(waitMs, () => controls.wantsUndo || controls.recheck || Boolean(state.view.pending));
    return ending;
  }

  /** The cluster may be the very thing that is broken, so failing to tell it is no new failure. */
  private async mark(): Promise<Ending | undefined> {
    this.controls.recheck = false;
    const marked = await activities(`Note that the run is ${this.state.view.phase}`, this.settings.heartbeatMs)
      .markRun(this.state.nextCall(this.ticket))
      .catch(reasonOf);
    this.state.data.afterFailure = typeof marked === 'string';
    if (typeof marked === 'string') return undefined;
    if (marked.state === 'superseded') return superseded(marked.by);
    this.state.view.controllersDown = marked.controllersDown;
    this.state.publish();
    return undefined;
  }

  private async considerUndo(step: PlannedStep, request: UndoRequest): Promise<Ending | undefined> {
    return this.actOn(await this.judge(step, request.mode), step, request);
  }

  private async actOn(
    verdict: UndoVerdict | Superseded,
    step: PlannedStep,
    request: UndoRequest,
  ): Promise<Ending | undefined> {
    const { view, data } = this.state;
    const { mode } = request;
    if (verdict.state === 'superseded') {
      request.answer = { accepted: false, message: superseded(verdict.by).message };
      return superseded(verdict.by);
    }
    if (verdict.state === 'allowed') {
      if (view.blocked) this.state.warn([`It was blocked at "${step.title}": ${view.blocked.cause}`]);
      Object.assign(view, { mode, step: undefined, waiting: undefined, blocked: undefined, pending: undefined });
      Object.assign(data, { position: { mode, undo: verdict.undo }, effort: { ...NO_EFFORT } });
      this.controls.resumed = false;
      this.state.setPhase('running');
      request.answer = { accepted: true, message: mode === 'abort' ? 'Aborting.' : 'Rolling back.' };
      return undefined;
    }

    const stopped = view.phase === 'blocked' || view.phase === 'paused';
    const canGoOn = !stopped && (request.cancel || !this.atSafePoint(step));
    if (mode === 'abort' && canGoOn) {
      if (data.position.mode === 'upgrade' && !this.atSafePoint(step)) view.pending = 'abort';
      request.answer = {
        accepted: true,
        message: `${verdict.reason} The run goes on to the next safe point, and stops there.`,
      };
      return undefined;
    }
    const message = `The run cannot be ${mode === 'abort' ? 'aborted' : 'rolled back'}: ${verdict.reason}`;
    request.answer = { accepted: false, message };
    this.state.warn([message]);
    if (!request.cancel) return undefined;
    const kept = `The workflow was cancelled, but run ${view.run} keeps its claim; resume or supersede it.`;
    return (await this.mark()) ?? { outcome: 'aborted', message: `${message} ${kept}` };
  }

  private async judge(step: PlannedStep, mode: UndoRequest['mode']): Promise<UndoVerdict | Superseded> {
    const { position, effort } = this.state.data;
    if (position.mode !== 'upgrade') return { state: 'denied', reason: `Its ${position.mode} is not finished.` };
    if (step.id === RELEASE_STEP) return { state: 'denied', reason: 'The change is complete.' };
    const { id, activity, args } = step;
    const question = {
      mode,
      step: { id, activity, args, begun: effort.begun },
      atSafePoint: this.atSafePoint(step),
      blocked: Boolean(this.state.view.blocked),
    };
    return activities(`Check whether ${mode} is safe`, this.settings.heartbeatMs)
      .judgeUndo(this.state.nextCall(this.ticket), question)
      .catch((error: unknown) => ({ state: 'denied', reason: reasonOf(error) }));
  }
}

function superseded(by: string): Ending {
  return { outcome: 'superseded', message: `This workflow has stopped, because its claim has passed to ${by}.` };
}
