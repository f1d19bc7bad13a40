/** Says why a rollout is where it is. Cluster API has no failed state, so this is all that an operator has to go on. */
import type { Waiting } from '../../../api/activities.js';
import { type Sentence, say, type Text } from '../../../api/reasons.js';
import { advice, command, type Remedy } from '../../../api/remedies.js';
import { type Condition, dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import { waiting } from '../../../run/step-result.js';
import { capiCondition, DELETE_MACHINE, explain, hasAnnotation, isHeldByPawl, PAUSED } from './contract.js';
import { isUpdatingInPlace } from './distributions.js';
import type { Group, Machine } from './group.js';

/** A stage of a Machine's deletion: its reason in the condition `Deleting`, and the older condition that is false. */
const DELETION_STAGES = [
  {
    names: ['DrainingNode', 'DrainingSucceeded'],
    code: 'machine/draining',
    text: 'is draining its Node',
    remedy: 'Look for a PodDisruptionBudget or a Pod that holds the drain. pawl never forces one.',
  },
  {
    names: ['WaitingForVolumeDetach', 'VolumeDetachSucceeded'],
    code: 'machine/detaching-volumes',
    text: 'is waiting for its volumes to detach',
    remedy: "Check the Node's VolumeAttachments.",
  },
  {
    names: [
      ...['WaitingForPreDrainHook', 'PreDrainDeleteHookSucceeded'],
      ...['WaitingForPreTerminateHook', 'PreTerminateDeleteHookSucceeded'],
    ],
    code: 'machine/deletion-hook',
    text: 'is waiting for a deletion hook',
    remedy: "Check the controller that owns the Machine's hook annotation.",
  },
];

export function failing(object: KubeObject, ...types: string[]): Condition | undefined {
  return types.map((type) => capiCondition(object, type)).find((each) => each && each.status !== 'True');
}

/** `text` follows the object's name. */
export function waitOn(code: string, on: KubeObject, text: Text, condition?: Condition, remedy?: Remedy): Waiting {
  const [object, detail] = [nameOf(on), condition && explain(condition)];
  return waiting(code, say`${{ object }} ${text}${detail ? say` (${{ detail }})` : ''}`, { object, remedy });
}

/** A wait as the sentence of a check. */
export function sentenceOf({ on, code, facts }: Waiting): Sentence {
  return { message: `${on}.`, facts: { ...facts, wait: code } };
}

export function pausesOf(objects: KubeObject[]): Waiting[] {
  const remedy = 'Ask whoever paused it to unpause it. pawl removes only its own pauses.';
  return objects.flatMap((object) => {
    const pause =
      dig(object, 'spec', 'paused') === true
        ? 'spec.paused'
        : hasAnnotation(object, PAUSED) && !isHeldByPawl(object) && `the annotation ${PAUSED}`;
    return pause ? waitOn('rollout/paused', object, say`is paused by ${{ pause }}`, undefined, remedy) : [];
  });
}

/** What keeps one Machine from working, or from being gone. */
export function troubleOf({ object, deleting, joined, nodeless }: Machine): Waiting | undefined {
  if (deleting) {
    const newer = capiCondition(object, 'Deleting');
    const stages = DELETION_STAGES.flatMap(({ names }) => names);
    const older = stages.includes(newer?.reason ?? '') ? undefined : failing(object, ...stages);
    const stage = DELETION_STAGES.find(({ names }) => names.includes(older?.type ?? newer?.reason ?? ''));
    if (!stage) return waitOn('machine/deleting', object, 'is being deleted', newer);
    return waitOn(stage.code, object, stage.text, older ?? newer, stage.remedy);
  }
  if (!joined) {
    const condition = failing(object, 'BootstrapConfigReady', 'BootstrapReady', 'InfrastructureReady');
    const remedy =
      "Read the machine's boot log. If its image is at fault, roll back, or supersede the run with another image.";
    return waitOn('machine/not-joined', object, nodeless ? 'is not provisioned' : 'has no Node', condition, remedy);
  }
  if (isUpdatingInPlace(object)) {
    const updating = capiCondition(object, 'Updating');
    const condition = updating?.status === 'True' ? updating : undefined;
    const remedy = 'Read the log of the runtime extension that updates it.';
    return waitOn('machine/updating-in-place', object, 'is being updated in place', condition, remedy);
  }
  const condition = failing(object, ...(nodeless ? ['InfrastructureReady'] : ['NodeReady', 'NodeHealthy', 'Ready']));
  return condition && waitOn('machine/not-ready', object, 'is not ready', condition);
}

/** For an outdated Machine with no Node: why its controller keeps it. */
export function waitOnUnjoined({ object }: Machine, group: Group): Waiting {
  const remove = command`kubectl delete machine ${object.metadata.name} -n ${object.metadata.namespace ?? ''}`;
  if (group.onDelete) {
    const text = 'has no Node, and the strategy is OnDelete';
    return waitOn('machine/unjoined-on-delete', object, text, undefined, advice`Delete it yourself: ${remove}`);
  }
  const condition = scalingBlocker(group.object);
  if (!hasAnnotation(object, DELETE_MACHINE))
    return waitOn('machine/unjoined', object, 'is outdated and has no Node', condition, howToMark(object));
  // A control plane that is short of Machines wants to add one first, which this very Machine keeps it from.
  const remedy = advice`Fix the cause that it names. If you cannot, and its boot log shows that it never joined etcd: ${remove}`;
  const text = say`has no Node and is marked for deletion, but ${{ owner: group.name }} has not removed it`;
  return waitOn('machine/not-removed', object, text, condition, remedy);
}

export function howToMark({ metadata: { name, namespace = '' } }: KubeObject): Remedy {
  const mark = command`kubectl annotate machine ${name} -n ${namespace} ${DELETE_MACHINE}=yes`;
  return advice`If it will never join, have its controller remove it: ${mark}`;
}

/** A preflight check, or a missing template, that keeps a control plane or a MachineSet from making or removing one. */
export function preflightOf(owner: KubeObject): Waiting | undefined {
  const [condition, remedy] = [scalingBlocker(owner), 'Fix the cause that it names.'];
  return condition && waitOn('rollout/preflight', owner, 'is held by a preflight check', condition, remedy);
}

function scalingBlocker(owner: KubeObject): Condition | undefined {
  const scaling = ['ScalingUp', 'ScalingDown']
    .map((type) => capiCondition(owner, type))
    .find((each) => each?.status === 'True' && /blocked|preflight/i.test(each.message ?? ''));
  return scaling ?? failing(owner, 'MachinesCreated');
}

export function waitOnController(object: KubeObject, remedy?: Remedy): Waiting {
  const text = 'has a spec that its controller has not seen yet';
  return waitOn('rollout/spec-not-observed', object, text, undefined, remedy);
}
