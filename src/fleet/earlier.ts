/** What a fleet's earlier stages mean for the plan of a cluster in a later one. */
import { type Cause, cause, isMistake } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { Plan } from '../api/run.js';
import { CORE_PROVIDER_NAME } from '../config/provider-types.js';
import { concurrently } from '../kube/concurrently.js';
import { minorsBetween } from '../lib/kubernetes-versions.js';
import { supportOf, type Tables } from '../releases/support.js';
import type { PlanContext } from '../run/operation.js';
import { KUBERNETES } from '../upgrades/fleet-versions.js';
import type { FixedVersion, Upgrade } from '../upgrades/kind.js';
import { OPERATIONS } from '../upgrades/loaded.js';
import type { WorkAhead } from './state.js';

/** These judge the request, the worker or a release, wherever the cluster stands. */
const LASTING = [
  'config',
  'variables',
  'metadata',
  'provenance',
  'vendor',
  'approval',
  'gate',
  'usage',
  'freeze',
  'window',
];
/** The checks that judge the order of stages, by the earlier work that settles them. */
export const SETTLED_BY = {
  management: ['cluster-api-support'],
  workloads: ['workload-support'],
  /** The management cluster's own Kubernetes. */
  host: ['kubernetes-version', 'cert-manager-support'],
};

const lastOf = (versions: FixedVersion[] | undefined, name: string) =>
  versions?.findLast((each) => each.name === name)?.version;

/** Whether what earlier stages have yet to do may remove a cause of refusal. Pure. */
export function mayBeCured(
  { workloads }: Pick<Upgrade, 'workloads'>,
  found: Cause,
  ahead: WorkAhead,
  tables: Tables,
): boolean {
  const { check, code, facts } = found;
  const [core, kubernetes] = [lastOf(ahead.management, CORE_PROVIDER_NAME), lastOf(ahead.own, KUBERNETES)];
  if (code === 'cluster-api-support/too-new')
    return Boolean(ahead.management) && supportOf(tables, core ?? '', String(facts.minor)) !== 'tooNew';
  if (code === 'hops/missing-minor' && kubernetes)
    return [facts.minors].flat().every((minor) => minorsBetween(kubernetes, String(minor)) <= 0);
  if (ahead.management && workloads?.checksOfManagement.some((each) => each === check || each === code)) return true;
  if (SETTLED_BY.workloads.includes(check)) return Boolean(ahead.workloads);
  if (ahead.host && [...SETTLED_BY.host, 'dry-run'].includes(check)) return true;
  // A setting may be for a template or a class that an earlier stage brings.
  return Boolean(ahead.own) && !LASTING.includes(check) && (check === 'set' || !isMistake(found));
}

/**
 * A plan only warns of a workload cluster that is outside Cluster API's support already. That is not enough for one
 * which an earlier stage was to upgrade, since this stage counts on that.
 */
export async function checkLeftBehind({ kube }: PlanContext, { checks }: Plan, left: string[] = []): Promise<Cause[]> {
  const tooOld = checks.filter(({ code }) => code === 'workload-support/too-old');
  const oldest = tooOld[0]?.facts.oldest;
  if (!oldest || tooOld.some(({ level }) => level === 'waived')) return [];
  const { workloads } = OPERATIONS.find((each) => each.workloads) ?? {};
  const ifOutside = async (key: string) => {
    const [namespace = '', name = ''] = key.split('/');
    const lowest = await workloads?.lowestVersion(kube, { namespace, name });
    return lowest && minorsBetween(String(oldest), lowest) < 0 ? [`${key} (${lowest})`] : [];
  };
  const outside = (await concurrently(left, ifOutside, 8)).flat();
  if (outside.length === 0) return [];
  const text = say`An earlier stage left ${{ clusters: outside, count: outside.length }} behind, and the new Cluster API supports nothing below ${{ oldest }}.`;
  return [cause('workload-support/left-behind', text, 'Upgrade these and try again, or skip this management cluster.')];
}
