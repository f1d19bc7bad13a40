import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  setHandler,
} from '@temporalio/workflow';
import { FailureType } from '../../api/errors.js';
import { type Control, type ControlRequest, Message, type RunStatus } from '../../api/run.js';
import { handleControl } from './shell.js';
import { RELEASE_STEP, type RunState } from './state.js';

/** A request to turn back. Only the live cluster can say whether that is safe, so the runner answers it. */
export interface UndoRequest {
  mode: 'abort' | 'rollback';
  /** A Temporal cancel, which cannot be refused. */
  cancel?: boolean;
  answer?: { accepted: boolean; message: string };
}

/** Hears operators, and holds what they asked for until the runner gets to it. */
export class Controls {
  readonly undoRequests: UndoRequest[] = [];
  approved = false;
  resumed = false;
  /** The claim may have changed hands. */
  recheck = false;
  cancelled = false;

  constructor(private readonly state: RunState) {
    setHandler(defineQuery<RunStatus>(Message.status), () => state.status());
    this.handle('approve', (request) => {
      this.approved = true;
      state.view.approvedBy = typeof request?.by === 'string' ? request.by.slice(0, 200) : undefined;
      return 'Approved. The plan is checked once more before the first write.';
    });
    this.handle('pause', () => {
      state.view.pending = 'pause';
      return 'The run will pause at the next safe point.';
    });
    this.handle('resume', () => this.resume());
    this.handle('abort', () => this.askToUndo('abort'));
    this.handle('rollback', () => this.askToUndo('rollback'));
    setHandler(defineSignal(Message.resume), () => {
      if (!this.objectionTo('resume')) this.resume();
    });
    setHandler(defineSignal(Message.recheck), () => {
      this.recheck = true;
    });
    CancellationScope.current().cancelRequested.catch(() => {
      this.cancelled = true;
      this.undoRequests.push({ mode: 'abort', cancel: true });
    });
  }

  get wantsUndo(): boolean {
    return this.undoRequests.length > 0;
  }

  /** Answers whatever is still asked for, as the run ends. */
  close(outcome: string): void {
    for (const request of this.undoRequests.splice(0)) {
      request.answer = { accepted: outcome === 'aborted', message: `The run has ended (${outcome}).` };
    }
  }

  private handle(control: Control, act: (request?: ControlRequest) => string | Promise<string>): void {
    handleControl<ControlRequest | undefined>(
      Message[control],
      (request) => this.objectionTo(control, request),
      async (request) => ({ message: await act(request) }),
    );
  }

  private resume(): string {
    const { view } = this.state;
    if (view.pending === 'pause') view.pending = undefined;
    if (view.phase !== 'paused' && view.phase !== 'blocked') return 'The run will not pause after all.';
    this.resumed = true;
    return `Going on with: ${view.step?.title}.`;
  }

  private async askToUndo(mode: UndoRequest['mode']): Promise<string> {
    const request: UndoRequest = { mode };
    this.undoRequests.push(request);
    await CancellationScope.nonCancellable(() => condition(() => request.answer !== undefined));
    if (request.answer?.accepted) return request.answer.message;
    throw ApplicationFailure.nonRetryable(request.answer?.message, FailureType.refused);
  }

  private objectionTo(control: Control, request?: ControlRequest): string | undefined {
    const { view, data } = this.state;
    const { phase, mode, pending } = view;
    if (phase === 'finished') return `The run has ended (${view.outcome}).`;
    switch (control) {
      case 'approve':
        if (phase !== 'awaitingApproval') return `The run is ${phase}, not awaiting approval.`;
        if (request?.planDigest && !data.plan?.digest.startsWith(request.planDigest)) {
          return `The plan has the digest ${data.plan?.digest}, not the one given.`;
        }
        return undefined;
      case 'resume':
        if (phase === 'paused' || phase === 'blocked' || pending === 'pause') return undefined;
        return `The run is ${phase}, so there is nothing to resume.`;
      case 'pause':
        if (phase === 'blocked' || phase === 'paused') return `The run is already ${phase}.`;
        return mode !== 'upgrade' || pending === 'abort' ? 'The run is already being stopped.' : undefined;
      case 'abort':
      case 'rollback':
        if (mode !== 'upgrade') {
          return `The run's ${mode} is already under way${phase === 'blocked' ? ', and blocked; resume or supersede it' : ''}.`;
        }
        if (view.step?.id === RELEASE_STEP) return 'The change is complete; the run is only releasing its claim.';
        return control === 'rollback' && !data.ticket
          ? 'The run has changed nothing yet; abort it instead.'
          : undefined;
    }
  }
}
