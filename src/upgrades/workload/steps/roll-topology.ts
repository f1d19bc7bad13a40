/** Rolls one hop of a ClusterClass cluster: one write to the Cluster, then watching what the topology controller does. */
import type { StepResult, Waiting } from '../../../api/activities.js';
import { reason, say } from '../../../api/reasons.js';
import { concurrently } from '../../../kube/concurrently.js';
import { nameOf } from '../../../kube/objects.js';
import { compareKubernetes, sameVersion } from '../../../lib/kubernetes-versions.js';
import { heldByOwner } from '../../../run/closure.js';
import { deliver } from '../../../run/delivery/deliver.js';
import { blocked, DONE, done } from '../../../run/step-result.js';
import { mentions } from '../class/images.js';
import { whyNotRebase } from '../class/pin.js';
import { type Assessment, assess, notStarted } from '../cluster/assess.js';
import type { Group, Observed } from '../cluster/group.js';
import { rulesOf } from '../cluster/owner.js';
import {
  holdOf,
  scopeOf,
  topologyHasSeen,
  topologyVersionOf,
  topologyWait,
  upgradeHookOf,
  waitOnTopology,
} from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { pausesOf, waitOn } from '../cluster/waits.js';
import { changeOfRelease, changeOfTopology } from '../delivery.js';
import { changesOf, type Hop, type HopArgs, isOnTheWay } from '../pinned.js';
import { overtaken, placeIn, steerChain } from '../skip/hold.js';
import type { Context } from './live-state.js';
import { blockedByKubelet, explained, type Roll, reverted } from './progress.js';
import { waitBeforeHop } from './roll.js';
import { markUnjoined } from './unjoined.js';

type Topology = NonNullable<Hop['topology']>;

/** A hold that someone set after the plan was made. */
function waitOnHold({ pinned }: Context, { cluster, groups }: Observed, { from, to }: Topology): Waiting | undefined {
  if (compareKubernetes(to, from) <= 0) return undefined;
  const remedy = 'Ask whoever set the annotation to remove it.';
  const hook = !pinned.waived.includes('hold') && upgradeHookOf(cluster);
  if (hook) return waitOn('hold/hook', cluster, say`is held by ${{ hook }}`, undefined, remedy);
  const held = groups.find((group) => holdOf(cluster, group) && !sameVersion(group.version, from));
  if (!held) return undefined;
  const text = say`is held at ${{ version: held.version }} by ${{ hold: holdOf(cluster, held) }}`;
  return waitOn('hold/pool-behind', held.object, text, undefined, remedy);
}

export async function rollTopology(context: Context, observed: Observed, roll: Roll, topology: Topology) {
  return (
    (await write(context, observed, roll, topology)) ??
    (await steer(context, observed, roll)) ??
    (roll.stage === 'workers' && !isOnTheWay(roll.hop)
      ? await releaseWorkers(context, observed.cluster, roll.args)
      : undefined) ??
    watch(context, observed, roll, topology)
  );
}

function steer(context: Context, observed: Observed, { hop, args }: Roll) {
  const whyNotGoOn = () => heldByOwner(context, rulesOf(observed)) ?? waitBeforeHop(context, observed, args.hop);
  return args.back ? undefined : steerChain(context, observed, hop, whyNotGoOn);
}

/** Undefined once the Cluster has the hop. */
async function write(context: Context, observed: Observed, { hop, args, cursor }: Roll, topology: Topology) {
  const { cluster } = observed;
  const change = changeOfTopology(cluster, hop, args);
  const wasWritten = cursor.has('written', 0);
  cursor.note('written', 0, !change);
  if (!change) return undefined;
  if (wasWritten) return reverted(nameOf(cluster));
  const wait = args.back
    ? pausesOf([cluster])[0]
    : (waitBeforeHop(context, observed, args.hop) ?? waitOnHold(context, observed, topology));
  if (wait) return wait;
  const unfit = topology.class && (await whyNotRebase(context, topology.class));
  if (unfit) return unfit;
  if (args.back && context.pinned.git && topologyVersionOf(cluster) !== topology.to) {
    const text = say`The new version of ${{ object: nameOf(cluster) }} was merged as the rollback began, and cannot go back.`;
    return blocked('topology/merged-during-rollback', text, { remedy: 'Go forward with a new plan.' });
  }
  const pending = await deliver(context, change, rulesOf(observed));
  if (!pending) cursor.note('written', 0);
  return pending ?? waitOnTopology(cluster);
}

/** Lifts pawl's own hold on the workers. Undefined where there is none. */
export async function releaseWorkers(context: Context, cluster: Cluster, args: HopArgs) {
  const change = changeOfRelease(cluster, args);
  return change && ((await deliver(context, change)) ?? waitOnTopology(cluster));
}

async function watch(context: Context, observed: Observed, roll: Roll, topology: Topology): Promise<StepResult> {
  const [{ cluster }, { hop, args, stage, cursor }] = [observed, roll];
  if (placeIn(observed, hop) === 'past') return stage === 'workers' ? done([overtaken(observed, hop)]) : DONE;
  const [{ image }, to] = [topology, topology.step ?? topology.to];
  const reached = isOnTheWay(hop) ? observed.groups.slice(0, 1) : observed.groups;
  const owned = reached.filter((group) => scopeOf(group) && !group.object.metadata.deletionTimestamp);
  const held = owned.filter((group) => holdOf(cluster, group) && !sameVersion(group.version, to));
  const groups = owned.filter((group) => !held.includes(group));
  const [pause] = pausesOf([cluster, ...groups.map(({ object }) => object)]);
  const unreconciled = topologyWait(cluster);
  // Until the controller has handed the change on, every group looks finished.
  if (unreconciled && !topologyHasSeen(cluster)) return pause ?? unreconciled;
  if (!pause) await markUnjoined(context, groups, args.back);

  const notGiven = say`has not been given ${{ version: to }} by the topology controller yet`;
  const all = groups.map((group) => {
    const index = hop.moves.findIndex(({ id }) => id === group.id);
    const assessment: Assessment = sameVersion(group.version, to)
      ? assess(group)
      : { ...notStarted(group), wait: unreconciled ?? waitOn('topology/version-pending', group.object, notGiven) };
    if (index >= 0 && !assessment.wait && !unreconciled) cursor.note('finished', index);
    const past = cursor.has('finished', index) && assessment.outdated === 0;
    return { group, ...assessment, ...(past && { wait: undefined, remaining: 0 }) };
  });
  const progress = cursor.progress(all.filter(({ group, outdated }) => outdated > 0 || changesOf([hop], group).length));
  const due = stage === 'controlPlane' ? all.slice(0, 1) : all;
  const wrong = blockedByKubelet(due);
  if (wrong) return wrong;
  // A group that is rolling says more than one that waits for its turn.
  const unfinished = due.filter(({ wait }) => wait);
  const first = unfinished.find(({ group }) => sameVersion(group.version, to)) ?? unfinished[0];
  if (first?.wait)
    return { ...(pause ?? (await explained(context, first.group, first.wait, first.unexplained))), progress };
  if (stage === 'controlPlane') return DONE;
  if (unreconciled) return { ...(pause ?? unreconciled), progress };

  if (image && !(await anyUses(context, groups, image))) {
    const text = say`has no template with the image ${{ image }}`;
    const remedy = 'Check that the ClusterClass takes its image from this variable.';
    return { ...waitOn('topology/image-unused', cluster, text, undefined, remedy), progress };
  }
  const stays = (group: Group) =>
    say`${{ object: group.name }} stays at ${{ version: group.version }}, held by ${{ hold: holdOf(cluster, group) }}.`;
  return done(held.map((group) => reason('hold/pool-stays', stays(group))));
}

async function anyUses({ kube }: Context, groups: Group[], image: string): Promise<boolean> {
  const refs = groups.flatMap(({ templates, providerPool }) => templates.infrastructure?.ref ?? providerPool ?? []);
  const sources = await concurrently(refs, (ref) => kube.get(ref), 8);
  return sources.some((source) => mentions(source?.spec, image));
}
