/** The moves that Git delivers, as the live cluster calls for them. */

import type { StepResult } from '../../../api/activities.js';
import { PermanentError } from '../../../api/errors.js';
import { concurrently } from '../../../kube/concurrently.js';
import { retryOnConflict } from '../../../kube/writer.js';
import type { Change } from '../../../run/delivery/change.js';
import { isInGit, whyUnderWay, withdrawProposals } from '../../../run/delivery/deliver.js';
import { pinnedAt } from '../../../run/plan/pin.js';
import { type Observed, SLOTS } from '../cluster/observe.js';
import { isMarked, REPLACES } from '../cluster/pool-marks.js';
import { topologyPatch } from '../cluster/writes.js';
import { changeOfMove, changeOfTopology, type Place, type Standing } from '../delivery.js';
import type { WorkloadUndo } from '../input.js';
import { type Hop, hopOf, isChange } from '../pinned.js';
import { whyNotAbort } from './half-written.js';
import { type Context, type MoveStatus, readClusterIfThere, statusOfMoves } from './live-state.js';

export async function changeOf(context: Context, status: MoveStatus, hop: Hop, place: Place): Promise<Change> {
  const { group, move, providerPool } = status;
  const sources: Standing['sources'] = { infrastructure: providerPool };
  for (const slot of SLOTS) {
    const ref = group.templates[slot]?.ref;
    if (ref) sources[slot] = await context.kube.get(ref);
  }
  return changeOfMove({ group, sources }, move, hop, place, (await pinnedAt(context.kube, context.run)) ?? '');
}

/** Why the cluster does not tell where this hop stands: Git has a part of it that has not arrived yet. */
export async function whyGitIsAhead(context: Context, observed: Observed, index: number): Promise<string | undefined> {
  if (!context.pinned.git) return undefined;
  const hop = hopOf(context.pinned, index);
  const place = { hop: index };
  if (hop.topology) {
    const patch = patchUnlessOvertaken(observed, hop);
    return patch && whyUnderWay(context, [changeOfTopology(observed.cluster, patch, hop, place)]);
  }
  const unwritten = (await statusOfMoves(context, observed, hop)).filter(
    ({ move, group, written }) => isChange(move) && written === 'no' && isInGit(context.pinned, group.object),
  );
  return whyUnderWay(context, await concurrently(unwritten, (status) => changeOf(context, status, hop, place)));
}

/** Where someone else has changed the same field, this hop is not on its way. */
function patchUnlessOvertaken({ cluster }: Observed, hop: Hop) {
  try {
    return topologyPatch(cluster, hop);
  } catch (error) {
    if (error instanceof PermanentError) return undefined;
    throw error;
  }
}

/**
 * Closes the open pull requests: a superseded run's or, with `hop`, this run's own as it turns back. One that was merged
 * at the last moment is waited for, so that the steps after this one see it.
 */
export async function withdrawFromGit(context: Context, { hop, restore }: Partial<WorkloadUndo>): Promise<StepResult> {
  const warnings = await withdrawProposals(context);
  const observed = hop === undefined ? undefined : await readClusterIfThere(context);
  if (hop === undefined || !observed) return { state: 'done', warnings };
  const ahead = await whyGitIsAhead(context, observed, hop);
  if (ahead) {
    const remedy = 'Make the GitOps tool apply it, or revert it in Git.';
    return { state: 'waiting', on: `the cluster to follow Git. ${ahead}`, remedy };
  }
  const stranded = !restore && (await whyNotAbort(context, observed, hopOf(context.pinned, hop)));
  if (stranded) {
    const remedy = `Run the same command again, with --supersede ${context.run}.`;
    return { state: 'blocked', cause: `A change was merged as the run turned back. ${stranded}`, remedy };
  }
  if (!context.pinned.superseding) await unmarkPools(context, hop);
  return { state: 'done', warnings };
}

/** A pool's old instances are noted before its change is proposed, and stay where that never came. */
function unmarkPools(context: Context, hop: number): Promise<void> {
  return retryOnConflict(async () => {
    const observed = await readClusterIfThere(context);
    for (const { group, written } of observed
      ? await statusOfMoves(context, observed, hopOf(context.pinned, hop))
      : []) {
      if (written === 'no' && isMarked(group.object, `${context.run}/${hop}`))
        await context.writer.patch(group.object, { metadata: { annotations: { [REPLACES]: null } } });
    }
  });
}
