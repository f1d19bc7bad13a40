/**
 * The runner takes a run that has its lock through its steps. It alone owns deadlines, pauses, blocks and turning back. It is a
 * pure function from a state and an event to the next state and a command; `run.ts` carries the commands out.
 */

import {
  type Call,
  type Displaced,
  denied,
  describeLostLock,
  type Failed,
  type LockRef,
  type Marked,
  type RunSettings,
  type StepCall,
  type StepReport,
  type UndoQuestion,
  type UndoVerdict,
  type Waiting,
  type WatchReport,
} from '../../api/activities.js';
import { formatDuration } from '../../api/duration.js';
import { type Blockage, blockage } from '../../api/errors.js';
import { type Reason, reason, say } from '../../api/reasons.js';
import { remedyOf } from '../../api/remedies.js';
import { awaitsOperator, type Ending, type Phase } from '../../api/run.js';
import { enterPhase, remind, waitingOn } from '../shell/view.js';
import type { ClosedWindow } from '../shell/window.js';
import { accept, withRefusal } from './controls.js';
import { measure } from './pace.js';
import type { PlannedStep, Runbook } from './runbook.js';
import { maySleep, type Watch, watchOf } from './sleep.js';
import { NO_EFFORT, RELEASE_STEP, type RunState, stepsOf, type UndoRequest, viewOf, withWarnings } from './state.js';

const LONGEST_BACKOFF_MS = 4000;
const RECHECK_MS = { first: 15_000, longest: 600_000 };

const ENDINGS: Record<string, Ending> = {
  upgrade: { outcome: 'done', message: 'Done: the change was made and seen to work.' },
  abort: { outcome: 'aborted', message: 'The run was aborted.' },
  rollback: { outcome: 'rolledBack', message: 'The run was rolled back.' },
};

/** A new request to turn back ends any wait; `orUntil` names what else does. */
type Wait = { type: 'wait'; ms: number; orUntil: ('resumed' | 'recheck' | 'pending' | 'pausing' | 'unpaused')[] };

/** `after`, where a command has it, follows if the answer changes nothing. */
export type Command =
  | { type: 'runStep'; call: StepCall; step: PlannedStep }
  | { type: 'watchStep'; call: StepCall; step: PlannedStep; watch: Watch }
  | { type: 'judgeUndo'; call: Call; question: UndoQuestion; requested: boolean; after?: Wait }
  | { type: 'markRun'; call: Call; after?: Command }
  | { type: 'checkWindow' }
  | Wait
  | { type: 'continueAsNew' }
  | { type: 'end'; ending: Ending };

type Answered<Type, Answer> = Extract<Command, { type: Type }> & { answer: Answer };

export type Event =
  | Answered<'runStep', StepReport | Failed>
  | Answered<'watchStep', WatchReport | Failed>
  /** A `watchStep` was given up for a control, and may still be running. */
  | { type: 'dropped' }
  | Answered<'judgeUndo', UndoVerdict | Displaced | Failed>
  | Answered<'markRun', Marked | Displaced | Failed>
  | Answered<'checkWindow', ClosedWindow | undefined>
  /** The workflow has started or continued, or a wait is over. */
  | { type: 'ready' };

/** What is told to people. Nothing waits for it. */
export type Effect =
  | { type: 'showPhase' }
  | { type: 'notifyOfBlock'; message: string }
  | { type: 'answer'; update: string; accepted: boolean; message: string };

export interface RunnerContext {
  runbook: Runbook;
  now: number;
  historyIsLong: boolean;
}

export type LockedState = RunState & { lockRef: LockRef; settings: RunSettings };

export function transition(before: LockedState, event: Event, context: RunnerContext) {
  const next = new Transition({ ...before, view: { ...before.view }, effort: { ...before.effort } }, context);
  const command = next.on(event);
  return { state: next.state, command, effects: next.effects };
}

export function isOver({ orUntil }: Wait, { requests, resumed, recheck, view }: RunState): boolean {
  const pausing = view.pending === 'pause';
  const happened = { resumed, recheck, pending: view.pending, pausing, unpaused: !pausing };
  return requests.some(({ asked }) => !asked) || orUntil.some((reason) => happened[reason]);
}

/** The state is carried over, but an update that waits for its answer is not. */
export function mayContinueAsNew({ requests }: RunState): boolean {
  return !requests.some(({ update }) => update);
}

function backoffAfter(failures: number): number {
  return Math.min(500 * 2 ** failures, LONGEST_BACKOFF_MS);
}

/** Applies one event to a copy of the state. */
class Transition {
  readonly effects: Effect[] = [];

  constructor(
    public state: LockedState,
    private readonly context: RunnerContext,
  ) {}

  on(event: Event): Command {
    if (event.type === 'ready') return this.next();
    if (event.type === 'checkWindow') return this.onWindow(event.answer);
    const { state } = this;
    if (event.type === 'dropped') {
      state.afterFailure = true;
      return this.next();
    }
    const { answer, call } = event;
    state.afterFailure = answer.state === 'failed';
    if (answer.state !== 'failed' && answer.state !== 'blocked') {
      state.unrecorded = state.unrecorded.filter((control) => !call.unrecorded?.includes(control));
    }
    if (answer.state === 'superseded' || answer.state === 'handedOver') return this.onDisplaced(answer);
    if (event.type === 'runStep') return this.onReport(event.answer, event.call);
    if (event.type === 'watchStep') {
      // A wait for people or on a gate does not use up the deadline, however the sleep has ended.
      const isExempt = event.answer.state !== 'failed' && (!event.watch.keepsLease || event.step.gate);
      return this.onReport({ ...event.answer, ...(isExempt && { triedMs: 0 }) }, event.call, true);
    }
    if (event.type === 'markRun') {
      if (answer.state === 'marked') state.view.controllersDown = answer.controllersDown;
      // The cluster may be the very thing that is broken, so failing to tell it is no new failure.
      return event.after ?? this.awaitOperator();
    }
    const verdict = answer as UndoVerdict | Failed;
    if (verdict.state !== 'failed') return this.onVerdict(verdict, event.requested, event.after);
    return this.onNoVerdict(verdict, event.requested);
  }

  /** What to do when nothing is under way. Accepted controls come before the step. */
  private next(): Command {
    const { state, context } = this;
    const { view, effort } = state;
    if (context.historyIsLong && mayContinueAsNew(state)) return { type: 'continueAsNew' };
    const { step } = this;
    if (view.step?.id !== step.id) {
      view.step = { id: step.id, title: step.title, since: this.now };
      view.controllersDown = Boolean(step.controllersDown) && step.stops === 'never';
    }
    state.position = { ...state.position, step: step.id };

    if (state.requests[0]) return this.judge(state.requests[0]);
    if (awaitsOperator(view)) return state.resumed ? this.resume() : this.mark();
    if (view.pending && this.atSafePoint) {
      if (view.pending === 'abort') state.requests = [{ mode: 'abort' }];
      else this.setPhase('paused', { waiting: undefined });
      view.pending = undefined;
      return state.requests[0] ? this.judge(state.requests[0]) : this.next();
    }
    if (step.gate && view.pending === 'abort') {
      const skipped = say`The abort could not wait for a gate, so this step was left out: ${{ step: step.title }}.`;
      this.warn(reason('gate/skipped-by-abort', skipped));
      return this.complete();
    }
    return this.window && !effort.begun ? { type: 'checkWindow' } : this.runStep();
  }

  private onWindow(closed: ClosedWindow | undefined): Command {
    const { view, requests } = this.state;
    if (closed) {
      this.setPhase('waitingForWindow', { waiting: waitingOn(closed.reason, view.waiting, this.now) });
      return this.mark({ type: 'wait', ms: closed.waitMs, orUntil: ['recheck', 'pending'] });
    }
    const controlled = requests.length > 0 || (view.pending && this.atSafePoint);
    return controlled ? this.next() : this.runStep();
  }

  private runStep(): Command {
    const { view, effort } = this.state;
    const { step } = this;
    if (view.phase === 'waitingForWindow' && !effort.heldSince) this.setPhase('running', { waiting: undefined });
    effort.begun = true;
    view.controllersDown = Boolean(step.controllersDown);
    const { cursor, resumedFrom, heldSince } = effort;
    const windows = { window: this.window, disruptive: this.keepsToWindows || undefined, heldSince };
    const pausing = (view.pending === 'pause' && this.yieldsToPause) || undefined;
    const watch = watchOf(this.state, step, this.context.now);
    const call = { ...this.call(), args: step.args, cursor, resumedFrom, ...windows, pausing };
    if (!watch) return { type: 'runStep', step, call: { ...call, maySleep: maySleep(step) || undefined } };
    this.state.recheck = false;
    return { type: 'watchStep', step, call, watch };
  }

  /** With `slept`, a wait is as it was at the step's last look, which may be minutes ago. */
  private onReport(report: WatchReport | Failed, { pausing }: StepCall, slept = false): Command {
    const { effort } = this.state;
    // The clock is no measure of effort: there may have been no worker for an hour.
    effort.triedMs += report.triedMs;
    if ('machines' in report && report.machines) effort.machines = { ...report.machines, seenAt: this.now };
    if (report.state === 'waiting' && report.held) return this.hold(report);
    if (effort.heldSince) {
      if (this.state.view.phase === 'waitingForWindow') this.setPhase('running');
      // A call that failed may not have got as far as looking at the windows.
      if (report.state !== 'failed') effort.heldSince = undefined;
    }
    if (report.state === 'failed') {
      const backoff: Wait = { type: 'wait', ms: backoffAfter(effort.failures++), orUntil: [] };
      effort.triedMs += backoff.ms;
      return this.keepWaiting({ state: 'waiting', on: report.reason, code: 'step/failing', facts: {} }, backoff);
    }
    Object.assign(effort, { failures: 0, resumedFrom: undefined, cursor: report.cursor ?? effort.cursor });
    if (report.state === 'woken') return this.next();
    if (report.state === 'waiting') {
      const { sleep, askAgainInMs, dueAt } = report;
      effort.sleep = sleep && { ...sleep, forPeople: askAgainInMs ? true : undefined, dueAt };
      return this.keepWaiting(report, undefined, pausing, slept);
    }
    if (report.state === 'blocked') {
      if (report.controllersUp) this.state.view.controllersDown = false;
      const { cause, code, facts, object, remedy, advice } = report;
      return this.block({ cause, code, facts, object, remedy, advice }, undefined, report.abort);
    }
    if (report.state === 'done') this.warn(...(report.warningReasons ?? []));
    if (report.state === 'done' && report.rolledMachines) this.state.rolledMachines = report.rolledMachines;
    return this.complete();
  }

  /** The step has found the window of its cluster's owner closed, or a freeze. It is called again to look. */
  private hold(report: Waiting & { cursor?: string }): Command {
    const { effort, view } = this.state;
    const { on: message, code, facts, progress, askAgainInMs: ms = RECHECK_MS.first } = report;
    const isNews = view.phase !== 'waitingForWindow' || view.waiting?.on !== message;
    Object.assign(effort, { triedMs: 0, failures: 0, resumedFrom: undefined, cursor: report.cursor ?? effort.cursor });
    effort.heldSince ??= this.now;
    effort.mark = undefined;
    this.waitOn({ message, code, facts }, { progress });
    if (view.phase !== 'waitingForWindow') this.setPhase('waitingForWindow');
    const wait: Wait = { type: 'wait', ms, orUntil: ['recheck', 'pending'] };
    this.state.recheck = false;
    return isNews ? this.mark(wait) : wait;
  }

  private complete(): Command {
    const { state, steps, step } = this;
    const { view } = state;
    view.waiting = undefined;
    if (step.id === RELEASE_STEP) {
      const late = say`The run reached its end before there was a safe point to ${{ control: view.pending }}.`;
      if (view.pending) this.warn(reason('control/too-late', late));
      return { type: 'end', ending: ENDINGS[state.position.mode] as Ending };
    }
    state.position = { ...state.position, step: steps[steps.findIndex(({ id }) => id === step.id) + 1]?.id };
    state.effort = { ...NO_EFFORT };
    return this.next();
  }

  /** With a `backoff`, the step is failing. `pausing` is what its call was told. */
  private keepWaiting(wait: Waiting, backoff?: Wait, pausing = false, slept = false): Command {
    const { effort, settings } = this.state;
    const { on, code, facts, progress, object, askAgainInMs } = wait;
    const waitsOn = { message: on, code, facts };
    this.waitOn(waitsOn, { progress, failing: backoff && true });
    if (progress) measure(this.state, progress, this.context.now);
    if (progress && progress.done > effort.mostDone) Object.assign(effort, { mostDone: progress.done, triedMs: 0 });
    // A gate that answers keeps its own deadline, which is in the worker's configuration.
    if ((this.step.gate && !backoff) || askAgainInMs) Object.assign(effort, { triedMs: 0, mark: undefined });
    // Only a fresh look may block the run.
    if (slept || (askAgainInMs && watchOf(this.state, this.step, this.context.now))) return this.next();
    if (askAgainInMs)
      return { type: 'wait', ms: askAgainInMs, orUntil: this.yieldsToPause ? [pausing ? 'unpaused' : 'pausing'] : [] };
    const deadlineMs = this.step.deadlineMs ?? settings.stepMs;
    if (effort.triedMs < deadlineMs) return backoff ?? this.next();
    const timeout = formatDuration(deadlineMs);
    const text = say`No progress in ${{ timeout }}, ${backoff ? 'still failing' : 'waiting on'}: ${waitsOn}`;
    return this.block(blockage(code, text, { object, remedy: remedyOf(wait) }), backoff);
  }

  /** The phase changes only with the verdict, so that nobody sees a block that the run gets out of by itself. */
  private block(blockage: Blockage, backoff?: Wait, declined = false): Command {
    const { state } = this;
    const { view, cancelled } = state;
    Object.assign(view, { waiting: undefined, blocked: { ...blockage, since: this.now } });
    state.remindedAt = undefined;
    const mode = cancelled || declined || view.pending === 'abort' ? 'abort' : 'rollback';
    const unattended = (mode === 'rollback' && state.input?.onFailure === 'rollback') || undefined;
    const requested = mode === 'abort' || Boolean(unattended);
    if (requested) state.requests = [{ mode, cancel: cancelled, unattended }, ...state.requests];
    return this.judge({ mode, unattended }, requested, backoff);
  }

  private resume(): Command {
    const { state } = this;
    state.resumed = false;
    Object.assign(state.effort, { triedMs: 0, failures: 0, resumedFrom: state.view.blocked?.object, mark: undefined });
    this.setPhase('running', { blocked: undefined });
    return this.next();
  }

  /** It reads its lock now and then, in case another workflow has taken it. */
  private awaitOperator(): Command {
    const { now } = this.context;
    const stoppedMs = now - Date.parse(this.state.view.since);
    const ms = Math.min(Math.max(stoppedMs, RECHECK_MS.first), RECHECK_MS.longest, this.remind());
    return { type: 'wait', ms: Math.max(1, ms), orUntil: ['resumed', 'recheck'] };
  }

  /** Notifies of a block when that is due, and gives the time until it is due again. */
  private remind(): number {
    const { state } = this;
    const { blocked, step } = state.view;
    if (!blocked) return Number.POSITIVE_INFINITY;
    return remind(state, state.settings.remindMs, this.context.now, () =>
      this.effects.push({ type: 'notifyOfBlock', message: `${step?.title}: ${blocked.cause}` }),
    );
  }

  private mark(after?: Command): Command {
    this.state.recheck = false;
    return { type: 'markRun', call: this.call(), after };
  }

  /** Unless `requested`, the verdict only tells the operator of a blocked run what is possible. */
  private judge({ mode, unattended }: UndoRequest, requested = true, after?: Wait): Command {
    const { position, effort, view } = this.state;
    const { id, activity, args, undo: declared } = this.step;
    const decide = (verdict: UndoVerdict) => this.onVerdict(verdict, requested, after);
    if (position.mode !== 'upgrade')
      return decide(denied('undo/under-way', say`Its ${{ mode: position.mode }} is not finished.`));
    if (id === RELEASE_STEP) return decide(denied('undo/change-complete', 'The change is complete.'));
    const step = this.step.gate?.judgedAs ?? { id, activity, args, begun: effort.begun };
    const question = { mode, step, atSafePoint: this.atSafePoint, blocked: Boolean(view.blocked), unattended };
    const undo = declared?.(question);
    if (undo !== undefined) return decide({ state: 'allowed', undo });
    return { type: 'judgeUndo', call: this.call(), question, requested, after };
  }

  private onVerdict(verdict: UndoVerdict, requested: boolean, backoff?: Wait): Command {
    const { state } = this;
    const { view } = state;
    const request = requested ? state.requests[0] : undefined;
    if (request) state.requests = state.requests.slice(1);
    if (request?.asked) view.waiting = undefined;
    if (view.blocked?.awaitsVerdict) {
      state.resumed = false;
      this.setPhase('running', { blocked: undefined });
    }
    if (request && verdict.state === 'allowed') {
      const { mode } = request;
      const { cause, code } = view.blocked ?? {};
      if (cause)
        this.warn(reason('run/was-blocked', say`It was blocked at "${{ step: this.step.title, code }}": ${cause}`));
      Object.assign(state, { position: { mode, undo: verdict.undo }, effort: { ...NO_EFFORT }, resumed: false });
      this.setPhase('running', { mode, step: undefined, waiting: undefined, blocked: undefined, pending: undefined });
      this.answer(request, true, mode === 'abort' ? 'Aborting.' : 'Rolling back.');
      return backoff ?? this.next();
    }
    if (view.blocked && view.phase !== 'blocked') {
      const denial = verdict.state === 'denied' && !verdict.needsPerson ? verdict : undefined;
      const noRollbackReason = denial && { code: denial.code, facts: denial.facts };
      this.setPhase('blocked', { blocked: { ...view.blocked, noRollback: denial?.reason, noRollbackReason } });
    }
    return request && verdict.state === 'denied' ? this.onDenial(request, verdict) : this.next();
  }

  private onDenial(request: UndoRequest, { reason: why, code, facts }: UndoVerdict & { state: 'denied' }): Command {
    const { view } = this.state;
    const { mode, cancel, update } = request;
    const stopped = awaitsOperator(view);
    if (mode === view.mode && !(cancel && stopped)) {
      this.answer(request, true, `The run's ${mode} is already under way.`);
      return this.next();
    }
    if (mode === 'abort' && !stopped && (!this.atSafePoint || (cancel && view.mode !== 'upgrade'))) {
      if (view.mode === 'upgrade') view.pending = 'abort';
      this.answer(request, true, `${why} The run goes on to the next safe point, and stops there.`);
      return this.next();
    }
    const what = mode === 'abort' ? 'aborted' : `rolled back${request.unattended ? ' unattended' : ''}`;
    const message = `The run cannot be ${what}: ${why}`;
    this.answer(request, false, message);
    this.warn(reason('control/unsafe', { message, facts: { ...facts, control: mode, code } }));
    // Whoever asked is no longer there to hear this, and counts on the run to stop.
    const unheard = mode === 'abort' && !update && view.mode === 'upgrade' && (!stopped || this.state.resumed);
    if (unheard) view.pending = this.atSafePoint ? 'pause' : 'abort';
    if (view.pending !== mode) view.controls = withRefusal(this.state, mode, why);
    if (!(cancel && stopped)) return this.next();
    const kept = `The workflow was cancelled, but run ${view.run} keeps its lock: pawl resume ${view.run}, or supersede it.`;
    return this.mark({ type: 'end', ending: { outcome: 'aborted', message: `${message} ${kept}` } });
  }

  /** A failure is no verdict: the requests stay, and no step runs until the cluster has answered. */
  private onNoVerdict({ reason: error, triedMs }: Failed, requested: boolean): Command {
    const { state } = this;
    const { view, requests, settings } = state;
    const [first] = requests;
    if (view.blocked && view.phase !== 'blocked') this.setPhase('blocked');
    if (!first || !requested) return this.next();

    const { failures = 0, triedMs: earlierMs = 0 } = first.asked ?? {};
    const backoffMs = backoffAfter(failures);
    const asked = { failures: failures + 1, triedMs: earlierMs + triedMs + backoffMs };
    const queued = ({ mode }: UndoRequest) =>
      say`${mode === 'abort' ? 'Abort' : 'Rollback'} queued. The cluster is unreachable; pawl will ${mode === 'abort' ? 'abort' : 'roll back'} when it responds, if that is safe. Last error: ${{ error, control: mode }}`;
    for (const each of requests) this.answer(each, true, queued(each).message);
    const distinct = new Map(
      requests.map(({ mode, cancel, unattended }) => [`${mode}/${!cancel}`, { mode, cancel, unattended, asked }]),
    );
    Object.assign(state, { requests: [...distinct.values()], recheck: false });

    const overdue = asked.triedMs >= settings.stepMs;
    const check = say`the cluster, to check that the ${{ control: first.mode }} is safe: ${{ error }}`;
    if (overdue) view.waiting = undefined;
    else this.waitOn(reason('control/queued', check), { failing: true });
    if (overdue && !awaitsOperator(view)) {
      state.remindedAt = undefined;
      const remedy = 'Check that the worker can reach the cluster.';
      this.setPhase('blocked', {
        blocked: { ...blockage('control/queued', queued(first), { remedy }), since: this.now, awaitsVerdict: true },
      });
    }
    this.remind();
    return { type: 'wait', ms: overdue ? RECHECK_MS.first : backoffMs, orUntil: ['recheck'] };
  }

  private onDisplaced(answer: Displaced): Command {
    const { view } = this.state;
    // A block that has had no verdict yet is found again by its step.
    if (view.phase !== 'blocked') view.blocked = undefined;
    if (answer.state === 'handedOver') {
      for (const control of view.mode === 'upgrade' ? answer.controls : []) {
        this.state = { ...this.state, ...accept(this.state, control) };
      }
      // The next call names them all, which takes them out of the lock.
      this.state.unrecorded = [...new Set([...this.state.unrecorded, ...answer.controls])];
      return this.next();
    }
    // One more call hands over what was accepted during this one.
    if (this.state.unrecorded.length > 0) return this.next();
    const message = describeLostLock(answer.by);
    return { type: 'end', ending: { outcome: 'superseded', message } };
  }

  private get steps(): PlannedStep[] {
    return stepsOf(this.context.runbook, this.state);
  }

  private get step(): PlannedStep {
    const { step: id } = this.state.position;
    const step = this.steps.find((each) => id === undefined || each.id === id);
    if (!step) throw new Error(`This pawl does not know the step ${id}; upgrade the worker.`);
    return step;
  }

  /** The maintenance window, where the present step has to keep to it. */
  private get window(): StepCall['window'] {
    return this.keepsToWindows ? this.state.input?.window : undefined;
  }

  private get keepsToWindows(): boolean {
    return Boolean(this.step.disruptive) && this.state.position.mode === 'upgrade';
  }

  /** Whether a pause may keep the present step's change from being merged. */
  private get yieldsToPause(): boolean {
    return this.step.stops !== 'never' && this.state.position.mode === 'upgrade';
  }

  private get atSafePoint(): boolean {
    const { stops = 'before' } = this.step;
    const { effort, view } = this.state;
    const isHeld = effort.heldSince !== undefined && view.phase === 'waitingForWindow';
    return stops === 'anywhere' || (stops === 'before' && (!effort.begun || isHeld));
  }

  private get now(): string {
    return new Date(this.context.now).toISOString();
  }

  /** The arguments that every activity takes once the run has its lock. */
  private call(): Call {
    const { state } = this;
    const { lockRef, afterFailure, unrecorded, effort, requests } = state;
    effort.sleep = undefined;
    const requested = requests.map(({ mode }) => mode);
    const rollbacks = requests.filter(({ mode }) => mode === 'rollback');
    const unattended = (rollbacks.length > 0 && rollbacks.every((each) => each.unattended)) || undefined;
    const position = { ...state.position, begun: effort.begun, requested, unattended };
    return { lockRef, turn: ++state.turn, afterFailure, position, view: viewOf(state), unrecorded };
  }

  private setPhase(phase: Phase, changes: Partial<RunState['view']> = {}): void {
    const { view } = this.state;
    enterPhase(Object.assign(view, changes), phase, this.now);
    this.effects.push({ type: 'showPhase' });
  }

  private waitOn(on: Reason, details: Pick<Waiting, 'progress'> & { failing?: true }): void {
    const { view } = this.state;
    view.waiting = { ...waitingOn(on, view.waiting, this.now), ...details };
  }

  private answer({ update }: UndoRequest, accepted: boolean, message: string): void {
    if (update) this.effects.push({ type: 'answer', update, accepted, message });
  }

  private warn(...warnings: Reason[]): void {
    this.state.warningReasons = withWarnings(this.state, warnings);
  }
}
