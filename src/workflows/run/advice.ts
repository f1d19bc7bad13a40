import { type Plan, type RunView, subjectOf } from '../../api/run.js';

/** What an operator can do about a run as it stands. */
export function nextActions({ run, phase, blocked }: RunView): string[] {
  if (phase === 'awaitingApproval') {
    return [`Review the plan, then: pawl approve ${run}`, `Or drop it: pawl abort ${run}`];
  }
  if (phase === 'paused') return [`Go on: pawl resume ${run}`, `Or stop here: pawl abort ${run}`];
  if (phase !== 'blocked') return [];
  return [
    ...(blocked?.remedy ? [blocked.remedy] : []),
    `Try the step again: pawl resume ${run}`,
    blocked?.noRollback ? `A rollback is not possible. ${blocked.noRollback}` : `Or go back: pawl rollback ${run}`,
    `Or replace the plan: run the command again with --supersede ${run}`,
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
