import { advice, option, type Remedy } from '../../api/remedies.js';
import type { Plan } from '../../api/run.js';
import { describeWindow } from '../../run/window-text.js';
import type { Outline } from '../../terminal/plan.js';
import type { VersionReport, WorkloadDetails } from './input.js';

export function workloadOutline(plan: Plan<WorkloadDetails>): Outline {
  const { machines, window } = plan.details;
  const facts = plan.changes &&
    machines && {
      'Machines to replace': advice`${machinesText(machines)}${skippingText(plan.details)}`,
      Window: windowText(window, plan),
    };
  return { heading: headingOf(plan.cluster, plan.details), facts: facts || {} };
}

export function headingOf(cluster: string, { namespace, name, from, to }: WorkloadDetails | VersionReport): string {
  const versions = from && `: Kubernetes ${from}${to && to !== from ? ` → ${to}` : ''}`;
  return `Cluster ${namespace}/${name} on "${cluster}"${versions ?? ''}`;
}

function machinesText(perHop: number[]): string {
  const total = perHop.reduce((sum, count) => sum + count, 0);
  return perHop.length > 1 ? `${total} (${perHop.join(' + ')}, hop by hop)` : String(total);
}

function skippingText({ skipping }: WorkloadDetails): Remedy {
  if (!skipping) return '';
  return skipping.used
    ? advice`; ${skipping.without} without ${option('workersSkipMinors')}`
    : advice`; ${skipping.with} with ${option('workersSkipMinors', true)}, but workers could neither scale up nor heal meanwhile`;
}

function windowText(window: WorkloadDetails['window'], { ownerRules }: Plan): string {
  if (!window)
    return ownerRules ? "only what the Cluster's owner has set; see the checks" : 'none, so it may start at any time';
  const { now } = window;
  const state = now.open ? 'open' : now.opensAt ? `closed until ${now.opensAt.replace('.000', '')}` : 'closed for good';
  return `${describeWindow(window)}; ${state} when this plan was made`;
}
