/**
 * A Machine that never gets a Node holds up its whole control plane, even once the spec has moved on. Deleting it would
 * pass by the controller's care for etcd, so it is only marked as the one for the controller to remove next.
 */
import { PermanentError } from '../../../api/errors.js';
import { hasStatus } from '../../../kube/errors.js';
import { nameOf } from '../../../kube/objects.js';
import { readLockTable, workloadScope } from '../../../run/lock/table.js';
import { pinnedAt } from '../../../run/plan/pin.js';
import { strandedIn } from '../cluster/assess.js';
import { BY_PAWL, DELETE_MACHINE, hasAnnotation } from '../cluster/contract.js';
import type { Group } from '../cluster/observe.js';
import { howToMark } from '../cluster/stalls.js';
import type { Context } from './live-state.js';

/** In groups that have their new spec: marks those that this run made, or one that it superseded. */
export async function markStranded(context: Context, groups: Group[], back: boolean | undefined): Promise<void> {
  // On its own way forward, a run replaces no spec that it wrote itself.
  if (!back && !context.pinned.superseding) return;
  const unmarked = groups.flatMap(strandedIn).filter((machine) => !hasAnnotation(machine, DELETE_MACHINE));
  const since = unmarked.length > 0 && (await firstPinnedAt(context));
  for (const machine of unmarked.filter(({ metadata }) => since && (metadata.creationTimestamp ?? '') >= since)) {
    await context.writer.patch(machine, { metadata: { annotations: { [DELETE_MACHINE]: BY_PAWL } } }).catch((error) => {
      if (hasStatus(error, 403))
        throw new PermanentError(error.message, { object: nameOf(machine), remedy: howToMark(machine) });
      if (!hasStatus(error, 404)) throw error;
    });
  }
}

/** When the first began of the runs that led to this one. It is the API server's time, as a Machine's is. */
async function firstPinnedAt({ kube, run, pinned }: Context): Promise<string | undefined> {
  const runs = [run];
  for (const { run: earlier, scope, outcome } of pinned.superseding ? (await readLockTable(kube)).finished : []) {
    if (scope !== workloadScope(pinned.namespace, pinned.name)) continue;
    if (outcome !== 'superseded') break;
    runs.push(earlier);
  }
  return (await Promise.all(runs.map((each) => pinnedAt(kube, each)))).filter(Boolean).sort()[0];
}
