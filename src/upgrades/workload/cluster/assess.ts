/** Whether a group has rolled out. Status can say so too early, so it is believed only where the Machines agree. */
import type { Waiting } from '../../../api/activities.js';
import { say, type Text } from '../../../api/reasons.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { capiCondition, KUBEADM_CONTROL_PLANE } from './contract.js';
import {
  ETCD_MEMBER,
  etcdFault,
  isUpdatingInPlace,
  runs,
  updatesInPlaceSilently,
  wasUpdatedInPlace,
} from './distributions.js';
import { clonedFrom, type Group, type Machine, SLOTS, type TemplateSlot } from './group.js';
import { oldInstances } from './pool-marks.js';
import type { GroupObject } from './types.js';
import { failing, preflightOf, troubleOf, waitOn, waitOnController, waitOnUnjoined } from './waits.js';

export interface Assessment {
  desired: number;
  /** Machines that the spec no longer describes, and that are still there. */
  outdated: number;
  /** Which, where that can be told. */
  old?: Machine[];
  /** Machines that have yet to be replaced by a working one. */
  remaining: number;
  /** Absent once the rollout is finished. */
  wait?: Waiting;
  /** No Machine explains the wait, so a MachineSet might. */
  unexplained?: boolean;
  /** A Machine joined with the wrong kubelet. Cluster API never replaces it, so waiting cannot help. */
  wrongKubelet?: Waiting;
}

/**
 * `rotated`: templates that this run has changed, for which a Machine that names none cannot be a new one.
 * `kubelets`: false overlooks a wrong kubelet.
 */
export function assess(group: Group, rotated: TemplateSlot[] = [], { kubelets = true } = {}): Assessment {
  if (group.hosted) return { ...notStarted(group), wait: hostedWait(group) };
  if (group.role === 'pool') return assessPool(group);
  const { machines, object, version, desired } = group;
  const outdated = machines.filter((machine) => !isCurrent(machine, group, rotated));
  const current = machines.filter((machine) => isCurrent(machine, group, rotated));
  const lagging = current.filter((machine) => kubelets && !hasKubelet(machine, group));
  const working = current.filter((machine) => !troubleOf(machine) && !lagging.includes(machine));
  const remaining = Math.max(outdated.length, desired - working.length);
  const counts = { desired, outdated: outdated.length, old: outdated, remaining };

  const wrong = lagging.find((machine) => machine.kubelet && keepsItsKubelet(machine, group));
  const mismatch = say`runs the kubelet ${{ kubelet: wrong?.kubelet }}, not ${{ version }}: its image holds another version`;
  const wrongKubelet = wrong && waitOn('machine/wrong-kubelet', wrong.object, mismatch);
  const [unjoined] = machines.some(({ deleting }) => deleting) ? [] : unjoinedIn(group);
  const trouble =
    (unjoined && waitOnUnjoined(unjoined, group)) ??
    firstTrouble(machines) ??
    (lagging[0] && waitOn('machine/kubelet', lagging[0].object, say`does not report the kubelet ${{ version }}`));
  if (trouble) return { ...counts, wait: trouble, wrongKubelet };

  const old = outdated[0]?.object;
  if (old && group.onDelete) {
    const text = 'waits to be deleted: the strategy is OnDelete';
    const remedy = 'Delete the old Machines yourself, at your own pace.';
    return { ...counts, wait: waitOn('machine/on-delete', old, text, undefined, remedy) };
  }
  if (!old && machines.length === desired) return { ...counts, wait: statusWait(group) };
  const wait = old
    ? waitOn('machine/outdated', old, 'has not been replaced yet')
    : waitOn('rollout/machine-count', object, say`has ${{ count: machines.length }} of ${{ desired }} Machines`);
  return { ...counts, wait: preflightOf(object) ?? wait, unexplained: !preflightOf(object) };
}

/** For a group that has not been given its new spec. */
export function notStarted({ desired, machines }: Group): Assessment {
  return { desired, outdated: desired, old: machines, remaining: desired };
}

export function isCurrent(machine: Machine, { version, templates }: Group, rotated: TemplateSlot[]): boolean {
  if (version && !sameVersion(machine.version, version)) return false;
  return SLOTS.every((slot) => {
    const source = clonedFrom(machine, slot);
    return source === undefined ? !rotated.includes(slot) : source === templates[slot]?.ref.name;
  });
}

/** The Machines that have no Node and that the spec no longer describes, so that nothing waits for them to join. */
export function unjoinedIn(group: Group): Machine[] {
  if (group.role === 'pool') return [];
  return group.machines.filter((machine) => !machine.joined && !machine.deleting && !isCurrent(machine, group, []));
}

function hasKubelet({ nodeless, kubelet = '' }: Machine, { version, service }: Group): boolean {
  return !version || nodeless || runs(kubelet, version, service);
}

/** After an update in place, the new kubelet may only be late to report. */
function keepsItsKubelet({ object, deleting }: Machine, group: Group): boolean {
  return !(deleting || updatesInPlaceSilently(group.object) || isUpdatingInPlace(object) || wasUpdatedInPlace(object));
}

/** A drain first, since it holds everything else up; then a Machine that has not joined; then one that is unhealthy. */
function firstTrouble(machines: Machine[]): Waiting | undefined {
  const rank = ({ deleting, joined }: Machine) => (deleting ? 0 : joined ? 2 : 1);
  const [first] = machines.filter(troubleOf).sort((a, b) => rank(a) - rank(b));
  return first && troubleOf(first);
}

function staleStatus({ object, role }: Group): Waiting | undefined {
  // The contract does not ask other control planes for an observedGeneration.
  const optional = role === 'controlPlane' && object.kind !== KUBEADM_CONTROL_PLANE;
  const [observed, { generation = 0 }] = [object.status?.observedGeneration, object.metadata];
  if (observed === undefined ? optional : observed >= generation) return undefined;
  // After a reconcile that has failed, Cluster API v1.14 raises observedGeneration only once something else changes.
  if (capiCondition(object, 'MachinesUpToDate')?.observedGeneration === generation) return undefined;
  return waitOnController(object, 'Check that the controller is running.');
}

function statusWait(group: Group): Waiting | undefined {
  const { object, machines, version, role, desired } = group;
  const stale = staleStatus(group);
  if (stale) return stale;
  // Cluster API compares kubelets as text, so with a vendor's suffix it never counts a Machine as up to date.
  const comparable = machines.every(({ kubelet }) => !version || kubelet === version);
  const counters = ['replicas', 'readyReplicas', 'availableReplicas', 'updatedReplicas'];
  for (const counter of comparable ? [...counters, 'upToDateReplicas'] : counters) {
    const count = object.status?.[counter];
    if (typeof count === 'number' && count !== desired)
      return waitOn('rollout/status-count', object, say`reports ${{ counter }} ${{ count }}, not ${{ desired }}`);
  }
  if (role !== 'controlPlane') return undefined;
  // Where no Machine is replaced, only the control plane's status shows the update.
  return (updatesInPlaceSilently(object) ? oldVersionWait(group) : undefined) ?? unhealthy(object) ?? sickMember(group);
}

function sickMember({ machines }: Group): Waiting | undefined {
  const sick = machines.find(({ object }) => capiCondition(object, ETCD_MEMBER)?.status === 'False')?.object;
  return sick && waitOn('machine/etcd-unhealthy', sick, 'has an unhealthy etcd member', failing(sick, ETCD_MEMBER));
}

function unhealthy(object: GroupObject): Waiting | undefined {
  const failed = failing(object, 'Available') ?? etcdFault(object) ?? failing(object, 'ControlPlaneComponentsHealthy');
  return failed && waitOn('control-plane/unhealthy', object, say`is not ${{ condition: failed.type }}`, failed);
}

function oldVersionWait({ object, version, reportedVersion, service }: Group): Waiting | undefined {
  if (!version || !reportedVersion || runs(reportedVersion, version, service)) return undefined;
  return waitOn('control-plane/old-version', object, say`still reports ${{ version: reportedVersion }}`);
}

function hostedWait(group: Group): Waiting | undefined {
  const { object } = group;
  const old = oldVersionWait(group);
  if (old) return old;
  // EKS calls itself ready throughout.
  if (capiCondition(object, 'EKSControlPlaneUpdating')?.status === 'True')
    return waitOn('control-plane/updating', object, 'is being updated');
  const unready = failing(object, 'Ready');
  if (unready || object.status?.ready === false)
    return waitOn('control-plane/not-ready', object, 'is not ready', unready);
  return staleStatus(group) ?? unhealthy(object);
}

/** A MachinePool's own counters are copied from its spec, so they prove nothing. */
function assessPool(group: Group): Assessment {
  const { object, machines, version, service, desired, kubelets } = group;
  const behind = kubelets?.filter(({ kubelet }) => version && kubelet && !runs(kubelet, version, service)) ?? [];
  const outdated = Math.max(behind.length, oldInstances(object));
  const count = (kubelets?.filter(({ kubelet }) => kubelet) ?? object.status?.nodeRefs ?? []).length;
  const remedy = "The provider rolls a MachinePool. Check the provider's pool, and that its image fits the version.";
  const onPool = (code: string, text: Text) => waitOn(code, object, text, undefined, remedy);
  const [{ kubelet, name } = {}] = behind;
  const wait =
    firstTrouble(machines) ||
    (kubelet && onPool('pool/old-kubelet', say`still has the kubelet ${{ kubelet }}${name ? ` on ${name}` : ''}`)) ||
    (outdated > 0 && onPool('pool/old-instances', 'still has instances from before the change')) ||
    (count === desired ? staleStatus(group) : onPool('pool/node-count', say`has ${{ count }} of ${{ desired }} Nodes`));
  return { desired, outdated, remaining: Math.max(outdated, desired - (count - outdated)), wait };
}
