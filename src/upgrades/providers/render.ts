import { table } from '../../cli/output.js';
import { paragraphs, planLines } from '../../cli/render/plan.js';
import type { ContractPlan, Survey } from './input.js';

const HEADER = ['NAME', 'NAMESPACE', 'TYPE', 'CURRENT VERSION', 'NEXT VERSION'];

/** clusterctl's tables, then the preview. */
export function surveyLines({ contracts, plan, previewed, unfinished, warnings }: Survey, diff: boolean): string[] {
  return paragraphs(
    unfinished.map(
      ({ run, type, phase }) => `Run ${run} (${type}) is unfinished, and ${phase}. See: pawl status ${run}`,
    ),
    certManagerLines(plan),
    ...contracts.map(contractLines),
    warnings.map((warning) => `Warning: ${warning}`),
    plan && previewed ? [`Preview of the upgrade to ${previewed}`] : [],
    plan ? planLines(plan, diff) : [],
  );
}

function certManagerLines(plan: Survey['plan']): string[] {
  const { managedBy, change, version } = plan?.details.certManager ?? {};
  if (managedBy !== 'pawl') return [];
  if (!change) return [`cert-manager is up to date${version ? ` (${version})` : ''}.`];
  if (!change.from) return [`cert-manager "${change.to}" will be installed.`];
  if (change.from === change.to) return [`cert-manager "${change.to}" will be repaired.`];
  return [`cert-manager will be upgraded from "${change.from}" to "${change.to}".`];
}

function contractLines({ contract, providers, obstacle }: ContractPlan): string[] {
  // clusterctl's order: by type as text, then by name and namespace.
  const keyOf = ({ type, name, namespace }: ContractPlan['providers'][number]) => `${type} ${name} ${namespace}`;
  const rows = providers
    .toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))
    .map(({ name, namespace, type, current, next }) => [name, namespace, type, current, next ?? 'Already up to date']);
  const footer = providers.some(({ next }) => next)
    ? `To upgrade: pawl upgrade apply --contract ${contract}`
    : 'Every provider is up to date.';
  return paragraphs([`Newest releases for the ${contract} contract of Cluster API:`], table([HEADER, ...rows]), [
    obstacle ? `This plan cannot be applied: ${obstacle}` : footer,
  ]);
}
