/** Whether a cluster is fit to start a hop. Pure. */

import { listed } from '../../../api/reasons.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { assess, desiredOf, isHosted, poolKubelets, reportedVersion } from '../cluster/assess.js';
import { KUBEADM_CONTROL_PLANE, pauseOf, referenceAt, TEMPLATE_SPEC, textAt } from '../cluster/contract.js';
import { replacesInstances, updatesUnseen } from '../cluster/distributions.js';
import {
  clonedFrom,
  type Group,
  hasJoined,
  kubeletOf,
  type Member,
  type Observed,
  versionOfMember,
} from '../cluster/observe.js';
import { rollsOnDelete, type Stall, stallOf } from '../cluster/stalls.js';
import { hasTopology, topologyStall } from '../cluster/topology.js';
import { allowedSkew, ascending, compareKubernetes, minorOf, minorsBetween, sameVersion } from '../cluster/versions.js';
import { type Hop, isChange, type Move, movesVersion } from '../pinned.js';
import type { Findings } from './findings.js';

export function pausesOf(objects: KubeObject[]): Stall[] {
  const remedy = 'Have whoever paused it lift the pause. pawl never lifts one that it did not set.';
  return objects.flatMap((object) => {
    const pause = pauseOf(object);
    return pause ? stallOf(object, `is paused by ${pause}`, undefined, remedy) : [];
  });
}

/** A wrong kubelet in a group that is about to be replaced is what the run is for, not a reason against it. */
export function unsettled(cluster: KubeObject, groups: Group[], moves: Move[]): Stall[] {
  const replaced = new Set(moves.filter(isChange).map(({ id }) => id));
  const stalls = groups.flatMap((group) => {
    const { stall, fault } = assess(group);
    if (!fault) return stall ?? [];
    if (!replaced.has(group.id)) return { on: fault.cause.replace(/\.$/, ''), object: fault.object ?? '' };
    return assess(group, [], { kubelets: false }).stall ?? [];
  });
  const topology = hasTopology(cluster) && topologyStall(cluster);
  return topology ? [topology, ...stalls] : stalls;
}

/** Whether a Machine of the group's own version may have become part of the cluster. */
export function mayHaveJoined(group: Group): boolean {
  if (isHosted(group) || group.role === 'pool' || updatesUnseen(group.object)) return true;
  const { members, version } = group;
  const isNew = (member: Member) => sameVersion(versionOfMember(member), version);
  if (members.some((member) => isNew(member) && hasJoined(member))) return true;
  // Old Machines are removed as new ones join, so where more than a surge's worth is gone, one did join.
  const old = members.filter((member) => !isNew(member)).length;
  return group.role === 'controlPlane' && (old === 0 || old < desiredOf(group) - 1);
}

/** The version below which a group cannot go. A spec that no Machine has reached can still be corrected. */
export function floorOf(group: Group): string | undefined {
  if (mayHaveJoined(group) || group.members.length === 0) return group.version;
  const joined = group.members.filter((member) => hasJoined(member));
  return ascending(joined.map(versionOfMember)).at(-1) ?? group.version;
}

function lowestOf(group: Group): string | undefined {
  const own = group.members.flatMap((member) => [versionOfMember(member), kubeletOf(member)]);
  const pooled = group.role === 'pool' ? (poolKubelets(group) ?? []).map(({ kubelet }) => kubelet) : [];
  return ascending([group.version, isHosted(group) ? reportedVersion(group) : undefined, ...own, ...pooled])[0];
}

/** No webhook refuses a downgrade or a worker's skew, and KubeadmControlPlane's looks only at its own spec. */
export function checkVersions({ groups, strays }: Observed, hops: Hop[], findings: Findings): void {
  const target = hops.at(-1)?.version;
  if (!target) return;
  const lowest = new Map(groups.map((group) => [group, lowestOf(group)]));
  for (const group of groups) {
    const floor = floorOf(group);
    if (floor && compareKubernetes(target, floor) < 0) {
      const message = `${nameOf(group.object)} is at ${floor}, and Kubernetes cannot be downgraded to ${target}.`;
      findings.fail('downgrade', message, `Ask for ${floor} or later.`);
    }
    // Nothing would replace it, so no waiver can make the run reach its version.
    const { fault } = assess(group);
    const replaced = hops.some(({ moves }) => moves.some((move) => move.id === group.id && isChange(move)));
    if (fault && !replaced && sameVersion(group.version, target)) {
      findings.fail('kubelet', fault.cause, 'Add an --image that fits the version.');
    }
  }
  // The hops of a way with a gap are not those that will be made, so their skew says nothing.
  for (const { version = target, moves } of findings.hasFailed('hops') ? [] : hops) {
    const others = strays.map((machine) => [machine, textAt(machine, 'spec', 'version')] as const);
    for (const [object, from] of [...groups.map((group) => [group.object, lowest.get(group)] as const), ...others]) {
      if (!from) continue;
      const behind = minorsBetween(from, version);
      const allowed = object === groups[0]?.object ? 1 : allowedSkew(from);
      if (behind > allowed) {
        const message = `${nameOf(object)} still runs ${from}, which is ${behind} minors below ${version}; at most ${allowed} are allowed.`;
        findings.fail(
          'skew',
          message,
          `Bring the whole cluster to ${minorOf(from, allowed)} or a version below it first.`,
        );
      } else if (behind < 0 && minorsBetween(from, target) >= 0) {
        const message = `${nameOf(object)} runs ${from}, which is ahead of the control plane's hop to ${version}.`;
        findings.fail('skew', message, `Bring the control plane to ${minorOf(from)} by hand first.`);
      }
    }
    for (const group of groups) {
      const move = moves.find(({ id }) => id === group.id);
      if (move && sameVersion(move.to.version, version)) lowest.set(group, version);
    }
  }
}

/** What could keep the plan from being carried out, or from being seen to have worked. */
export function checkGroups({ groups, strays }: Observed, hops: Hop[], findings: Findings): void {
  const target = hops.at(-1)?.version;
  const movesOf = ({ id }: Group) => hops.flatMap(({ moves }) => moves.filter((move) => move.id === id));
  for (const group of groups.filter((each) => movesOf(each).some(isChange))) {
    const name = nameOf(group.object);
    const changesVersion = movesOf(group).some(movesVersion);
    const empty = !isHosted(group) && desiredOf(group) === 0;
    if (empty) findings.warn('untried', `${name} has no machines, so its new version and image are not tried.`);
    if (rollsOnDelete(group)) {
      findings.warn(
        'on-delete',
        `${name} has the strategy OnDelete: the run waits for you to delete its old Machines.`,
      );
    }
    if (changesVersion && isHosted(group) && !reportedVersion(group)) {
      const message = `${name} has no Machines and reports no status.version, so its upgrade cannot be seen.`;
      findings.fail(
        'unverifiable',
        message,
        'Upgrade its provider. With a waiver, the workers follow as soon as it says that it is ready.',
      );
    }
    if (changesVersion && group.role === 'pool' && !empty && !poolKubelets(group)) {
      const message = `${name} has no Machines and reports no kubelet versions.`;
      const waived = replacesInstances(group.service, group.version, target)
        ? 'sees only that every instance was replaced'
        : `does not wait for it, since ${group.service} keeps its instances`;
      findings.fail('unverifiable', message, `Add --read-nodes. With a waiver, pawl ${waived}.`);
    }
    if (changesVersion && group.service === 'EKS' && isHosted(group)) {
      findings.warn('untried', `EKS chooses the patch version itself, so pawl checks only the minor of ${target}.`);
    }
    const config = referenceAt(group.object, ...TEMPLATE_SPEC, 'bootstrap', 'configRef');
    if (changesVersion && config?.kind === 'K0sWorkerConfig') {
      const message = `${name} installs the version that K0sWorkerConfig ${config.name} names, which pawl does not change.`;
      findings.fail('pinned-image', message, 'With a waiver, set its spec.version once the control plane is upgraded.');
    }
    if (!changesVersion && movesOf(group).some(({ pool }) => pool && !pool.replaces)) {
      findings.warn('untried', `The image of ${name} stays, so pawl does not wait for its instances to be replaced.`);
    }
    if (!changesVersion && group.role === 'pool' && movesOf(group).some(({ varies }) => varies)) {
      findings.warn('untried', `${name} gets new variables, but pawl cannot see whether its instances are replaced.`);
    }
    const adopted = group.role === 'controlPlane' && group.members.some((each) => !clonedFrom(each, 'infrastructure'));
    if (adopted && !changesVersion && group.object.kind !== KUBEADM_CONTROL_PLANE) {
      findings.warn('adopted', `${name} has Machines that name no template, which it may not replace by itself.`);
    }
  }
  const leading = groups[0]?.version;
  for (const group of target ? [] : groups.filter(({ role }) => role === 'deployment')) {
    const own = group.version;
    if (!own || !leading || minorsBetween(own, leading) <= 0) continue;
    findings.warn(
      'skew',
      `${nameOf(group.object)} stays at ${own}, below the control plane's ${leading}. With kubeadm it can neither scale up nor heal there.`,
      `Add --kubernetes-version ${leading}.`,
    );
  }
  const unplanned = groups.filter((group) => movesOf(group).length === 0).map(({ object }) => nameOf(object));
  const left = strays.filter((machine) => !target || !sameVersion(textAt(machine, 'spec', 'version'), target));
  const outside = [...unplanned, ...left.map(nameOf)];
  if (outside.length > 0) {
    findings.add(
      target ? 'fail' : 'warn',
      'stray-machines',
      `The upgrade does not reach ${listed(outside, 3)}, outside the control plane and the pools that pawl can change.`,
      'Replace or remove them by hand.',
    );
  }
}
