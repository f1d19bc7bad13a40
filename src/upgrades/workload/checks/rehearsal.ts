/** Tries the plan's writes, as dry runs and in Git. */
import { PermanentError } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { remedyOf } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { isRejection } from '../../../kube/errors.js';
import { type JsonObject, type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { grouped } from '../../../lib/grouped.js';
import { failure, warning } from '../../../run/checks.js';
import { type Change, patched } from '../../../run/delivery/change.js';
import type { GitPlan } from '../../../run/delivery/plan.js';
import { type AddonsInGit, addonsInGit } from '../addons/rehearsal.js';
import { withoutBootValues } from '../bootstrap/describe.js';
import { checkDroppedInGit } from '../class/checks.js';
import { rehearseClassTemplates, rehearseLaterRebases } from '../class/rehearsal.js';
import { patchFor } from '../cluster/edits.js';
import { readingTogether } from '../cluster/together.js';
import { topologyVersionOf } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { groupPatch, topologyPatch } from '../cluster/writes.js';
import { changeOfMove, changeOfRelease, changeOfTopology } from '../delivery.js';
import type { GroupHop } from '../model/facts.js';
import { describeState, type Hop, hopChanges, isOnTheWay, movesMinor, movesVersion } from '../pinned.js';
import type { Rollout } from '../plan/rollout.js';
import { assertIsClone } from '../templates/clone.js';

/** What Cluster API says to a new `spec.topology.version` while the last one has not reached every Machine. */
const MID_UPGRADE = /version cannot be (changed|decreased)/;

function rejection(error: unknown, cluster: Cluster): Check {
  if (error instanceof PermanentError) {
    const { code, facts } = error.blockage;
    return failure(code, { message: error.message, facts }, remedyOf(error.blockage) ?? '');
  }
  if (!isRejection(error)) throw error;
  const text = say`${{ answer: withoutBootValues(error.message) }}`;
  if (!MID_UPGRADE.test(error.message))
    return failure('admission/rejected', text, 'Fix the cause that the API server names.');
  const remedy = `An upgrade to ${topologyVersionOf(cluster)} is unfinished. Run it again with a working image.`;
  return failure('admission/unfinished-upgrade', text, remedy);
}

/** Every hop's templates, and the first hop's patches: a webhook judges a later one by a spec that is not there yet. */
export async function rehearse(
  kube: KubeClient,
  cluster: Cluster,
  { hops, transitions }: Rollout,
  model: GroupHop[],
): Promise<Check[]> {
  const clones = hops.flatMap(({ templates }) => templates);
  const existing = readingTogether(kube, clones.map(refOf));
  const tryClone = (clone: KubeObject) => async () => {
    const live = await existing.get(refOf(clone));
    return live ? assertIsClone(kube, live, clone) : kube.create(clone, { dryRun: true });
  };
  const tryPatch = (live: KubeObject, patch: JsonObject | undefined) =>
    patch ? [() => kube.patch(refOf(live), 'merge', patch, { dryRun: true })] : [];
  const trials: (() => Promise<unknown>)[] = clones.map(tryClone);
  trials.push(...tryPatch(cluster, hops[0] && topologyPatch(cluster, hops[0])));
  trials.push(...rehearseLaterRebases(kube, cluster, hops), ...rehearseClassTemplates(kube, model));
  for (const { index, move, live, before } of transitions) {
    const pool = live.sources.infrastructure;
    // A pool that has sat hops out is still as it is today.
    if (index === 0 || (before === live && live.group.role !== 'controlPlane'))
      trials.push(...tryPatch(live.group.object, groupPatch(live.group, move)));
    if (pool && move.pool) trials.push(...tryPatch(pool, patchFor(pool, move.pool.edits)));
  }
  const rejected = (error: unknown) => rejection(error, cluster);
  return (await concurrently(trials, (trial) => trial().then(() => [], rejected), 8)).flat();
}

/** Finds which of a cluster's objects Git delivers, and tries every hop's edits on its files. */
export async function rehearseInGit(git: GitPlan, cluster: Cluster, rollout: Rollout): Promise<void> {
  const [{ hops }, addonsUpTo] = [rollout, await addonsInGit(git, rollout)];
  if (hops.some((hop) => hop.topology && hopChanges(hop))) await rehearseTopology(git, cluster, hops, addonsUpTo);
  else await rehearseGroups(git, rollout, addonsUpTo);
  await addonsUpTo();
}

async function rehearseGroups(git: GitPlan, { transitions }: Rollout, addonsUpTo: AddonsInGit): Promise<void> {
  for (const { group, sources } of new Set(transitions.map(({ live }) => live))) {
    // A pool's two objects must change in one commit, or it would run with half of the change.
    const objects = [
      group.object,
      ...(group.role === 'pool' && sources.infrastructure ? [sources.infrastructure] : []),
    ];
    if ((await Promise.all(objects.map((object) => git.takes(object)))).includes(true)) git.take(...objects);
  }
  const now = new Date().toISOString();
  const inGit = transitions
    .filter(({ live }) => git.has(live.group.object))
    .map((each) => ({ ...each, change: changeOfMove(each.before, each.move, each.hop, { hop: each.index }, now) }));
  for (const ofHop of grouped(inGit, ({ index }) => index).values()) git.expect(ofHop.map(({ change }) => change));
  for (const { index, move, before, change } of inGit) {
    await addonsUpTo(index, before.group.role === 'controlPlane' ? 'before' : 'afterControlPlane');
    for (const { model, copy } of change.copies ?? []) git.take(model, copy);
    await git.rehearse(change);
    if (change.updates.length < 2) continue;
    const text = say`A GitOps tool applies ${{ object: before.group.name }} and its provider's pool one after the other, so instances may be replaced twice on the way to ${{ to: describeState(move.to) }}.`;
    git.checks.push(warning('git/pool-replaced-twice', text));
  }
}

/** pawl holds the workers with an annotation, which it cannot put into a Cluster that has no document to itself. */
function doWithoutHold(git: GitPlan, cluster: Cluster, hops: Hop[]): void {
  const why = say`A chart or a shared file makes ${{ object: nameOf(cluster) }}, so pawl cannot hold its workers after the control plane`;
  if (hops.some(({ holdsWorkers }) => holdsWorkers)) {
    git.checks.push(
      failure(
        'git/no-gate-in-chart',
        say`${why}.`,
        'Leave out the gates and add-ons that come after the control plane.',
      ),
    );
  } else if (hops.some(({ moves }) => moves.some(movesVersion) && !moves.some(movesMinor))) {
    git.checks.push(warning('git/no-pause-in-chart', say`${why}, and a pause does not keep them from rolling.`));
  }
  for (const hop of hops) hop.holdsWorkers = false;
}

async function rehearseTopology(git: GitPlan, live: Cluster, hops: Hop[], addonsUpTo: AddonsInGit): Promise<void> {
  if (!(await git.takes(live))) return;
  git.checks.push(...checkDroppedInGit(live, hops));
  if (await git.hasOnlyValuesOf(live)) doWithoutHold(git, live, hops);
  let cluster = live;
  const tryChange = async (change?: Change) => {
    if (change) await git.rehearse(change);
    cluster = patched(cluster, change?.updates[0]?.patch ?? {});
  };
  for (const [index, hop] of hops.entries()) {
    await addonsUpTo(index, 'before');
    await tryChange(changeOfTopology(cluster, hop, { hop: index }));
    await addonsUpTo(index, 'afterControlPlane');
    if (!isOnTheWay(hop)) await tryChange(changeOfRelease(cluster, { hop: index }));
  }
}
