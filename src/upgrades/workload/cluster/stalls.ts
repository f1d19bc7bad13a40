/** Says why a rollout is where it is. Cluster API has no failed state, so this is all that an operator has to go on. */
import { type Condition, dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import { capiCondition, DELETE_MACHINE, explain, hasAnnotation, textAt } from './contract.js';
import { isUpdatingInPlace } from './distributions.js';
import { type Group, hasJoined, type Member } from './observe.js';

export interface Stall {
  on: string;
  object: string;
  remedy?: string;
}

const DRAIN = {
  what: 'draining its Node',
  remedy: 'Look for a PodDisruptionBudget or a Pod that holds the drain. pawl never forces one.',
};
const VOLUMES = { what: 'waiting for its volumes to detach', remedy: "Check the Node's VolumeAttachments." };
const HOOK = {
  what: 'waiting for a deletion hook',
  remedy: "Check the controller that owns the Machine's hook annotation.",
};

/** By the reason of the condition `Deleting`, and by the type of the older condition that is false. */
const DELETION_STAGES = new Map([
  ['DrainingNode', DRAIN],
  ['DrainingSucceeded', DRAIN],
  ['WaitingForVolumeDetach', VOLUMES],
  ['VolumeDetachSucceeded', VOLUMES],
  ['WaitingForPreDrainHook', HOOK],
  ['PreDrainDeleteHookSucceeded', HOOK],
  ['WaitingForPreTerminateHook', HOOK],
  ['PreTerminateDeleteHookSucceeded', HOOK],
]);

export function failing(object: KubeObject, ...types: string[]): Condition | undefined {
  return types.map((type) => capiCondition(object, type)).find((each) => each && each.status !== 'True');
}

export function stallOf(object: KubeObject, what: string, condition?: Condition, remedy?: string): Stall {
  const detail = condition && explain(condition);
  return {
    on: `${nameOf(object)} ${what}${detail ? ` (${detail})` : ''}`,
    object: nameOf(object),
    ...(remedy && { remedy }),
  };
}

/** What keeps one Machine from being a working member, or from being gone. */
export function troubleOf(member: Member): Stall | undefined {
  const { machine } = member;
  if (machine.metadata.deletionTimestamp) {
    const deleting = capiCondition(machine, 'Deleting');
    const named = DELETION_STAGES.has(deleting?.reason ?? '');
    const condition = named ? deleting : failing(machine, ...DELETION_STAGES.keys());
    const stage = DELETION_STAGES.get((named ? deleting?.reason : condition?.type) ?? '');
    return stallOf(machine, `is ${stage?.what ?? 'being deleted'}`, condition ?? deleting, stage?.remedy);
  }
  if (!hasJoined(member)) {
    const condition = failing(machine, 'BootstrapConfigReady', 'BootstrapReady', 'InfrastructureReady');
    const remedy = "Read the machine's boot log. If its image is at fault, roll back, or supersede with another.";
    return stallOf(machine, member.nodeless ? 'is not provisioned' : 'has no Node', condition, remedy);
  }
  if (isUpdatingInPlace(machine)) {
    const updating = capiCondition(machine, 'Updating');
    const remedy = 'Read the log of the runtime extension that updates it.';
    return stallOf(machine, 'is being updated in place', updating?.status === 'True' ? updating : undefined, remedy);
  }
  const unwell = failing(
    machine,
    ...(member.nodeless ? ['InfrastructureReady'] : ['NodeReady', 'NodeHealthy', 'Ready']),
  );
  return unwell && stallOf(machine, 'is not ready', unwell);
}

/** An outdated Machine with no Node. Its controller's reason for keeping it is what there is to wait on. */
export function strandedStall(machine: KubeObject, group: Group): Stall {
  const { name, namespace } = machine.metadata;
  const remove = `kubectl delete machine ${name} -n ${namespace}`;
  const objection = scalingObstacle(group.object);
  if (rollsOnDelete(group)) {
    return stallOf(machine, 'has no Node, and the strategy is OnDelete', undefined, `Delete it yourself: ${remove}`);
  }
  if (!hasAnnotation(machine, DELETE_MACHINE)) {
    return stallOf(machine, 'is outdated and has no Node', objection, howToMark(machine));
  }
  // A control plane that is short of Machines wants to add one first, which this very Machine keeps it from.
  const remedy = `Remove the cause that it names. Failing that, once its boot log shows that it never joined etcd: ${remove}`;
  const what = `has no Node and is marked for deletion, but ${nameOf(group.object)} has not removed it`;
  return stallOf(machine, what, objection, remedy);
}

export function howToMark({ metadata: { name, namespace } }: KubeObject): string {
  return `If it will never join, have its controller remove it: kubectl annotate machine ${name} -n ${namespace} ${DELETE_MACHINE}=yes`;
}

/** A preflight check, or a missing template, that keeps a control plane or a MachineSet from making or removing one. */
export function preflightOf(owner: KubeObject): Stall | undefined {
  const condition = scalingObstacle(owner);
  return condition && stallOf(owner, 'is held by a preflight check', condition, 'Remove the cause that it names.');
}

function scalingObstacle(owner: KubeObject): Condition | undefined {
  const scaling = ['ScalingUp', 'ScalingDown']
    .map((type) => capiCondition(owner, type))
    .find((each) => each?.status === 'True' && /blocked|preflight/i.test(each.message ?? ''));
  return scaling ?? failing(owner, 'MachinesCreated');
}

export function rollsOnDelete({ object }: Group): boolean {
  const strategy = dig(object, 'spec', 'rollout', 'strategy') ?? dig(object, 'spec', 'strategy');
  return textAt(strategy, 'type') === 'OnDelete';
}
