/** What would refuse a workload cluster's next upgrade, as far as lists of the management cluster's objects show. */

import { listed } from '../../../api/reasons.js';
import type { Finding } from '../../../api/report.js';
import type { Check } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { holdersOf } from '../../../run/lock/holders.js';
import { workloadScope } from '../../../run/lock/table.js';
import type { ReportContext } from '../../../run/reporting.js';
import { Findings } from '../checks/findings.js';
import { checkVersions, pausesOf, unsettled } from '../checks/readiness.js';
import { clusterApiSupport } from '../checks/support.js';
import { hasTopology, holdOf, upgradeHookOf } from '../cluster/topology.js';
import type { Seen } from './observe-all.js';

const MOST_OF_A_CHECK = 3;

export interface Prospect {
  from?: string;
  /** The furthest version that it can be asked for next. */
  target?: string;
  /** The installed release. */
  clusterApi?: string;
}

export async function obstaclesOf(context: ReportContext, seen: Seen, prospect: Prospect): Promise<Finding[]> {
  const { cluster, groups, strays, refusals } = seen;
  const { namespace = '', name, deletionTimestamp } = cluster.metadata;
  if (deletionTimestamp) return [{ check: 'workload-cluster', message: `${nameOf(cluster)} is being deleted.` }];
  const found: Finding[] = [];
  const add = (check: string, message: string) => found.push({ check, message });

  for (const { run, type, view } of holdersOf(context.locks, workloadScope(namespace, name))) {
    add('claim', `Run ${run} (${type}) has claimed it, ${view.phase} since ${view.since}.`);
  }
  for (const { check, message } of refusals.flatMap(({ causes }) => causes)) add(check, message);
  // The rest would be judged from half a cluster.
  if (refusals.length > 0) return fewOfEach(found);
  const [first] = groups;
  if (first?.role !== 'controlPlane') add('workload-cluster', `${nameOf(cluster)} has no control plane object.`);
  else if (!first.version) add('workload-cluster', `${nameOf(first.object)} has no spec.version.`);
  if (first?.role !== 'controlPlane') return found;

  const objects = groups.map(({ object }) => object);
  for (const { on } of pausesOf([cluster, ...objects])) add('paused', `${on}.`);
  for (const { on } of unsettled(cluster, groups, [])) add('settled', `${on}.`);
  if (strays.length > 0) add('stray-machines', `No pool or control plane has ${listed(strays.map(nameOf), 3)}.`);
  if (hasTopology(cluster)) {
    const hook = upgradeHookOf(cluster);
    if (hook) add('hold', `The annotation ${hook} holds its upgrade.`);
    for (const group of groups) {
      const hold = holdOf(cluster, group);
      if (hold) add('hold', `${nameOf(group.object)} is held by ${hold}.`);
    }
  }
  const written = hasTopology(cluster) ? [cluster] : objects;
  for (const object of context.session.settings.git ? [] : written) {
    const owner = await gitOpsOwnerOf(context.kube, object);
    if (owner && !owner.suspended) add('gitops', `${nameOf(object)} is managed by ${owner.tool} (${owner.owner}).`);
  }
  return fewOfEach([...found, ...obstaclesTo(seen, prospect)]);
}

function obstaclesTo(seen: Seen, { from, target, clusterApi }: Prospect): Finding[] {
  if (!from || !target) return [];
  const findings = new Findings();
  checkVersions(seen, [{ version: target, moves: [], templates: [] }], findings);
  return findingsAt([...findings.checks, clusterApiSupport({ from, target }, clusterApi)], 'fail');
}

export function findingsAt(checks: Check[], ...levels: Check['level'][]): Finding[] {
  return checks.filter(({ level }) => levels.includes(level)).map(({ name, message }) => ({ check: name, message }));
}

/** A cluster with fifty pools would otherwise say the same fifty times. */
export function fewOfEach(findings: Finding[]): Finding[] {
  return [...new Set(findings.map(({ check }) => check))].flatMap((check) => {
    const messages = [...new Set(findings.filter((each) => each.check === check).map(({ message }) => message))];
    const left = messages.length - MOST_OF_A_CHECK;
    return messages.slice(0, MOST_OF_A_CHECK).map((message, index) => ({
      check,
      message: left > 0 && index === MOST_OF_A_CHECK - 1 ? `${message} And ${left} more.` : message,
    }));
  });
}
