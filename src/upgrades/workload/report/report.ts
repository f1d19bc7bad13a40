import { keyOfWorkload, type ReportClusterInput, type WorkloadReport } from '../../../api/report.js';
import { matcherOf } from '../../../api/selector.js';
import { concurrently } from '../../../kube/concurrently.js';
import { ascending, isVersion, minorsBetween } from '../../../lib/kubernetes-versions.js';
import { nextTargets } from '../../../releases/kubernetes/targets.js';
import { workloadScope } from '../../../run/lock/table.js';
import { lifetimeOf, openRunOf, type ReportContext, type ReportPart } from '../../../run/reporting.js';
import type { Observed } from '../cluster/group.js';
import { Kinds } from '../cluster/kinds.js';
import { observeAll, REPORT_PAGE_SIZE } from '../cluster/observe.js';
import { topologyVersionOf } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { troubleOf } from '../cluster/waits.js';
import { inspectWorkload } from '../inside/inspect.js';
import { blockersOf, findingsAt } from './blockers.js';

/** Four rounds of clusters that each take their whole two minutes still fit into the time that a part has. */
const INSPECTED_AT_ONCE = 10;
const INSPECTED_FOR_ONE_RESULT = 40;

export async function reportWorkloads(context: ReportContext, input: ReportClusterInput): Promise<ReportPart> {
  const { namespace, selector, after = '' } = input;
  const kinds = await (clusterApiOf(context) ? Kinds.open : Kinds.ifInstalled)(context.kube);
  if (!kinds) return {};
  const matches = matcherOf(selector);
  const clusters = (await context.kube.list<Cluster>(kinds.core('Cluster'), { namespace, limit: REPORT_PAGE_SIZE }))
    .filter(({ metadata }) => matches(metadata.labels) && keyOfWorkload(metadata) > after)
    .sort((a, b) => (keyOfWorkload(a.metadata) < keyOfWorkload(b.metadata) ? -1 : 1));
  const page = input.inspect ? clusters.slice(0, INSPECTED_FOR_ONE_RESULT) : clusters;
  const workloads: WorkloadReport[] = [];
  for (const observed of await observeAll(kinds, page, namespace)) workloads.push(await rowOf(context, observed));
  if (!input.inspect) return { workloads };
  const last = workloads.at(-1);
  return {
    workloads: await concurrently(workloads, (row) => inspected(context, row), INSPECTED_AT_ONCE),
    more: last && page.length < clusters.length ? keyOfWorkload(last) : undefined,
  };
}

async function inspected(context: ReportContext, row: WorkloadReport): Promise<WorkloadReport> {
  context.progress(`Looking inside ${keyOfWorkload(row)}`);
  const checks = await inspectWorkload(context, row, { target: row.next.minor });
  const obstacles = [...row.obstacles, ...findingsAt(checks, 'fail')];
  return { ...row, obstacles, warnings: findingsAt(checks, 'warn', 'unchecked') };
}

function clusterApiOf({ components }: ReportContext): string | undefined {
  return components.find(({ type }) => type === 'CoreProvider')?.version;
}

async function rowOf(context: ReportContext, observed: Observed): Promise<WorkloadReport> {
  const { cluster, groups, strays } = observed;
  const { namespace = '', name } = cluster.metadata;
  const controlPlane = groups.find(({ role }) => role === 'controlPlane');
  // What runs, rather than what is asked for: a cluster that is stuck on its way up is still at the old version.
  const version = controlPlane?.reportedVersion ?? controlPlane?.version ?? topologyVersionOf(cluster);
  const machines = [...groups.flatMap((group) => group.machines), ...strays];
  const pooled = groups
    .filter(({ role }) => role === 'pool')
    .flatMap((group) => group.kubelets?.map(({ kubelet }) => kubelet) ?? group.version);
  const [oldest] = ascending([...machines.map((machine) => machine.kubelet ?? machine.version), ...pooled]);
  const { patch, minor } = nextTargets(version ?? '', context.session.settings.workloads);
  const next = { from: version, target: minor ?? patch, clusterApi: clusterApiOf(context) };
  return {
    namespace,
    name,
    ...lifetimeOf(version, context.now),
    skew: oldest && isVersion(version) ? Math.max(0, minorsBetween(oldest, version)) : undefined,
    machines: { ready: machines.filter((machine) => !troubleOf(machine)).length, total: machines.length },
    next: { patch, minor },
    run: openRunOf(context.table.locks.find(({ scope }) => scope === workloadScope(namespace, name))),
    obstacles: findingsAt(await blockersOf(context, observed, next), 'fail'),
  };
}
