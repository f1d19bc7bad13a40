import { formatDuration } from '../../api/duration.js';
import { type Action, commandLineOf, textOf } from '../../api/remedies.js';
import { type Plan, type RunResult, type RunView, subjectOf } from '../../api/run.js';
import type { ShownStatus } from '../../service/runs/index.js';
import { causeLines, inSeconds, stateText } from '../../terminal/output.js';
import { indented, paragraphs, planLines, titled, warningLines } from '../../terminal/plan.js';
import { kindOf } from '../../upgrades/index.js';
import { waitingText } from '../progress.js';

export interface Style {
  diff: boolean;
  /** What a suggested command needs to reach the same cluster, such as ` --kubeconfig x`. */
  reach: string;
}

type Shown = ShownStatus & { terminated?: true };

export function sinceText(time: string): string {
  return `${inSeconds(time)} (${formatDuration(Math.max(1000, Date.now() - Date.parse(time)))} ago)`;
}

export function statusLines(status: Shown, style: Style): string[] {
  const { run, type, phase, mode, step, steps = [], waiting, blocked, pending, plan } = status;
  const place = steps.findIndex(({ id }) => id === step?.id) + 1;
  const open = phase !== 'finished';
  const facts = {
    Run: `${run} (${type}) on ${subjectOf(status)}`,
    State: `${summaryState(status)}${open && mode !== 'upgrade' ? ` in its ${mode}` : ''} since ${sinceText(status.since)}`,
    Result: status.result?.message,
    Step:
      open &&
      step &&
      `${step.title}${place > 0 ? ` (${place} of ${steps.length})` : ''}, since ${sinceText(step.since)}`,
    Now: waiting && `${waitingText(waiting)}, since ${sinceText(waiting.since)}`,
    Object: open && blocked?.object,
    Cause: open && blocked?.cause,
    Controllers: status.controllersDown ? 'DOWN' : open && step && 'up',
    Pending: pending && `${pending}, at the next safe point`,
  };
  const approving = phase === 'awaitingApproval';
  // A command with flags of its own has said how to reach its cluster.
  const isBare = (action: Action) =>
    action.action === 'control' || (action.args[0] === 'pawl' && action.args.length === 3);
  const show = (action: Action) => commandLineOf(action) + (isBare(action) ? style.reach : '');
  const next = status.nextAdvice?.map((each) => textOf(each, show)) ?? status.next;
  return paragraphs(
    plan && (approving || style.diff) ? fullPlanLines(plan, style) : [],
    factLines(facts, status),
    approving ? [] : warningLines(status.warnings),
    titled('Next', next),
  );
}

export function resultLines({ outcome, run, message, warnings, plan }: RunResult, style: Style): string[] {
  const full = plan && (outcome === 'planned' || style.diff) ? fullPlanLines(plan, style) : [];
  if (outcome === 'planned') return paragraphs(full, ['This was a dry run: nothing was changed.']);
  const summary = outcome === 'done' && full.length === 0 ? (plan?.summary ?? []) : [];
  return paragraphs(full, warningLines(warnings), [
    outcome === 'nothingToDo' ? message : `${message} (run ${run})`,
    ...indented(summary),
  ]);
}

export function refusalLines({ causes, message }: RunResult): string[] {
  return causes.length > 0 ? causes.flatMap((cause) => causeLines(cause, 'Refused')) : [`Refused: ${message}`];
}

function fullPlanLines(plan: Plan, { diff }: Style): string[] {
  return kindOf(plan.type)?.planLines?.(plan, diff) ?? planLines(plan);
}

/** `own`, and then the facts that a run and a fleet both have. */
export function factLines(own: Record<string, string | false | undefined>, view: RunView): string[] {
  const { requestedBy, reason, approvedBy, workflowId } = view;
  const facts = { ...own, 'Asked by': requestedBy, Reason: reason, 'Approved by': approvedBy, Workflow: workflowId };
  return labelled(facts);
}

export function labelled(facts: Record<string, string | false | undefined>): string[] {
  return Object.entries(facts).flatMap(([label, text]) => (text ? [`${`${label}:`.padEnd(13)}${text}`] : []));
}

export function summaryState({ outcome, phase, terminated }: Pick<Shown, 'outcome' | 'phase' | 'terminated'>): string {
  return terminated ? `terminated while ${stateText(phase)}` : stateText(outcome ?? phase);
}
