/** Finds which of a cluster's objects Git delivers, and tries every hop's edits on its files. */
import { say } from '../../../api/reasons.js';
import { nameOf } from '../../../kube/objects.js';
import { failure, warning } from '../../../run/checks.js';
import { patched } from '../../../run/delivery/change.js';
import type { GitPlan } from '../../../run/delivery/plan.js';
import type { Cluster } from '../cluster/types.js';
import { releasePatch, topologyPatch } from '../cluster/writes.js';
import { changeOfMove, changeOfRelease, changeOfTopology } from '../delivery.js';
import { describeState, type Hop, hopChanges, movesMinor, movesVersion } from '../pinned.js';
import type { Rollout } from './rollout.js';

export async function rehearseInGit(git: GitPlan, cluster: Cluster, { hops, transitions }: Rollout): Promise<void> {
  if (hops.some((hop) => hop.topology && hopChanges(hop))) return rehearseTopology(git, cluster, hops);
  for (const { group, sources } of new Set(transitions.map(({ live }) => live))) {
    // A pool's two objects must change in one commit, or it would run with half of the change.
    const objects = [
      group.object,
      ...(group.role === 'pool' && sources.infrastructure ? [sources.infrastructure] : []),
    ];
    if ((await Promise.all(objects.map((object) => git.takes(object)))).includes(true)) git.take(...objects);
  }
  for (const { hop, index, move, before } of transitions.filter(({ live }) => git.has(live.group.object))) {
    const change = changeOfMove(before, move, hop, { hop: index }, new Date().toISOString());
    for (const { model, copy } of change.copies ?? []) git.take(model, copy);
    await git.rehearse(change);
    if (change.updates.length < 2) continue;
    const text = say`A GitOps tool applies ${{ object: before.group.name }} and its provider's pool one after the other, so instances may be replaced twice on the way to ${{ to: describeState(move.to) }}.`;
    git.checks.push(warning('git/pool-replaced-twice', text));
  }
}

/** pawl holds the workers with an annotation, which it cannot put into a Cluster that a chart renders. */
function doWithoutHold(git: GitPlan, cluster: Cluster, hops: Hop[]): void {
  const why = say`A chart renders ${{ object: nameOf(cluster) }}, so pawl cannot hold its workers after the control plane`;
  if (hops.some(({ holdsWorkers }) => holdsWorkers)) {
    git.checks.push(failure('git/no-gate-in-chart', say`${why}.`, 'Leave out the gates after the control plane.'));
  } else if (hops.some(({ moves }) => moves.some(movesVersion) && !moves.some(movesMinor))) {
    git.checks.push(warning('git/no-pause-in-chart', say`${why}, and a pause does not keep them from rolling.`));
  }
  for (const hop of hops) hop.holdsWorkers = false;
}

async function rehearseTopology(git: GitPlan, live: Cluster, hops: Hop[]): Promise<void> {
  if (!(await git.takes(live))) return;
  if (git.hasOnlyValuesOf(live)) doWithoutHold(git, live, hops);
  let cluster = live;
  for (const [index, hop] of hops.entries()) {
    const patch = topologyPatch(cluster, hop);
    if (patch) await git.rehearse(changeOfTopology(cluster, patch, hop, { hop: index }));
    cluster = patched(cluster, patch ?? {});
    const release = releasePatch(cluster);
    if (release) await git.rehearse(changeOfRelease(cluster, release, { hop: index }));
    cluster = patched(cluster, release ?? {});
  }
}
