import type { ObjectDiff, Plan } from '../../api/run.js';
import { table } from '../../terminal/output.js';
import { checkLines, indented, outlinedFacts, paragraphs, planLines, titled } from '../../terminal/plan.js';
import type { GuardResult, KindVerdict, TemplateReport, VersionReport, WorkloadDetails } from './input.js';
import { headingOf, workloadOutline } from './outline.js';

const VERDICTS: Record<KindVerdict['edits'], string> = {
  accepted: 'accepted',
  refused: 'refused by its provider',
  guarded: "denied by pawl's guard",
  unknown: 'unknown',
};

export function workloadPlanLines(plan: Plan<WorkloadDetails>, withDiff: boolean): string[] {
  const { heading = '', facts } = workloadOutline(plan);
  const objects = objectDiffs(plan).flatMap(({ within, object, fields = [] }) => [
    `~ ${within ? `${within}: ` : ''}${object}`,
    ...indented(indented(fields)),
  ]);
  const details = withDiff ? titled('Fields', objects.length > 0 ? objects : ['No template or variable changes.']) : [];
  return paragraphs([heading, ...outlinedFacts(facts)], planLines(plan, details));
}

export function objectDiffs({ details: { diff = [], hops } }: Plan<WorkloadDetails>): ObjectDiff[] {
  return diff.map(({ hop, object, fields }) => ({
    object,
    fields,
    within: hops.length > 1 ? `hop ${hop}` : undefined,
  }));
}

export function describeVersionReport(report: VersionReport): string[] {
  const count = (...levels: string[]) =>
    new Set(report.checks.filter((each) => levels.includes(each.level)).map(({ name }) => name)).size;
  const verdict = report.clear
    ? `Nothing was found that blocks ${report.to}.`
    : `Not clear for ${report.to}: ${count('fail')} of the checks failed, and ${count('unknown', 'unchecked')} could not be made.`;
  return paragraphs([headingOf(report.cluster, report)], checkLines(report.checks), [verdict]);
}

export function describeTemplateReport(report: TemplateReport): string[] {
  const { edited, suspect, kinds, unused, exempt, omitted, templates, machines } = report;
  const drift = edited.map(
    (each) =>
      `${each.template}: ${each.differing} of ${each.machines} machines differ in ${each.fields.join(', ')} (Cluster ${each.clusters.join(', ')})`,
  );
  if (drift.length > 0) drift.push('To roll the machines onto it: pawl cluster upgrade NAME -n NAMESPACE --rotate');
  const doubts = suspect.map(({ template, reason }) => `${template}: ${reason}`);
  const verdictOf = ({ edits, reason }: KindVerdict) => VERDICTS[edits] + (reason ? `: ${reason}` : '');
  const trials = table(kinds.map((each) => [`${each.kind}.${each.group}`, verdictOf(each)]));
  if (kinds.some(({ edits }) => edits === 'accepted')) trials.push('To forbid edits: pawl cluster guard');
  const spare = unused.map(({ template, madeByPawl }) => template + (madeByPawl ? ' (made by pawl)' : ''));
  return paragraphs(
    titled('Edited in place', drift),
    titled('Possibly edited, though no difference shows', doubts),
    titled('A trial edit is', trials),
    titled('Exempt from the guard by annotation', exempt),
    titled('Unused', spare),
    [
      ...(omitted > 0 ? [`${omitted} more entries are not shown; narrow the check with --namespace.`] : []),
      `${edited.length > 0 ? 'Drift' : 'No drift'}: compared ${templates} templates with ${machines} machines.`,
    ],
  );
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
