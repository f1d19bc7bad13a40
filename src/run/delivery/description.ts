import { type Plan, subjectOf, workloadOf } from '../../api/run.js';
import type { Change } from './change.js';

const LONGEST_BLOCK = 25_000;

/** A pull request's Markdown: the plan, and what its checks found. */
export function descriptionOf(run: string, plan: Plan, { title, updates }: Change, windowed = false): string {
  const subject = subjectOf({ cluster: plan.cluster, workload: workloadOf(plan.details) });
  const findings = plan.checks.map(
    ({ level, name, message, remedy }) => `${level.padEnd(9)} ${name}: ${message}${remedy ? ` ${remedy}` : ''}`,
  );
  const held = windowed ? ' While the maintenance window is shut, pawl holds this as a draft.' : '';
  return [
    verbatim([title, `Run ${run} on ${subject}`, `Plan ${plan.digest.slice(0, 12)}`]),
    updates.length > 0
      ? `The change begins as soon as this is merged; pawl then verifies it.${held} Closing this aborts the run.`
      : 'Nothing uses these any more. The run does not wait for this.',
    '### Plan',
    verbatim([...plan.summary, ...(plan.pointOfNoReturn ? [`Point of no return: ${plan.pointOfNoReturn}`] : [])]),
    '### Findings',
    verbatim(findings),
  ].join('\n\n');
}

/** Names and messages must not become links, mentions or GitLab's quick actions. */
function verbatim(lines: string[]): string {
  const whole = lines.join('\n');
  const text = whole.length > LONGEST_BLOCK ? `${whole.slice(0, LONGEST_BLOCK)}\n…` : whole;
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}\n${text}\n${fence}`;
}
