/** Rolls one hop of a ClusterClass cluster: one write to the Cluster, then watching what the topology controller does. */
import type { StepResult } from '../../../api/activities.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { deliver } from '../../../run/delivery/deliver.js';
import { pausesOf } from '../checks/readiness.js';
import { type Assessment, assess, desiredOf, isHosted } from '../cluster/assess.js';
import { textAt } from '../cluster/contract.js';
import type { Group, Observed } from '../cluster/observe.js';
import { type Stall, stallOf } from '../cluster/stalls.js';
import {
  holdOf,
  scopeOf,
  TOPOLOGY_VERSION,
  topologyHasSeen,
  topologyStall,
  upgradeHookOf,
} from '../cluster/topology.js';
import { sameVersion } from '../cluster/versions.js';
import { releasePatch, topologyPatch } from '../cluster/writes.js';
import { changeOfRelease, changeOfTopology, type Place } from '../delivery.js';
import { type Hop, hopOf, isChange, reversed } from '../pinned.js';
import { type Context, readCluster } from './live-state.js';
import { explained, type RollArgs, RolloutCursor, reverted, type Stage, waiting } from './progress.js';
import { obstacleToHop } from './roll.js';
import { markStranded } from './stranded.js';

type Topology = NonNullable<Hop['topology']>;
type TopologyHop = Hop & { topology: Topology };

export function rollTopology(context: Context, args: RollArgs, stage: Stage): Promise<StepResult> {
  const forward = hopOf(context.pinned, args.hop);
  const hop = (args.back ? reversed(forward) : forward) as TopologyHop;
  return retryOnConflict(async () => {
    const observed = await readCluster(context);
    const cursor = new RolloutCursor(context, stage);
    return (
      (await write(context, observed, hop, args, cursor)) ??
      (stage === 'workers' ? await releaseWorkers(context, observed.cluster, args) : undefined) ??
      watch(context, observed, hop, { ...args, stage }, cursor)
    );
  });
}

/** Undefined once the Cluster has the hop. */
async function write(context: Context, observed: Observed, hop: TopologyHop, args: RollArgs, cursor: RolloutCursor) {
  const { cluster } = observed;
  const patch = topologyPatch(cluster, hop);
  const wasWritten = cursor.has('written', 0);
  cursor.note('written', 0, !patch);
  if (!patch) return undefined;
  if (wasWritten) return reverted(nameOf(cluster));
  const obstacle = args.back
    ? pausesOf([cluster])[0]
    : (obstacleToHop(context, observed, args.hop) ?? holdAgainst(context, observed, hop.topology));
  if (obstacle) return waiting(obstacle);
  if (args.back && context.pinned.git && textAt(cluster, ...TOPOLOGY_VERSION) !== hop.topology.to) {
    const cause = `The new version of ${nameOf(cluster)} was merged as the rollback began, and cannot go back.`;
    return { state: 'blocked', cause, remedy: 'Go forward with a new plan.' } as const;
  }
  const pending = await deliver(context, changeOfTopology(cluster, patch, hop, args));
  if (pending) return pending;
  cursor.note('written', 0);
  return waiting(stallOf(cluster, 'has a topology that is not reconciled yet'));
}

/** Lifts pawl's own hold on the workers. Undefined where there is none. */
export async function releaseWorkers(
  context: Context,
  cluster: KubeObject,
  place: Place,
): Promise<StepResult | undefined> {
  const patch = releasePatch(cluster);
  if (!patch) return undefined;
  const pending = await deliver(context, changeOfRelease(cluster, patch, place));
  return pending ?? waiting(stallOf(cluster, 'has a topology that is not reconciled yet'));
}

/** A hold that someone set after the plan was made. */
function holdAgainst({ pinned }: Context, { cluster, groups }: Observed, { from, to }: Topology): Stall | undefined {
  if (from === to) return undefined;
  const remedy = 'Have whoever set the annotation remove it.';
  const hook = !pinned.waived.includes('hold') && upgradeHookOf(cluster);
  if (hook) return stallOf(cluster, `is held by ${hook}`, undefined, remedy);
  const held = groups.find((group) => holdOf(cluster, group) && !sameVersion(group.version, from));
  return held && stallOf(held.object, `is held at ${held.version} by ${holdOf(cluster, held)}`, undefined, remedy);
}

async function watch(
  context: Context,
  observed: Observed,
  hop: TopologyHop,
  { stage, back }: RollArgs & { stage: Stage },
  cursor: RolloutCursor,
): Promise<StepResult> {
  const { cluster } = observed;
  const { to, image } = hop.topology;
  const owned = observed.groups.filter((group) => scopeOf(group) && !group.object.metadata.deletionTimestamp);
  const held = owned.filter((group) => holdOf(cluster, group) && !sameVersion(group.version, to));
  const groups = owned.filter((group) => !held.includes(group));
  const [pause] = pausesOf([cluster, ...groups.map(({ object }) => object)]);
  const unreconciled = topologyStall(cluster);
  // Until the controller has handed the change on, every group looks finished.
  if (unreconciled && !topologyHasSeen(cluster)) return waiting(pause ?? unreconciled);
  if (!pause) await markStranded(context, groups, back);

  const all = groups.map((group) => {
    const index = hop.moves.findIndex(({ id }) => id === group.id);
    const move = hop.moves[index];
    const assessment = assessAgainst(group, to, unreconciled);
    if (move && !assessment.stall && !unreconciled) cursor.note('finished', index);
    const past = cursor.has('finished', index) && assessment.outdated === 0;
    const counted = assessment.outdated > 0 || Boolean(move && isChange(move));
    return { group, counted, ...assessment, ...(past && { stall: undefined, remaining: 0 }) };
  });
  const progress = cursor.progress(all.filter(({ counted }) => counted));
  const due = stage === 'controlPlane' ? all.slice(0, 1) : all;
  const fault = due.find((each) => each.fault)?.fault;
  if (fault) return { state: 'blocked', ...fault };
  // A group that is rolling says more than one that waits for its turn.
  const stalled = due.filter(({ stall }) => stall);
  const first = stalled.find(({ group }) => sameVersion(group.version, to)) ?? stalled[0];
  if (first?.stall)
    return waiting(pause ?? (await explained(context, first.group, first.stall, first.unexplained)), progress);
  if (stage === 'controlPlane') return { state: 'done' };
  if (unreconciled) return waiting(pause ?? unreconciled, progress);

  if (image && !(await anyUses(context, groups, image))) {
    const remedy = 'Check that the ClusterClass takes its image from this variable.';
    return waiting(stallOf(cluster, `has no template with the image ${image}`, undefined, remedy), progress);
  }
  const warnings = held.map(
    (group) => `${nameOf(group.object)} stays at ${group.version}, held by ${holdOf(cluster, group)}.`,
  );
  return { state: 'done', warnings };
}

function assessAgainst(group: Group, version: string, unreconciled: Stall | undefined): Assessment {
  if (sameVersion(group.version, version)) return assess(group);
  const desired = isHosted(group) ? 0 : desiredOf(group);
  const stall = unreconciled ?? stallOf(group.object, `has not been given ${version} by the topology controller yet`);
  return { desired, outdated: desired, remaining: desired, stall };
}

async function anyUses({ kube }: Context, groups: Group[], image: string): Promise<boolean> {
  const refs = groups.flatMap(({ templates, providerPool }) => templates.infrastructure?.ref ?? providerPool ?? []);
  const sources = await concurrently(refs, (ref) => kube.get(ref), 8);
  return sources.some((source) => JSON.stringify(source?.spec ?? '').includes(JSON.stringify(image).slice(1, -1)));
}
