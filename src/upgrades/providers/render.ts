import type { ObjectDiff, Plan } from '../../api/run.js';
import { table } from '../../terminal/output.js';
import { indented, paragraphs, planLines, titled, warningLines } from '../../terminal/plan.js';
import type { ComponentChange, ContractPlan, ObjectChange, ProvidersDetails, UpgradeOverview } from './input.js';

const SIGNS = { create: '+', update: '~', replace: '±', delete: '-' };
const HEADER = ['NAME', 'NAMESPACE', 'TYPE', 'CURRENT VERSION', 'NEXT VERSION'];

/** clusterctl's tables, then the preview. `flags` are those with which the plan was asked for. */
export function overviewLines(overview: UpgradeOverview, diff: boolean, flags: string[] = []): string[] {
  const { contracts, plan, previewed, warnings } = overview;
  return paragraphs(
    unfinishedLines(overview),
    ...contracts.flatMap((each) => [versionLines(each), verdictLines(each, flags)]),
    certManagerLines(plan),
    warningLines(warnings),
    plan && previewed ? [`Preview of the upgrade to ${previewed}`] : [],
    plan ? providersPlanLines(plan, diff) : [],
  );
}

/** How `overviewLines` will begin, whatever the preview finds: up to the verdict on the contract that is previewed. */
export function linesBeforePreview(overview: UpgradeOverview, flags: string[]): string[] {
  const { contracts, previewed } = overview;
  const known = contracts.slice(0, contracts.findIndex(({ contract }) => contract === previewed) + 1);
  const parts = known.flatMap((each) => [versionLines(each), verdictLines(each, flags)]);
  return paragraphs(unfinishedLines(overview), ...parts.slice(0, -1));
}

function unfinishedLines({ unfinished }: UpgradeOverview): string[] {
  return unfinished.map(
    ({ run, type, phase }) => `Run ${run} (${type}) is unfinished, and ${phase}. See: pawl status ${run}`,
  );
}

function certManagerLines(plan: UpgradeOverview['plan']): string[] {
  const { managedBy, change, version } = plan?.details.certManager ?? {};
  if (managedBy !== 'pawl') return [];
  if (!change) return [`cert-manager is up to date${version ? ` (${version})` : ''}.`];
  if (!change.from) return [`cert-manager "${change.to}" will be installed.`];
  if (change.from === change.to) return [`cert-manager "${change.to}" will be repaired.`];
  return [`cert-manager will be upgraded from "${change.from}" to "${change.to}".`];
}

function versionLines({ contract, providers }: ContractPlan): string[] {
  // clusterctl's order: by type as text, then by name and namespace.
  const keyOf = ({ type, name, namespace }: ContractPlan['providers'][number]) => `${type} ${name} ${namespace}`;
  const rows = providers
    .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
    .map(({ name, namespace, type, current, next }) => [name, namespace, type, current, next ?? 'Already up to date']);
  return paragraphs([`Newest releases for the ${contract} contract of Cluster API:`], table([HEADER, ...rows]));
}

function verdictLines({ contract, providers, obstacle }: ContractPlan, flags: string[]): string[] {
  const footer = providers.some(({ next }) => next)
    ? [`To upgrade: pawl upgrade apply --contract ${contract}`, ...flags].join(' ')
    : 'Every provider is up to date.';
  return [obstacle ? `This plan cannot be applied: ${obstacle}` : footer];
}

export function providersPlanLines(plan: Plan<ProvidersDetails>, diff: boolean): string[] {
  const { details, pointOfNoReturn = 'none' } = plan;
  const strategy = details.hops.length > 0 ? [rollingLine(details)] : [];
  return planLines({ ...plan, pointOfNoReturn }, providerLines(details, diff), strategy);
}

export function objectDiffs({ details }: Plan<ProvidersDetails>): ObjectDiff[] {
  return componentsOf(details).flatMap(({ name, to, objects }) =>
    objects.map((each) => ({ ...each, within: `${name} ${to}` })),
  );
}

export function componentsOf({ certManager, hops }: ProvidersDetails): ComponentChange[] {
  return [certManager.change ?? [], ...hops.map(({ providers }) => providers)].flat();
}

export function countActions(objects: ObjectChange[]): [action: string, count: number][] {
  return Object.keys(SIGNS)
    .map((action): [string, number] => [action, objects.filter((each) => each.action === action).length])
    .filter(([, count]) => count > 0);
}

function rollingLine({ strategy, rolling }: ProvidersDetails): string {
  if (strategy === 'rolling') {
    const why = rolling.qualifies ? ' No API version changes, no webhook is added, and no permission is removed.' : '';
    return `Strategy: rolling; the controllers stay up.${why}`;
  }
  const other = rolling.qualifies
    ? 'Without --strategy, they would stay up.'
    : `It does not qualify for rolling: ${rolling.reason ?? 'unknown'}`;
  return `Strategy: recreate; the controllers that change go down for a while. ${other}`;
}

function providerLines({ certManager, hops }: ProvidersDetails, diff: boolean): string[] {
  const hopLines = hops.map(({ providers, migrations }, index) => {
    const migrated = migrations.map(({ crd, objects }) => `${crd}: ${objects} ${objects === 1 ? 'object' : 'objects'}`);
    const lines = paragraphs(...providers.map((each) => changeLines(each, diff)), titled('Migrated first', migrated));
    return hops.length > 1 ? [`Hop ${index + 1} of ${hops.length}:`, ...indented(lines)] : lines;
  });
  return paragraphs(certManager.change ? changeLines(certManager.change, diff) : [], ...hopLines);
}

function changeLines(
  { name, namespace, from, to, source, operator, highlights, settings, objects }: ComponentChange,
  diff: boolean,
): string[] {
  const counts = countActions(objects).map(([action, count]) => `${count} to ${action}`);
  const objectLines = objects.flatMap(({ action, object, fields = [] }) => [
    `${SIGNS[action]} ${object}`,
    ...indented(indented(fields)),
  ]);
  return [
    `${name} in ${namespace}: ${from ?? 'not installed'} -> ${to}, from ${source}`,
    ...indented([
      ...(operator ? [`Installed by the Operator, through ${operator}; its own patches are not shown`] : []),
      ...highlights,
      ...titled('Kept settings', settings),
      `Objects: ${counts.join(', ') || 'none change'}`,
      ...(diff ? indented(objectLines) : []),
    ]),
  ];
}
