import type { StepResult } from '../../../api/activities.js';
import { Refusal } from '../../../api/errors.js';
import { isRejection } from '../../../kube/errors.js';
import { nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { withdrawProposals } from '../../../run/delivery/deliver.js';
import { assess } from '../cluster/assess.js';
import { BY_PAWL, DELETE_MACHINE, textAt } from '../cluster/contract.js';
import { patchFor } from '../cluster/edits.js';
import { hasJoined } from '../cluster/observe.js';
import { oldInstances, REPLACES } from '../cluster/pool-marks.js';
import { TOPOLOGY_VERSION } from '../cluster/topology.js';
import { sameVersion } from '../cluster/versions.js';
import { annotate } from '../cluster/writes.js';
import type { WorkloadUndo } from '../input.js';
import { hopOf } from '../pinned.js';
import { type Context, readCluster, readClusterIfThere } from './live-state.js';
import { type RollArgs, type Stage, waiting } from './progress.js';
import { retireTemplates } from './retention.js';
import { ensureTemplates, obstacleToHop, rollDirectly } from './roll.js';
import { releaseWorkers, rollTopology } from './roll-topology.js';

/** Nothing rolls yet, so a run can pause for as long as this waits. */
export async function prepareHop(context: Context, { hop }: RollArgs): Promise<StepResult> {
  const obstacle = obstacleToHop(context, await readCluster(context), hop);
  if (obstacle) return waiting(obstacle);
  await ensureTemplates(context, hopOf(context.pinned, hop).templates);
  return { state: 'done' };
}

function roll(context: Context, args: RollArgs, stage: Stage): Promise<StepResult> {
  return (hopOf(context.pinned, args.hop).topology ? rollTopology : rollDirectly)(context, args, stage);
}

export function rollControlPlane(context: Context, args: RollArgs): Promise<StepResult> {
  return roll(context, args, 'controlPlane');
}

/** Also watches the control plane, and is done only when the whole cluster is. */
export function rollWorkers(context: Context, args: RollArgs): Promise<StepResult> {
  return roll(context, args, 'workers');
}

export async function tidyTemplates(context: Context): Promise<StepResult> {
  try {
    await removeSpentMarks(context);
    const closed = await withdrawProposals(context);
    return { state: 'done', warnings: [...closed, ...(await retireTemplates(context, await readCluster(context)))] };
  } catch (error) {
    // The upgrade has worked, and a template too many harms nothing.
    if (!isRejection(error) && !(error instanceof Refusal)) throw error;
    return { state: 'done', warnings: [`Old templates were left in place: ${error.message}`] };
  }
}

/** Ends an abort or a rollback by saying where the cluster is left. */
export async function leaveCluster(context: Context, { hop, restore }: WorkloadUndo): Promise<StepResult> {
  await removeSpentMarks(context);
  const observed = await readClusterIfThere(context);
  const { version, topology } = hopOf(context.pinned, hop);
  const groups = observed?.groups ?? [];
  // Left on hold, a ClusterClass cluster's workers could neither scale up nor heal.
  const releasing = observed && (await releaseWorkers(context, observed.cluster, { hop, back: true }));
  if (releasing) return releasing;
  const reachedBy = topology && observed ? textAt(observed.cluster, ...TOPOLOGY_VERSION) : groups[0]?.version;
  const warnings = groups.flatMap((group) => {
    const name = nameOf(group.object);
    const behind = version && sameVersion(reachedBy, version) && !sameVersion(group.version, version);
    if (behind && !topology) return `${name} stays at ${group.version}. The same command takes it to ${version}.`;
    if (!behind && assess(group).outdated === 0) return [];
    const stuck = group.members.some((member) => !hasJoined(member))
      ? ' If its new Machine never gets a Node, upgrade it to an image that works, with --waive settled.'
      : '';
    return `${name} is still rolling; Cluster API goes on with that by itself.${stuck}`;
  });
  const reached = context.pinned.hops[hop - 1]?.version;
  if (reached && restore) warnings.push(`Only the last hop was rolled back: the cluster stays at ${reached}.`);
  return { state: 'done', warnings };
}

function removeSpentMarks(context: Context): Promise<void> {
  return retryOnConflict(async () => {
    for (const { object, role, members } of (await readClusterIfThere(context))?.groups ?? []) {
      const patch = role === 'pool' && oldInstances(object) === 0 && patchFor(object, [annotate(REPLACES, null)]);
      if (patch) await context.writer.patch(object, patch);
      // One that was only slow, and has joined after all, must not stay first in line for deletion.
      for (const { machine } of members.filter(hasJoined)) {
        if (machine.metadata.annotations?.[DELETE_MACHINE] !== BY_PAWL) continue;
        await context.writer.patch(machine, { metadata: { annotations: { [DELETE_MACHINE]: null } } });
      }
    }
  });
}
