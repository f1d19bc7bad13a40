/** Whether a group has rolled out. Status can claim so too early, so it is believed only where the Machines agree. */
import type { Blockage } from '../../../api/errors.js';
import { dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import { capiCondition, KUBEADM_CONTROL_PLANE, listAt, numberAt, textAt } from './contract.js';
import { etcdFault, isUpdatingInPlace, runsOn, updatesUnseen, wasUpdatedInPlace } from './distributions.js';
import {
  clonedFrom,
  type Group,
  hasJoined,
  kubeletOf,
  type Member,
  SLOTS,
  type Slot,
  versionOfMember,
} from './observe.js';
import { oldInstances } from './pool-marks.js';
import { failing, preflightOf, rollsOnDelete, type Stall, stallOf, strandedStall, troubleOf } from './stalls.js';
import { sameVersion } from './versions.js';

export interface Assessment {
  desired: number;
  /** Machines that the spec no longer describes, and that are still there. */
  outdated: number;
  /** Machines that have yet to be replaced by a working one. */
  remaining: number;
  /** What it is waiting on. Absent once the rollout is finished. */
  stall?: Stall;
  /** No Machine explains the wait, so a MachineSet might. */
  unexplained?: boolean;
  /** A Machine joined with the wrong kubelet. Cluster API never replaces it, so waiting cannot help. */
  fault?: Blockage;
}

/**
 * `rotated`: templates that this run has changed, for which a Machine that names none cannot be a new one.
 * `kubelets`: false overlooks a wrong kubelet.
 */
export function assess(group: Group, rotated: Slot[] = [], { kubelets = true } = {}): Assessment {
  if (isHosted(group)) return { desired: 0, outdated: 0, remaining: 0, stall: hostedStall(group) };
  if (group.role === 'pool') return assessPool(group);
  const { members, object, version } = group;
  const desired = desiredOf(group);
  const outdated = members.filter((member) => !isCurrent(member, group, rotated));
  const current = members.filter((member) => isCurrent(member, group, rotated));
  const lagging = current.filter((member) => kubelets && !hasKubelet(member, group));
  const working = current.filter((member) => !troubleOf(member) && !lagging.includes(member));
  const counts = { desired, outdated: outdated.length, remaining: Math.max(outdated.length, desired - working.length) };

  const wrong = lagging.find((member) => kubeletOf(member) && keepsItsKubelet(member, group));
  const fault = wrong && {
    cause: `${nameOf(wrong.machine)} runs the kubelet ${kubeletOf(wrong)}, not ${version}: its image holds another version.`,
    object: nameOf(wrong.machine),
    remedy: 'Upgrade to an image that fits the version.',
  };
  const [stranded] = members.some(({ machine }) => machine.metadata.deletionTimestamp) ? [] : strandedIn(group);
  const trouble =
    (stranded && strandedStall(stranded, group)) ??
    firstTrouble(members) ??
    (lagging[0] && stallOf(lagging[0].machine, `does not report the kubelet ${version}`));
  if (trouble) return { ...counts, stall: trouble, fault };

  const [old] = outdated;
  if (old && rollsOnDelete(group)) {
    const remedy = 'Delete the old Machines yourself, at your own pace.';
    return {
      ...counts,
      stall: stallOf(old.machine, 'waits to be deleted: the strategy is OnDelete', undefined, remedy),
    };
  }
  const short =
    members.length === desired ? undefined : stallOf(object, `has ${members.length} of ${desired} Machines`);
  const waiting = old ? stallOf(old.machine, 'has not been replaced yet') : short;
  if (waiting) return { ...counts, stall: preflightOf(object) ?? waiting, unexplained: !preflightOf(object) };
  return { ...counts, stall: statusStall(group, desired) };
}

export function desiredOf({ object, members }: Group): number {
  return numberAt(object, 'spec', 'replicas') ?? members.length;
}

/** A control plane that its provider runs, with no Machines. */
export function isHosted({ role, templates, members }: Group): boolean {
  return role === 'controlPlane' && !templates.infrastructure && members.length === 0;
}

export function reportedVersion({ object }: Group): string | undefined {
  return textAt(object, 'status', 'versions', 0, 'version') ?? textAt(object, 'status', 'version');
}

export function isCurrent(member: Member, { version, templates }: Group, rotated: Slot[]): boolean {
  if (version && !sameVersion(versionOfMember(member), version)) return false;
  return SLOTS.every((slot) => {
    const source = clonedFrom(member, slot);
    return source === undefined ? !rotated.includes(slot) : source === templates[slot]?.ref.name;
  });
}

/** The Machines that have no Node and that the spec no longer describes, so that nothing waits for them to join. */
export function strandedIn(group: Group): KubeObject[] {
  return group.members
    .filter((member) => group.role !== 'pool' && !hasJoined(member) && !isCurrent(member, group, []))
    .map(({ machine }) => machine)
    .filter(({ metadata }) => !metadata.deletionTimestamp);
}

function hasKubelet(member: Member, { version, service }: Group): boolean {
  return !version || member.nodeless === true || runsOn(service, kubeletOf(member) ?? '', version);
}

/** After an update in place, the new kubelet may only be late to report. */
function keepsItsKubelet({ machine }: Member, { object }: Group): boolean {
  const inPlace = updatesUnseen(object) || isUpdatingInPlace(machine) || wasUpdatedInPlace(machine);
  return !machine.metadata.deletionTimestamp && !inPlace;
}

/** A drain first, since it holds everything else up; then a Machine that has not joined; then one that is unwell. */
function firstTrouble(members: Member[]): Stall | undefined {
  const rank = (member: Member) => (member.machine.metadata.deletionTimestamp ? 0 : hasJoined(member) ? 2 : 1);
  const troubled = members.filter(troubleOf).sort((a, b) => rank(a) - rank(b));
  return troubled[0] && troubleOf(troubled[0]);
}

function staleStatus({ object, role }: Group): Stall | undefined {
  // The contract does not ask other control planes for an observedGeneration.
  const optional = role === 'controlPlane' && object.kind !== KUBEADM_CONTROL_PLANE;
  const observed = numberAt(object, 'status', 'observedGeneration');
  if (observed === undefined ? optional : observed >= (object.metadata.generation ?? 0)) return undefined;
  return stallOf(
    object,
    'has a spec that its controller has not seen yet',
    undefined,
    'Check that the controller runs.',
  );
}

function statusStall(group: Group, desired: number): Stall | undefined {
  const { object, members, version, role } = group;
  // Cluster API compares kubelets as text, so with a vendor's suffix it never counts a Machine as up to date.
  const comparable = members.every((member) => !version || kubeletOf(member) === version);
  const counters = ['replicas', 'readyReplicas', 'availableReplicas', 'updatedReplicas'];
  const behind = [...counters, ...(comparable ? ['upToDateReplicas'] : [])].find(
    (counter) => (numberAt(object, 'status', counter) ?? desired) !== desired,
  );
  // Where no Machine is replaced, the control plane's own word is all that shows the update.
  const unwell =
    role === 'controlPlane'
      ? ((updatesUnseen(object) ? oldVersionStall(group) : undefined) ?? unhealthy(object))
      : undefined;
  return (
    staleStatus(group) ??
    (behind ? stallOf(object, `reports ${behind} ${dig(object, 'status', behind)}, not ${desired}`) : unwell)
  );
}

function unhealthy(controlPlane: KubeObject): Stall | undefined {
  const condition =
    failing(controlPlane, 'Available') ??
    etcdFault(controlPlane) ??
    failing(controlPlane, 'ControlPlaneComponentsHealthy');
  return condition && stallOf(controlPlane, `is not ${condition.type}`, condition);
}

function oldVersionStall(group: Group): Stall | undefined {
  const { object, version, service } = group;
  const reported = reportedVersion(group);
  const old = version && reported && !runsOn(service, reported, version);
  return old ? stallOf(object, `still reports ${reported}`) : undefined;
}

function hostedStall(group: Group): Stall | undefined {
  const { object } = group;
  const old = oldVersionStall(group);
  if (old) return old;
  // EKS calls itself ready throughout.
  if (capiCondition(object, 'EKSControlPlaneUpdating')?.status === 'True') return stallOf(object, 'is being updated');
  const unready = failing(object, 'Ready');
  if (unready || dig(object, 'status', 'ready') === false) return stallOf(object, 'is not ready', unready);
  return staleStatus(group) ?? unhealthy(object);
}

/** The kubelet of each instance, from the best source that the pool has; undefined where it has none. */
export function poolKubelets({ object, members, nodes }: Group): { name?: string; kubelet?: string }[] | undefined {
  if (members.length > 0)
    return members.map((member) => ({ name: nameOf(member.machine), kubelet: kubeletOf(member) }));
  const versions = listAt<{ version: string; replicas?: number }>(object, 'status', 'versions');
  if (versions.length > 0) {
    return versions.flatMap(({ version, replicas = 1 }) =>
      Array.from({ length: replicas }, () => ({ kubelet: version })),
    );
  }
  return nodes?.map(({ name, kubelet }) => ({ name: `Node ${name}`, kubelet }));
}

/** A MachinePool's own counters are copied from its spec, so they prove nothing. */
function assessPool(group: Group): Assessment {
  const { object, members, version, service } = group;
  const desired = desiredOf(group);
  const kubelets = poolKubelets(group);
  const behind = kubelets?.filter(({ kubelet }) => version && kubelet && !runsOn(service, kubelet, version)) ?? [];
  const outdated = Math.max(behind.length, oldInstances(object));
  const joined = kubelets?.filter(({ kubelet }) => kubelet).length ?? listAt(object, 'status', 'nodeRefs').length;
  const counts = { desired, outdated, remaining: Math.max(outdated, desired - (joined - outdated)) };
  const remedy = "The provider rolls a MachinePool: check its pool, and that the pool's image fits the version.";
  const [first] = behind;
  const waiting = (what: string) => stallOf(object, what, undefined, remedy);
  const stall =
    firstTrouble(members) ??
    (first && waiting(`still has the kubelet ${first.kubelet}${first.name ? ` on ${first.name}` : ''}`)) ??
    (outdated > 0 ? waiting('still has instances from before the change') : undefined) ??
    (joined === desired ? staleStatus(group) : waiting(`has ${joined} of ${desired} Nodes`));
  return { ...counts, stall };
}
