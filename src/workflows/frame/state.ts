import { setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import type { Call, Position, RunRequest, RunSettings, Ticket } from '../../api/frame.js';
import type { RunOptions } from '../../api/options.js';
import type { Phase, Plan, RunNotice, RunResult, RunStatus, RunView } from '../../api/run.js';
import { describeView, nextActions } from './advice.js';
import type { PlannedStep, Runbook } from './runbook.js';
import { listPhase, now, sendNotice, startingView } from './shell.js';

const OUTCOME_OF_MODE = { upgrade: 'done', abort: 'aborted', rollback: 'rolledBack' } as const;
export const RELEASE_STEP = 'release';

/** How the current step has fared. */
export interface Effort {
  begun: boolean;
  /** Since its last progress. */
  triedMs: number;
  mostDone: number;
  failures: number;
  cursor?: string;
  resumedFrom?: string;
}

export const NO_EFFORT: Effort = { begun: false, triedMs: 0, mostDone: 0, failures: 0 };

/** All that a run knows, as JSON, so that it can be carried over a continue-as-new. */
export interface Carried {
  view: RunView;
  warnings: string[];
  position: Position;
  effort: Effort;
  turn: number;
  afterFailure: boolean;
  input?: RunOptions;
  settings?: RunSettings;
  plan?: Plan;
  ticket?: Ticket;
  /** When the last notification of a block went out. */
  remindedAt?: number;
}

/** One run's state, and the views of it that operators see. */
export class RunState {
  readonly data: Carried;
  result: RunResult | undefined;

  constructor(
    readonly runbook: Runbook,
    readonly rawInput: unknown,
    carried?: Carried,
  ) {
    const cluster = (rawInput as { cluster?: unknown } | null | undefined)?.cluster;
    this.data = carried ?? {
      view: {
        ...startingView(runbook.noun, typeof cluster === 'string' ? cluster.slice(0, 253) : ''),
        type: runbook.type,
        next: [],
      },
      warnings: [],
      position: { mode: 'upgrade' },
      effort: { ...NO_EFFORT },
      turn: 0,
      afterFailure: false,
    };
  }

  get view(): RunView {
    return this.data.view;
  }

  get request(): RunRequest {
    const { workflowId, firstExecutionRunId } = workflowInfo();
    const { type, run } = this.view;
    return { type, input: this.data.input ?? this.rawInput, run, workflowId, execution: firstExecutionRunId };
  }

  /** The steps of the way that the run is going, ending with the release of its claim. */
  get steps(): PlannedStep[] {
    const { input, plan, settings, position } = this.data;
    if (!input || !plan || !settings || !(plan.changes || input.supersede)) return [];
    const brief = { input, plan, settings };
    const { runbook } = this;
    const forward = position.mode === 'upgrade';
    const own = !plan.changes ? [] : forward ? runbook.steps(brief) : runbook.undoSteps(brief, position.undo);
    const args = { outcome: OUTCOME_OF_MODE[position.mode] };
    return [...own, { id: RELEASE_STEP, title: 'Release the claim', activity: 'releaseRun', args, stops: 'never' }];
  }

  /** The arguments that every activity of a claimed run takes. */
  nextCall(ticket: Ticket): Call {
    const { position, afterFailure } = this.data;
    return { ticket, turn: ++this.data.turn, afterFailure, position, view: this.currentView() };
  }

  warn(warnings: string[] = []): void {
    this.data.warnings = [...new Set([...this.data.warnings, ...warnings])].slice(0, 100);
  }

  setPhase(phase: Phase): void {
    if (this.view.phase !== phase) Object.assign(this.view, { phase, since: now() });
    listPhase(this.view, this.data.settings?.searchAttributes);
    this.publish();
  }

  /** Only where the worker has a webhook. */
  async notify(event: RunNotice['event'], message: string): Promise<void> {
    if (this.data.settings?.remindMs === undefined) return;
    const { run, type, cluster, workflowId, next } = this.currentView();
    await sendNotice({ event, run, type, cluster, workflowId, message, next });
  }

  /** Updates the summary in Temporal's UI. */
  publish(): void {
    setCurrentDetails(describeView(this.currentView(), this.data.plan));
  }

  currentView(): RunView {
    return { ...this.view, next: nextActions(this.view) };
  }

  status(): RunStatus {
    const { steps } = this;
    const { outcome, step } = this.view;
    const ranToEnd = outcome === OUTCOME_OF_MODE[this.data.position.mode] && step?.id === RELEASE_STEP;
    const at = ranToEnd ? steps.length : steps.findIndex(({ id }) => id === step?.id);
    return {
      ...this.currentView(),
      steps: steps.map(({ id, title }, index) => ({
        id,
        title,
        state: index < at ? 'done' : index === at ? 'current' : 'todo',
      })),
      warnings: this.data.warnings,
      plan: this.data.plan,
      result: this.result && { ...this.result, plan: undefined },
    };
  }
}
