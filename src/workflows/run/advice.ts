import { type Advice, advice, control, joined, option, remedyOf } from '../../api/remedies.js';
import { type Plan, type RunView, subjectOf } from '../../api/run.js';

/** What an operator can do about a run now. */
export function nextActions({ run, phase, blocked }: RunView): Advice[] {
  const [resume, abort] = [control('resume', run), control('abort', run)];
  if (phase === 'awaitingApproval') {
    return [advice`Review the plan, then: ${control('approve', run)}`, advice`Or drop it: ${abort}`];
  }
  if (phase === 'paused') return [advice`Go on: ${resume}`, advice`Or stop here: ${abort}`];
  if (phase !== 'blocked') return [];
  return [
    ...(blocked?.remedy ? [joined([remedyOf(blocked)])] : []),
    advice`Try the step again: ${resume}`,
    blocked?.noRollback
      ? advice`A rollback is not possible. ${blocked.noRollback}`
      : advice`Or go back: ${control('rollback', run)}`,
    advice`Or replace the plan: run the command again with ${option('supersede', run)}`,
  ];
}
/** Markdown for Temporal's UI. */
export function describeView(view: RunView, plan: Plan | undefined): string {
  const { run, phase, outcome, step, waiting, blocked, controllersDown, next } = view;
  const list = (items: string[]) => items.map((item) => `- ${item}`).join('\n');
  return [
    `**${outcome ?? phase}** since ${view.since}: run \`${run}\` on ${subjectOf(view, '`')}`,
    step && !outcome && `Step: ${step.title}`,
    controllersDown && '**Controllers are down.**',
    waiting && `Waiting since ${waiting.since} on: ${waiting.on}`,
    blocked && `Blocked: ${blocked.cause}`,
    next.length > 0 && list(next),
    plan?.changes && `Plan:\n${list(plan.summary.slice(0, 30))}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}
