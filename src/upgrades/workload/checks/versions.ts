/** No webhook refuses a downgrade or a worker's skew, and KubeadmControlPlane's looks only at its own spec. Pure. */
import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import {
  ascending,
  compareKubernetes,
  minorOf,
  minorsBetween,
  sameVersion,
  vendorOf,
} from '../../../lib/kubernetes-versions.js';
import { kubeletSkewOf } from '../../../releases/kubernetes/skew.js';
import { failure } from '../../../run/checks.js';
import { assess, isCurrent } from '../cluster/assess.js';
import { updatesInPlaceSilently, vendorsFor } from '../cluster/distributions.js';
import { type Group, type Machine, type Observed, SLOTS } from '../cluster/group.js';
import { sentenceOf } from '../cluster/waits.js';
import { changesOf, type Hop, type Move, sameState, stateOf } from '../pinned.js';

/** Whether a Machine of the group's own version may have become part of the workload cluster. */
export function mayHaveJoined({ object, role, hosted, machines, version, desired }: Group): boolean {
  if (hosted || role === 'pool' || updatesInPlaceSilently(object)) return true;
  if (machines.some((machine) => sameVersion(machine.version, version) && machine.joined)) return true;
  // Old Machines are removed as new ones join, so where more than a surge's worth is gone, one did join.
  const old = machines.filter((machine) => !sameVersion(machine.version, version)).length;
  return role === 'controlPlane' && (old === 0 || old < desired - 1);
}

/** The version below which a group cannot go. A spec that no Machine has reached can still be corrected. */
export function minimumVersionOf(group: Group): string | undefined {
  const joined = mayHaveJoined(group) ? [] : group.machines.filter((machine) => machine.joined);
  return ascending(joined.map(({ version }) => version)).at(-1) ?? group.version;
}

export function checkDowngrade(object: string, from: string | undefined, version: string): Check[] {
  if (!from || compareKubernetes(version, from) >= 0) return [];
  const text = say`${{ object }} is at ${{ from }}, and Kubernetes cannot be downgraded to ${{ version }}.`;
  return [failure('downgrade/below-current', text, `Ask for ${from} or later.`)];
}

/** A Machine that asks for a build which its distribution does not have never joins. */
export function checkVendor(controlPlane: Group | undefined, versions: (string | undefined)[]): Check[] {
  const from = controlPlane && minimumVersionOf(controlPlane);
  if (!controlPlane || !from) return [];
  const joined = controlPlane.machines.filter((machine) => machine.joined).map(({ version }) => version);
  const vendors = vendorsFor(controlPlane.object, ascending([from, ...joined]));
  const suffixOf = (version: string) => (vendorOf(version) ? `the suffix ${vendorOf(version)}` : "no vendor's suffix");
  return ascending(versions)
    .filter((version) => !vendors.includes(vendorOf(version)))
    .map((version) => {
      const text = say`${{ object: controlPlane.name }} is at ${{ from }}, with ${suffixOf(from)}, but ${{ version }} has ${suffixOf(version)}.`;
      const remedy = `Ask for a release of ${minorOf(version)} with ${suffixOf(from)}, unless you mean to change the vendor.`;
      return failure('vendor/differs', text, remedy);
    });
}

export function checkVersions({ groups }: Observed, hops: Hop[]): Check[] {
  const target = hops.at(-1)?.version;
  if (!target) return [];
  const vendor = checkVendor(
    groups[0],
    hops.map(({ version }) => version),
  );
  return [
    ...vendor,
    ...groups.flatMap((group) => {
      const checks = checkDowngrade(group.name, minimumVersionOf(group), target);
      // Nothing would replace it, so no waiver can make the run reach its version.
      const wrong =
        sameVersion(group.version, target) && changesOf(hops, group).length === 0 && assess(group).wrongKubelet;
      const remedy = advice`Add an ${option('image')} that fits the version. If its bootstrap configuration names the old one, add ${option('repair', true)}.`;
      return wrong ? [...checks, failure('kubelet/not-replaced', sentenceOf(wrong), remedy)] : checks;
    }),
  ];
}

export function checkSkew({ groups, strays }: Observed, hops: Hop[]): Check[] {
  const [target, checks] = [hops.at(-1)?.version, [] as Check[]];
  if (!target) return checks;
  const lowest = new Map<Group | Machine, string | undefined>(groups.map((group) => [group, lowestOf(group)]));
  for (const machine of strays) lowest.set(machine, machine.version);
  for (const { version = target, moves } of hops) {
    for (const [each, from] of lowest) {
      if (!from) continue;
      const [object, behind] = [each.name, minorsBetween(from, version)];
      const allowed = each === groups[0] ? 1 : kubeletSkewOf(from);
      if (behind > allowed) {
        const text = say`${{ object }} still runs ${{ from }}, which is ${{ behind }} minors below ${{ version }}; at most ${{ allowed }} are allowed.`;
        const remedy = `Bring the whole workload cluster to ${minorOf(from, allowed)} or a version below it first.`;
        checks.push(failure('skew/too-far-behind', text, remedy));
      } else if (behind < 0 && minorsBetween(from, target) >= 0) {
        const text = say`${{ object }} runs ${{ from }}, which is ahead of the control plane's hop to ${{ version }}.`;
        checks.push(failure('skew/ahead-of-hop', text, `Bring the control plane to ${minorOf(from)} by hand first.`));
      }
    }
    for (const group of groups) {
      if (moves.some(({ id, to }) => id === group.id && sameVersion(to.version, version))) lowest.set(group, version);
    }
  }
  return checks;
}

export function lowestOf({ version, hosted, reportedVersion, machines, kubelets = [] }: Group): string | undefined {
  const running = [
    ...machines.flatMap((each) => [each.version, each.kubelet]),
    ...kubelets.map((each) => each.kubelet),
  ];
  return ascending([version, hosted ? reportedVersion : undefined, ...running])[0];
}

/** Why a group cannot make a move of the way back. */
export function whyNotRevert(group: Group, move: Move): Reason | undefined {
  if (sameState(stateOf(group), move.to)) return undefined;
  const [object, version] = [group.name, minimumVersionOf(group)];
  const downgrades = mayHaveJoined(group) || compareKubernetes(version ?? '', move.to.version ?? '') > 0;
  const tooLate = say`${{ object }} may already run ${{ version }}, and Kubernetes cannot be downgraded.`;
  if (!sameVersion(group.version, move.to.version) && downgrades) return reason('rollback/downgrade', tooLate);
  const old = group.machines.filter((machine) => !isCurrent(machine, group, [...SLOTS])).length;
  if (!move.edited || old >= (group.object.spec?.replicas ?? 0)) return undefined;
  const text = say`The old template of ${{ object }} was edited in place, so it cannot bring back the machines that are gone.`;
  return reason('rollback/template-edited', text);
}
