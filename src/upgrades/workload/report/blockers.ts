/** What would refuse a workload cluster's next upgrade, as far as lists of the management cluster's objects show. */
import { say, type Text } from '../../../api/reasons.js';
import type { Finding } from '../../../api/report.js';
import type { Check } from '../../../api/run.js';
import { grouped } from '../../../lib/grouped.js';
import { failuresOf, finding } from '../../../run/checks.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { holdersOf } from '../../../run/lock/holders.js';
import { workloadScope } from '../../../run/lock/table.js';
import type { ReportContext } from '../../../run/reporting.js';
import { checkPauses, unsettled } from '../checks/readiness.js';
import { describeOwner } from '../checks/rehearsal.js';
import { clusterApiSupport } from '../checks/support.js';
import { checkSkew, checkVersions } from '../checks/versions.js';
import type { Observed } from '../cluster/group.js';
import { holdOf, topologyVersionOf, upgradeHookOf } from '../cluster/topology.js';
import { sentenceOf } from '../cluster/waits.js';
import { distinct, whyNotUpgradable } from '../plan/plan.js';
import { heldByHook } from '../plan/topology-moves.js';

const MOST_OF_A_CHECK = 3;

interface NextUpgrade {
  from?: string;
  /** The furthest version that it can be asked for next. */
  target?: string;
  /** The installed release. */
  clusterApi?: string;
}

export async function blockersOf(context: ReportContext, observed: Observed, next: NextUpgrade): Promise<Check[]> {
  const { cluster, groups, strays, refusals } = observed;
  const { namespace = '', name, deletionTimestamp } = cluster.metadata;
  const unfit = [whyNotUpgradable(observed, true) ?? []].flat().flatMap(failuresOf);
  if (deletionTimestamp) return unfit;
  const checks: Check[] = [];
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
  checks.push(...checkPauses([cluster, ...objects]));
  for (const wait of unsettled(cluster, groups, [])) add('settled/not-yet', sentenceOf(wait));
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
  checks.push(...checkVersions(observed, hops), ...checkSkew(observed, hops));
  return [...checks, clusterApiSupport({ from, target }, clusterApi)];
}

/** The checks of these levels, a few of each name: a cluster with fifty pools would say the same fifty times. */
export function findingsAt(checks: Check[], ...levels: Check['level'][]): Finding[] {
  const chosen = distinct(checks.filter(({ level }) => levels.includes(level)));
  return [...grouped(chosen, ({ name }) => name)].flatMap(([check, all]) => {
    const left = all.length - MOST_OF_A_CHECK;
    return all.slice(0, MOST_OF_A_CHECK).map(({ message, code, facts }, index) => {
      const more = left > 0 && index === MOST_OF_A_CHECK - 1 ? ` And ${left} more.` : '';
      return { check, message: message + more, code, facts };
    });
  });
}
