import { table } from '../../terminal/output.js';
import type { GuardResult, KindVerdict, TemplateReport } from './input.js';

const VERDICTS: Record<KindVerdict['edits'], string> = {
  accepted: 'accepted',
  refused: 'refused by its provider',
  guarded: "denied by pawl's guard",
  unknown: 'unknown',
};

export function describeReport(report: TemplateReport): string[] {
  const { edited, suspect, kinds, unused, exempt, omitted, templates, machines } = report;
  const section = (title: string, lines: string[], advice?: string | false) =>
    lines.length === 0 ? [] : [title, ...lines.map((line) => `  ${line}`), ...(advice ? [`  ${advice}`] : []), ''];
  const drift = edited.map(
    (each) =>
      `${each.template}: ${each.differing} of ${each.machines} machines differ in ${each.fields.join(', ')} (Cluster ${each.clusters.join(', ')})`,
  );
  return [
    ...section(
      'Edited in place:',
      drift,
      'To roll the machines onto it: pawl cluster upgrade NAME -n NAMESPACE --rotate',
    ),
    ...section(
      'Possibly edited, though no difference shows:',
      suspect.map(({ template, reason }) => `${template}: ${reason}`),
    ),
    ...section(
      'A trial edit is:',
      table(
        kinds.map(({ kind, group, edits, reason }) => [
          `${kind}.${group}`,
          VERDICTS[edits] + (reason ? `: ${reason}` : ''),
        ]),
      ),
      kinds.some(({ edits }) => edits === 'accepted') && 'To forbid edits: pawl cluster guard',
    ),
    ...section('Exempt from the guard by annotation:', exempt),
    ...section(
      'Unused:',
      unused.map(({ template, madeByPawl }) => template + (madeByPawl ? ' (made by pawl)' : '')),
    ),
    ...(omitted > 0 ? [`${omitted} more entries are not shown; narrow the check with --namespace.`] : []),
    `${edited.length > 0 ? 'Drift' : 'No drift'}: compared ${templates} templates with ${machines} machines.`,
  ];
}

export function describeGuard({ mode, changed, verified, objects }: GuardResult): string {
  if (mode === 'removed') {
    if (!changed) return 'There is no guard.';
    return objects ? 'The guard would be removed.' : 'The guard is removed.';
  }
  const state = `The guard ${changed ? 'now' : 'already'} ${mode === 'deny' ? 'denies' : 'warns of'} edits to machine and bootstrap templates.`;
  if (mode === 'warn') return state;
  return `${state} ${verified ? 'A trial edit was denied.' : 'There was no template on which to try it.'}`;
}
