import { say, type Text } from '../../../api/reasons.js';
import { type Finding, keyOfWorkload, type ReportClusterInput, type WorkloadReport } from '../../../api/report.js';
import type { Check } from '../../../api/run.js';
import { matcherOf } from '../../../api/selector.js';
import { grouped } from '../../../lib/grouped.js';
import { ascending, isVersion, minorsBetween } from '../../../lib/kubernetes-versions.js';
import { nextTargets } from '../../../releases/kubernetes/targets.js';
import { failuresOf, finding } from '../../../run/checks.js';
import { checkOwnerRules } from '../../../run/closure.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { holdersOf } from '../../../run/lock/holders.js';
import { type LockTable, WHOLE_CLUSTER, workloadScope } from '../../../run/lock/table.js';
import { lifetimeOf, openRunOf, type ReportContext, type ReportPart } from '../../../run/reporting.js';
import { addAddons } from '../addons/report.js';
import { describeOwner } from '../checks/owners.js';
import { checkPauses, unsettled } from '../checks/readiness.js';
import { clusterApiSupport } from '../checks/support.js';
import { checkSkew, checkVersions } from '../checks/versions.js';
import { CLUSTER_NAME } from '../cluster/contract.js';
import type { Observed } from '../cluster/group.js';
import { Kinds } from '../cluster/kinds.js';
import { observeAll, REPORT_PAGE_SIZE } from '../cluster/observe.js';
import { rulesOf } from '../cluster/owner.js';
import { isScaling } from '../cluster/scaling.js';
import { holdOf, topologyVersionOf, upgradeHookOf } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { sentenceOf } from '../cluster/waits.js';
import { inspectWorkload } from '../inside/inspect.js';
import { kubeadmReporter } from '../kubeadm/survey.js';
import { whyNotUpgradable } from '../plan/find.js';
import { distinct } from '../plan/plan.js';
import { heldByHook } from '../plan/topology-moves.js';
import { checkHeld } from '../skip/report.js';
import { countsOf, detailsOf } from './details.js';
import { inspectSome } from './inspecting.js';
import { upkeepInside, upkeepOf } from './upkeep.js';

const MOST_OF_A_CHECK = 3;

type Reporting = ReportContext & { checkKubeadm: ReturnType<typeof kubeadmReporter> };

interface NextUpgrade {
  from?: string;
  /** The furthest version that it can be asked for next. */
  target?: string;
  /** The installed release. */
  clusterApi?: string;
}

export async function reportWorkloads(context: ReportContext, input: ReportClusterInput): Promise<ReportPart> {
  const { namespace, name, selector, after = '' } = input;
  const began = Date.now();
  const kinds = await (clusterApiOf(context) ? Kinds.open : Kinds.ifInstalled)(context.kube);
  if (!kinds) return {};
  const matches = matcherOf(selector);
  const clusters = (await clustersIn(kinds, input))
    .filter(({ metadata }) => metadata.name === (name ?? metadata.name))
    .filter(({ metadata }) => matches(metadata.labels) && keyOfWorkload(metadata) > after)
    .sort((a, b) => (keyOfWorkload(a.metadata) < keyOfWorkload(b.metadata) ? -1 : 1));
  const workloads: WorkloadReport[] = [];
  const checkKubeadm = kubeadmReporter(context, kinds, namespace, clusters.length === 1);
  const tableFor = tablesByScope(context.table);
  const scope = { namespace, labels: name ? { [CLUSTER_NAME]: name } : undefined };
  for (const observed of await observeAll(kinds, clusters, scope)) {
    const { metadata } = observed.cluster;
    const table = tableFor(workloadScope(metadata.namespace ?? '', metadata.name));
    const row = await rowOf({ ...context, table, checkKubeadm }, observed);
    workloads.push({ ...row, details: name ? detailsOf(observed) : undefined });
  }
  await addAddons(context.kube, workloads, scope);
  if (!input.inspect) return { workloads };
  const page = await inspectSome(workloads, (row) => inspected(context, row), began);
  const last = page.at(-1);
  return { workloads: page, more: last && page.length < workloads.length ? keyOfWorkload(last) : undefined };
}

async function clustersIn(kinds: Kinds, { namespace, name }: ReportClusterInput): Promise<Cluster[]> {
  const type = kinds.core('Cluster');
  if (!namespace || !name) return kinds.kube.list<Cluster>(type, { namespace, limit: REPORT_PAGE_SIZE });
  return [(await kinds.kube.get<Cluster>({ ...type, namespace, name })) ?? []].flat();
}

/** The locks that bear on a scope, without a search through all of them for each. */
function tablesByScope({ locks }: LockTable): (scope: string) => LockTable {
  const byScope = grouped(locks, ({ scope, alone }) => (alone ? WHOLE_CLUSTER : scope));
  return (scope) => ({ locks: [WHOLE_CLUSTER, scope].flatMap((each) => byScope.get(each) ?? []), finished: [] });
}

async function inspected(context: ReportContext, row: WorkloadReport): Promise<WorkloadReport> {
  context.progress(`Looking inside ${keyOfWorkload(row)}`);
  const checks = await inspectWorkload(context, row, { target: row.next.minor });
  const obstacles = [...row.obstacles, ...findingsAt(checks, 'fail')];
  // One that has not let the checks in would only cost the wait again.
  const upkeep = checks.every(({ level }) => level === 'unchecked') ? {} : await upkeepInside(context, row);
  return { ...row, ...upkeep, obstacles, warnings: findingsAt(checks, 'warn', 'unknown', 'unchecked') };
}

function clusterApiOf({ components }: ReportContext): string | undefined {
  return components.find(({ type }) => type === 'CoreProvider')?.version;
}

async function rowOf(context: Reporting, observed: Observed): Promise<WorkloadReport> {
  const { cluster, groups, strays } = observed;
  const { namespace = '', name, labels } = cluster.metadata;
  const controlPlane = groups.find(({ role }) => role === 'controlPlane');
  // What runs, rather than what is asked for: a cluster that is stuck on its way up is still at the old version.
  const version = controlPlane?.reportedVersion ?? controlPlane?.version ?? topologyVersionOf(cluster);
  const machines = [...groups.flatMap((group) => group.machines), ...strays];
  const pooled = groups
    .filter(({ role }) => role === 'pool')
    .flatMap((group) => group.kubelets?.map(({ kubelet }) => kubelet) ?? group.version);
  const [oldest] = ascending([...machines.map((machine) => machine.kubelet ?? machine.version), ...pooled]);
  const { patch, minor } = nextTargets(
    context.session.settings.tables,
    version ?? '',
    context.session.settings.workloads,
  );
  const next = { from: version, target: minor ?? patch, clusterApi: clusterApiOf(context) };
  return {
    namespace,
    name,
    labels,
    ...lifetimeOf(context.session.settings.tables, version, context.now),
    skew: oldest && isVersion(version) ? Math.max(0, minorsBetween(oldest, version)) : undefined,
    machines: countsOf(machines),
    ...upkeepOf(controlPlane),
    next: { patch, minor },
    run: openRunOf(context.table.locks.find(({ scope }) => scope === workloadScope(namespace, name))),
    ownerRules: rulesOf(observed),
    obstacles: findingsAt(await blockersOf(context, observed, next), 'fail', 'unknown'),
  };
}

/** What would refuse a workload cluster's next upgrade, as far as lists of the management cluster's objects show. */
async function blockersOf(context: Reporting, observed: Observed, next: NextUpgrade): Promise<Check[]> {
  const { cluster, groups, strays, refusals } = observed;
  const { namespace = '', name, deletionTimestamp } = cluster.metadata;
  const unfit = [whyNotUpgradable(observed, true) ?? []].flat().flatMap(failuresOf);
  if (deletionTimestamp) return unfit;
  const checks = checkOwnerRules(rulesOf(observed), {}, Date.now());
  const add = (code: string, text: Text) => checks.push(finding('fail', code, text));
  for (const { run, type, view } of holdersOf(context.table, workloadScope(namespace, name)))
    add(
      'claim/held',
      say`Run ${{ run }} (${{ type }}) has locked it, ${{ phase: view.phase }} since ${{ since: view.since }}.`,
    );
  // The rest would be judged from half a cluster.
  if (refusals.length > 0) return [...checks, ...refusals.flatMap(failuresOf)];
  checks.push(...unfit);
  if (groups[0]?.role !== 'controlPlane') return checks;

  const objects = groups.map(({ object }) => object);
  checks.push(...checkPauses([cluster, ...objects]), ...checkHeld(cluster));
  const steady = groups.filter((group) => !isScaling(group));
  for (const wait of unsettled(cluster, steady, [])) add('settled/not-yet', sentenceOf(wait));
  const machines = strays.map((machine) => machine.name);
  if (machines.length > 0) add('stray-machines/unowned', say`No pool or control plane has ${{ machines }}.`);
  const topology = topologyVersionOf(cluster);
  const hook = topology && upgradeHookOf(cluster);
  if (hook) checks.push(heldByHook(cluster, hook));
  for (const group of groups) {
    const hold = holdOf(cluster, group);
    if (hold) add('hold/pool-stays', say`${{ object: group.name }} is held by ${{ hold }}.`);
  }
  for (const object of context.session.settings.git ? [] : topology ? [cluster] : objects) {
    const owner = await gitOpsOwnerOf(context.kube, object);
    if (owner && !owner.suspended) add('gitops/would-revert', say`${describeOwner(object, owner)}.`);
  }
  const { from, target, clusterApi } = next;
  if (!from || !target) return checks;
  const hops = [{ version: target, moves: [], templates: [] }];
  checks.push(
    ...checkVersions(observed, hops),
    ...checkSkew(observed, hops),
    ...(await context.checkKubeadm(observed, target)),
  );
  // With no inventory record, only a plan looks further.
  return clusterApi
    ? [...checks, clusterApiSupport(context.session.settings.tables, { from, target }, clusterApi)]
    : checks;
}

/** The checks of these levels, a few of each name: a cluster with fifty pools would say the same fifty times. */
function findingsAt(checks: Check[], ...levels: Check['level'][]): Finding[] {
  const chosen = distinct(checks.filter(({ level }) => levels.includes(level)));
  return [...grouped(chosen, ({ name }) => name)].flatMap(([check, all]) => {
    const left = all.length - MOST_OF_A_CHECK;
    return all.slice(0, MOST_OF_A_CHECK).map(({ message, code, facts }, index) => {
      const more = left > 0 && index === MOST_OF_A_CHECK - 1 ? ` And ${left} more.` : '';
      return { check, message: message + more, code, facts };
    });
  });
}
