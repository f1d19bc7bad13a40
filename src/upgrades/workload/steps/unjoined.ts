import { permanent } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { hasStatus } from '../../../kube/errors.js';
import { nameOf } from '../../../kube/objects.js';
import { readScope, workloadScope } from '../../../run/lock/table.js';
import { pinnedAt } from '../../../run/plan/pin.js';
import { unjoinedIn } from '../cluster/assess.js';
import { BY_PAWL, DELETE_MACHINE, hasAnnotation } from '../cluster/contract.js';
import type { Group } from '../cluster/group.js';
import { howToMark } from '../cluster/waits.js';
import type { Context } from './live-state.js';

/** In groups that have their new spec: marks those that this run made, or one that it superseded. */
export async function markUnjoined(context: Context, groups: Group[], back: boolean | undefined): Promise<void> {
  // On its own way forward, a run replaces no spec that it wrote itself.
  if (!back && !context.pinned.superseding) return;
  const unmarked = groups
    .flatMap(unjoinedIn)
    .map(({ object }) => object)
    .filter((machine) => !hasAnnotation(machine, DELETE_MACHINE));
  const since = unmarked.length > 0 && (await firstPinnedAt(context));
  for (const machine of unmarked.filter(({ metadata }) => since && (metadata.creationTimestamp ?? '') >= since)) {
    await context.writer.patch(machine, { metadata: { annotations: { [DELETE_MACHINE]: BY_PAWL } } }).catch((error) => {
      const about = { object: nameOf(machine), remedy: howToMark(machine) };
      if (hasStatus(error, 403)) throw permanent('machine/cannot-mark', say`${{ answer: error.message }}`, about);
      if (!hasStatus(error, 404)) throw error;
    });
  }
}

/** When this run began, or the first of those that it supersedes. It is the API server's time, as a Machine's is. */
async function firstPinnedAt({ kube, run, pinned }: Context): Promise<string | undefined> {
  const runs = [run];
  const scope = workloadScope(pinned.namespace, pinned.name);
  for (const { run: earlier, outcome } of pinned.superseding ? (await readScope(kube, scope)).finished : []) {
    if (outcome !== 'superseded') break;
    runs.push(earlier);
  }
  return (await Promise.all(runs.map((each) => pinnedAt(kube, each)))).filter(Boolean).sort()[0];
}
