import type { StepResult } from '../../../api/activities.js';
import { Refusal } from '../../../api/errors.js';
import { reason, say } from '../../../api/reasons.js';
import { isRejection } from '../../../kube/errors.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { minorsBetween, sameVersion } from '../../../lib/kubernetes-versions.js';
import { heldByOwner } from '../../../run/closure.js';
import { closePullRequests } from '../../../run/delivery/deliver.js';
import { DONE, done } from '../../../run/step-result.js';
import { assess } from '../cluster/assess.js';
import { BY_PAWL, DELETE_MACHINE } from '../cluster/contract.js';
import { patchFor } from '../cluster/edits.js';
import { rulesOf } from '../cluster/owner.js';
import { oldInstances, REPLACES } from '../cluster/pool-marks.js';
import { topologyVersionOf } from '../cluster/topology.js';
import { annotate } from '../cluster/writes.js';
import { noteOnCoreDNS } from '../coredns/undo.js';
import { verifySystem } from '../coredns/verify.js';
import type { WorkloadUndo } from '../input.js';
import { type HopArgs, hopOf } from '../pinned.js';
import { reversed } from '../plan/rollback.js';
import { placeIn } from '../skip/hold.js';
import { leaveChain } from '../skip/leave.js';
import { leftBehind } from '../skip/pools.js';
import { type Context, readCluster, readClusterIfThere } from './live-state.js';
import { RolloutCursor, type Stage } from './progress.js';
import { retireTemplates } from './retention.js';
import { ensureTemplates, rollDirectly, waitBeforeHop } from './roll.js';
import { releaseWorkers, rollTopology } from './roll-topology.js';

/** Nothing rolls yet, so a run can pause for as long as this waits. */
export async function prepareHop(context: Context, { hop }: HopArgs): Promise<StepResult> {
  const observed = await readCluster(context);
  const wait = heldByOwner(context, rulesOf(observed)) ?? waitBeforeHop(context, observed, hop);
  if (!wait) await ensureTemplates(context, hopOf(context.pinned, hop).templates);
  return wait ?? DONE;
}

const rolling = (stage: Stage) => (context: Context, args: HopArgs) => {
  const forward = hopOf(context.pinned, args.hop);
  const hop = args.back ? reversed(forward) : forward;
  return retryOnConflict(async (): Promise<StepResult> => {
    const observed = await readCluster(context);
    const poll = { hop, args, stage, cursor: new RolloutCursor(context, stage) };
    const result = await (hop.topology
      ? rollTopology(context, observed, poll, hop.topology)
      : rollDirectly(context, observed, poll));
    // What runs inside follows the control plane, wherever that has got to.
    const isDue = stage === 'workers' && !args.back && placeIn(observed, hop) !== 'past';
    return poll.cursor.withMachines(isDue ? await verifySystem(context, observed, hop, result) : result);
  });
};

export const rollControlPlane = rolling('controlPlane');
/** Also watches the control plane, and is done only when the whole cluster is. */
export const rollWorkers = rolling('workers');

export async function tidyTemplates(context: Context): Promise<StepResult> {
  try {
    await removeSpentMarks(context);
    const closed = await closePullRequests(context);
    return done([...closed, ...(await retireTemplates(context, await readCluster(context)))]);
  } catch (error) {
    // The upgrade has worked, and a template too many harms nothing.
    if (!isRejection(error) && !(error instanceof Refusal)) throw error;
    return done([reason('templates/not-removed', say`Old templates were left in place: ${{ error: error.message }}`)]);
  }
}

/** Ends an abort or a rollback by saying where the cluster is left. */
export async function leaveCluster(context: Context, { hop, restore }: WorkloadUndo): Promise<StepResult> {
  await removeSpentMarks(context);
  const { hops } = context.pinned;
  const { version, topology } = hopOf(context.pinned, hop);
  const isChained = hops.some((each) => each.topology?.step);
  // First of all, since Cluster API goes on by itself.
  const { held, pending } = isChained ? await leaveChain(context, hop) : {};
  if (pending) return pending;
  const observed = await readClusterIfThere(context);
  const groups = observed?.groups ?? [];
  // Left on hold, a ClusterClass cluster's workers could neither scale up nor heal.
  const releasing = observed && (await releaseWorkers(context, observed.cluster, { hop, back: true }));
  if (releasing) return releasing;
  const asked = topology && observed ? topologyVersionOf(observed.cluster) : groups[0]?.version;
  const warnings = groups.flatMap((group) => {
    const object = group.name;
    if (held && group.role !== 'controlPlane') return [];
    const hasSkipped = !topology && hops.some(({ moves }) => moves.some(({ id, skips }) => skips && id === group.id));
    if (hasSkipped && asked && minorsBetween(group.version ?? asked, asked) > 0)
      return leftBehind(group, asked, hops.at(-1)?.version ?? asked);
    const behind = !held && version && sameVersion(asked, version) && !sameVersion(group.version, version);
    const stays = say`${{ object }} stays at ${{ from: group.version }}. The same command takes it to ${{ version }}.`;
    if (behind && !topology) return reason('pool/left-behind', stays);
    if (!behind && assess(group).outdated === 0) return [];
    const stuck = group.machines.some(({ joined }) => !joined)
      ? ' If its new Machine never gets a Node, upgrade it to an image that works, and waive "settled" (on the command line: --waive settled).'
      : '';
    return reason('rollout/continues', say`${{ object }} is still rolling; Cluster API will finish that.${stuck}`);
  });
  if (held) warnings.push(held);
  if (restore) warnings.push(...noteOnCoreDNS(hopOf(context.pinned, hop), groups[0]));
  const reached = restore && context.pinned.hops[hop - 1]?.version;
  const text = say`Only the last hop was rolled back: the workload cluster stays at ${{ version: reached }}.`;
  return done(reached ? [...warnings, reason('rollout/last-hop-only', text)] : warnings);
}

function removeSpentMarks(context: Context): Promise<void> {
  return retryOnConflict(async () => {
    for (const { object, role, machines } of (await readClusterIfThere(context))?.groups ?? []) {
      const patch = role === 'pool' && oldInstances(object) === 0 && patchFor(object, [annotate(REPLACES, null)]);
      if (patch) await context.writer.patch(object, patch);
      // One that was only slow, and has joined after all, must not stay first in line for deletion.
      for (const { object: machine } of machines.filter(({ joined }) => joined)) {
        if (machine.metadata.annotations?.[DELETE_MACHINE] !== BY_PAWL) continue;
        await context.writer.patch(machine, { metadata: { annotations: { [DELETE_MACHINE]: null } } });
      }
    }
  });
}
