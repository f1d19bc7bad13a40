import type { ObjectDiff, Plan } from '../../api/run.js';
import { table } from '../../terminal/output.js';
import { outlinedFacts, paragraphs, planLines, warningLines } from '../../terminal/plan.js';
import type { ComponentChange, ContractPlan, ProvidersDetails, UpgradeOverview } from './input.js';
import { providersOutline } from './outline.js';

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
  const { details, facts } = providersOutline(plan, diff);
  return planLines({ ...plan, pointOfNoReturn: plan.pointOfNoReturn ?? 'none' }, details, outlinedFacts(facts));
}

export function objectDiffs({ details }: Plan<ProvidersDetails>): ObjectDiff[] {
  return componentsOf(details).flatMap(({ name, to, objects }) =>
    objects.map((each) => ({ ...each, within: `${name} ${to}` })),
  );
}

export function componentsOf({ certManager, hops }: ProvidersDetails): ComponentChange[] {
  return [certManager.change ?? [], ...hops.map(({ providers }) => providers)].flat();
}
