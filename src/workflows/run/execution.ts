import {
  CancellationScope,
  condition,
  currentUpdateInfo,
  defineQuery,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { RunRequest } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import { isMistake } from '../../api/errors.js';
import { FLEET_MEMO, type FromFleet } from '../../api/fleet-record.js';
import type { RunOptions } from '../../api/options.js';
import { CONTROLS, type Control } from '../../api/remedies.js';
import {
  awaitsOwner,
  type Ending,
  Message,
  OWNERS_CODES,
  REPLACES_MEMO,
  type RunResult,
  type RunStatus,
  subjectOf,
  warningFields,
  workloadOf,
} from '../../api/run.js';
import { addApproval, objectionToUnsigned, withApproval } from '../shell/approvals.js';
import { refuse } from '../shell/calls.js';
import { handleControls, noteControl, type Request } from '../shell/controls.js';
import { bullets, isScheduled, now, Shell, startingView } from '../shell/shell.js';
import { accept, isPossible, objectionTo } from './controls.js';
import { FleetNotifier } from './fleet-notifier.js';
import type { Runbook } from './runbook.js';
import type { Effect } from './runner.js';
import { nextActions, type RunState, startingState, statusOf, withTimes } from './state.js';

/** One workflow execution of a run: it keeps the state, hears operators, and shows them where the run is. */
export class Execution extends Shell {
  state: RunState;
  approved = false;
  private result: RunResult | undefined;
  private readonly fleets: FleetNotifier;
  /** By the id of the update that waits for it. */
  private readonly answers = new Map<string, { accepted: boolean; message: string }>();

  constructor(
    readonly runbook: Runbook,
    readonly rawInput: unknown,
    carried?: RunState,
  ) {
    super();
    const cluster = (rawInput as { cluster?: unknown } | null | undefined)?.cluster;
    const name = typeof cluster === 'string' ? cluster.slice(0, 253) : '';
    const view = { ...(carried?.view ?? startingView(runbook.noun, name)), workload: workloadOf(rawInput) };
    this.state = { ...startingState(view), ...carried, view };
    this.fleets = new FleetNotifier(this, carried !== undefined);
    this.listen();
  }

  get view() {
    return this.state.view;
  }

  protected get worker() {
    return this.state.settings;
  }

  protected get onlyPlans() {
    return (this.rawInput as RunOptions | null | undefined)?.planOnly === true;
  }

  get request(): RunRequest {
    const { workflowId, firstExecutionRunId, startTime, parent, memo } = workflowInfo();
    const { type, run } = this.view;
    return {
      type,
      input: this.state.input ?? this.rawInput,
      run,
      workflowId,
      execution: firstExecutionRunId,
      replaces: memo?.[REPLACES_MEMO] as string | undefined,
      startedAt: startTime.toISOString(),
      ofFleet: Boolean(parent),
      fleet: parent && (memo?.[FLEET_MEMO] as FromFleet | undefined)?.run,
    };
  }

  get wantsUndo(): boolean {
    return this.state.requests.length > 0;
  }

  nextActions() {
    return nextActions(this.view);
  }

  protected summary() {
    const { plan } = this.state;
    return plan?.changes ? `Plan:\n${bullets(plan.summary.slice(0, 30))}` : undefined;
  }

  override describe(): void {
    super.describe();
    this.fleets.tellOfChange();
  }

  /** Moves to the runner's next state. */
  advance(state: RunState, effects: Effect[]): void {
    this.state = withTimes(state, this.view.step?.id, now());
    for (const effect of effects) {
      if (effect.type === 'showPhase') this.listPhase();
      else if (effect.type === 'answer') this.answers.set(effect.update, effect);
      else void this.notify('blocked', effect.message);
    }
    this.describe();
  }

  end({ outcome, message, causes = [] }: Ending): Promise<RunResult> {
    const { view, warningReasons, rolledMachines, plan, requests, times } = this.state;
    const { run, type, cluster, workload } = view;
    const warnings = warningFields(warningReasons);
    const result = { outcome, run, type, cluster, workload, message, causes, ...warnings, rolledMachines, plan };
    this.result = result;
    const lastStep = view.step && times?.[view.step.id];
    if (lastStep) lastStep.endedAt = now();
    const last = outcome === 'superseded' ? message : `The run has ended (${outcome}).`;
    for (const { update } of requests.splice(0)) {
      if (update) this.answers.set(update, { accepted: outcome === 'aborted', message: last });
    }
    const mistaken = outcome === 'refused' && view.phase === 'planning' && causes.every(isMistake);
    // Its fleet comes back to it, or says that it was left.
    const isPutOff = this.request.ofFleet && causes.some(({ code }) => OWNERS_CODES.includes(code));
    return this.conclude(result, isPutOff || (!isScheduled() && (this.onlyPlans || mistaken))).finally(() =>
      this.fleets.tellOfEnd(result),
    );
  }

  private listen(): void {
    setHandler(defineQuery<RunStatus>(Message.status), () => ({
      ...statusOf(this.runbook, this.state),
      accepts: CONTROLS.filter((control) => isPossible(this.state, control)),
      result: this.result && { ...this.result, plan: undefined },
    }));
    handleControls<Control>({
      names: CONTROLS,
      objectionTo: (control, request) =>
        objectionTo(this.state, control, request?.planDigest) ??
        (control === 'approve' && objectionToUnsigned(this.view, request)),
      act: (control, request) => this.act(control, request),
      onCancel: () => {
        noteControl(this.view, 'cancel');
        this.state = accept(this.state, 'cancel');
      },
    });
    setHandler(defineSignal(Message.recheck), () => {
      this.state.recheck = true;
    });
  }

  private act(control: Control, request: Request): string | Promise<string> {
    if (control === 'approve') {
      const subject = { run: this.view.run, plan: this.state.plan?.digest ?? '' };
      return withApproval(request, subject, (approval) => this.approve(approval));
    }
    noteControl(this.view, control, request);
    const update = currentUpdateInfo()?.id ?? '';
    this.state = accept(this.state, control, update);
    if (control === 'pause') return 'The run will pause at the next safe point.';
    if (control !== 'resume') return this.answerTo(update);
    const { requests, resumed, view } = this.state;
    if (requests[0]?.asked) return `Checking again whether the ${requests[0].mode} is safe.`;
    if (awaitsOwner(view)) return "Reading the Cluster's annotations again.";
    return resumed ? `Going on with: ${view.step?.title}.` : 'The run will not pause after all.';
  }

  private approve(approval: Approval): string {
    const shortfall = addApproval(this, approval);
    const approved = `Approved${this.view.workload ? ` for ${subjectOf(this.view)}` : ''}.`;
    this.describe();
    if (shortfall) return `${approved} The run still needs ${shortfall}.`;
    this.approved = true;
    return `${approved} The plan is checked once more before the first write.`;
  }

  /** An abort or a rollback is answered once the runner knows whether it is safe. */
  private async answerTo(update: string): Promise<string> {
    await CancellationScope.nonCancellable(() => condition(() => this.answers.has(update)));
    const { accepted, message = '' } = this.answers.get(update) ?? {};
    return accepted ? message : refuse(message);
  }
}
