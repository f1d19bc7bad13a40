import {
  ApplicationFailure,
  CancellationScope,
  condition,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  patched,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { RunRequest } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import { FailureType, isMistake } from '../../api/errors.js';
import { FLEET_MEMO, type FromFleet } from '../../api/fleet-record.js';
import type { RunOptions } from '../../api/options.js';
import { CONTROLS, type Control } from '../../api/remedies.js';
import {
  type ControlRequest,
  type Ending,
  Message,
  type Phase,
  type RunNotice,
  type RunResult,
  type RunStatus,
  subjectOf,
  warningFields,
  workloadOf,
} from '../../api/run.js';
import { describeView } from './advice.js';
import { isScheduled } from './audience.js';
import { accept, isPossible, objectionTo } from './controls.js';
import { Followers } from './followers.js';
import { sendNotice } from './notices.js';
import {
  addApproval,
  approvalOf,
  noteControl,
  objectionToUnsigned,
  statementIn,
  unverifiedApproval,
} from './people.js';
import type { Runbook } from './runbook.js';
import type { Effect } from './runner.js';
import { conclude, handleControl, listPhase, now, startingView } from './shell.js';
import { type RunState, startingState, statusOf, viewOf, withTimes } from './state.js';

/** Since after 0.1.0, which dropped a control when the cluster did not answer. */
export function keepsControls(): boolean {
  return patched('keep-accepted-controls');
}

/** One workflow execution of a run: it keeps the state, hears operators, and shows them where the run is. */
export class Execution {
  state: RunState;
  approved = false;
  private result: RunResult | undefined;
  private readonly followers: Followers;
  /** By the id of the update that waits for it. */
  private readonly answers = new Map<string, { accepted: boolean; message: string }>();

  constructor(
    readonly runbook: Runbook,
    readonly rawInput: unknown,
    carried?: RunState,
  ) {
    const cluster = (rawInput as { cluster?: unknown } | null | undefined)?.cluster;
    const name = typeof cluster === 'string' ? cluster.slice(0, 253) : '';
    const workload = workloadOf(rawInput);
    const view = {
      ...(carried?.view ?? { ...startingView(runbook.noun, name), type: runbook.type, next: [] }),
      workload,
    };
    this.state = { ...startingState(view), ...carried, view };
    this.followers = new Followers(this, carried !== undefined);
    this.listen();
  }

  get request(): RunRequest {
    const { workflowId, firstExecutionRunId, startTime, parent, memo } = workflowInfo();
    const { type, run } = this.state.view;
    return {
      type,
      input: this.state.input ?? this.rawInput,
      run,
      workflowId,
      execution: firstExecutionRunId,
      startedAt: startTime.toISOString(),
      ofFleet: Boolean(parent),
      fleet: parent && (memo?.[FLEET_MEMO] as FromFleet | undefined)?.run,
    };
  }

  get wantsUndo(): boolean {
    return this.state.requests.length > 0;
  }

  setPhase(phase: Phase): void {
    const { view, settings } = this.state;
    if (view.phase !== phase) Object.assign(view, { phase, since: now() });
    listPhase(view, settings?.searchAttributes);
    this.describe();
  }

  /** Moves to the runner's next state. */
  advance(state: RunState, effects: Effect[]): void {
    this.state = withTimes(state, this.state.view.step?.id, now());
    for (const effect of effects) {
      if (effect.type === 'showPhase') listPhase(state.view, state.settings?.searchAttributes);
      else if (effect.type === 'answer') this.answers.set(effect.update, effect);
      else void this.notify('blocked', effect.message);
    }
    this.describe();
  }

  /** Only where the worker has a webhook. */
  async notify(event: RunNotice['event'], message: string, more: Partial<RunNotice> = {}): Promise<void> {
    if (this.state.settings?.remindMs === undefined) return;
    const { run, type, cluster, workload, workflowId, next, nextAdvice } = viewOf(this.state);
    await sendNotice({ event, run, type, cluster, workload, workflowId, message, next, nextAdvice, ...more });
  }

  end({ outcome, message, causes = [] }: Ending): Promise<RunResult> {
    const { view, warningReasons, rolledMachines, plan, requests } = this.state;
    const warnings = warningFields(warningReasons);
    const { run, type, cluster, workload } = view;
    const result = { outcome, run, type, cluster, workload, message, causes, ...warnings, rolledMachines, plan };
    this.result = result;
    const occasion = {
      scheduled: isScheduled(),
      planOnly: (this.rawInput as RunOptions | null | undefined)?.planOnly === true,
      mistaken: outcome === 'refused' && view.phase === 'planning' && causes.every(isMistake),
    };
    Object.assign(view, { outcome, waiting: undefined, pending: undefined });
    this.setPhase('finished');
    const lastStep = view.step && this.state.times?.[view.step.id];
    if (lastStep) lastStep.endedAt = now();
    const last = outcome === 'superseded' ? message : `The run has ended (${outcome}).`;
    for (const { update } of requests.splice(0)) {
      if (update) this.answers.set(update, { accepted: outcome === 'aborted', message: last });
    }
    return conclude(result, this, occasion).finally(() => this.followers.tellOfEnd(result));
  }

  private describe(): void {
    setCurrentDetails(describeView(viewOf(this.state), this.state.plan));
    this.followers.tellOfChange();
  }

  private listen(): void {
    setHandler(defineQuery<RunStatus>(Message.status), () => ({
      ...statusOf(this.runbook, this.state),
      accepts: CONTROLS.filter((control) => isPossible(this.state, control)),
      result: this.result && { ...this.result, plan: undefined },
    }));
    this.handle('approve', (request) => {
      if (!statementIn(request)) return this.approve(unverifiedApproval(request));
      const subject = { run: this.state.view.run, plan: this.state.plan?.digest ?? '' };
      return approvalOf(request, subject).then((approval) => this.approve(approval));
    });
    this.handle('pause', () => {
      this.state = accept(this.state, 'pause');
      return 'The run will pause at the next safe point.';
    });
    this.handle('resume', () => this.resume());
    this.handle('abort', () => this.askToUndo('abort'));
    this.handle('rollback', () => this.askToUndo('rollback'));
    setHandler(defineSignal<[ControlRequest?]>(Message.resume), (request) => {
      if (objectionTo(this.state, 'resume')) return;
      noteControl(this.state.view, 'resume', request);
      this.resume();
    });
    setHandler(defineSignal(Message.recheck), () => {
      this.state.recheck = true;
    });
    CancellationScope.current().cancelRequested.catch(() => {
      noteControl(this.state.view, 'cancel');
      this.state = accept(this.state, 'cancel');
    });
  }

  private handle(control: Control, act: (request?: ControlRequest) => string | Promise<string>): void {
    handleControl<ControlRequest | undefined>(
      Message[control],
      (request) =>
        objectionTo(this.state, control, request) ??
        (control === 'approve' && objectionToUnsigned(this.state.view, request)),
      async (request) => {
        if (control !== 'approve') noteControl(this.state.view, control, request);
        return { message: await act(request) };
      },
    );
  }

  private approve(approval: Approval): string {
    const { view } = this.state;
    const shortfall = addApproval(view, approval);
    view.waiting = shortfall ? { on: shortfall, since: view.since } : undefined;
    const approved = `Approved${view.workload ? ` for ${subjectOf(view)}` : ''}.`;
    if (shortfall) return `${approved} The run still needs ${shortfall}.`;
    this.approved = true;
    return `${approved} The plan is checked once more before the first write.`;
  }

  private resume(): string {
    this.state = accept(this.state, 'resume');
    const { requests, resumed, view } = this.state;
    if (requests[0]?.asked) return `Asking the cluster again whether the ${requests[0].mode} is safe.`;
    return resumed ? `Going on with: ${view.step?.title}.` : 'The run will not pause after all.';
  }

  private async askToUndo(mode: 'abort' | 'rollback'): Promise<string> {
    const update = currentUpdateInfo()?.id ?? '';
    this.state = accept(this.state, mode, update);
    await CancellationScope.nonCancellable(() => condition(() => this.answers.has(update)));
    const answer = this.answers.get(update);
    if (answer?.accepted) return answer.message;
    throw ApplicationFailure.nonRetryable(answer?.message, FailureType.refused);
  }
}
