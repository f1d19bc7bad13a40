/** Rolls one hop of a cluster without a ClusterClass: the control plane, then the pools, a few at a time. */
import type { StepResult, Waiting } from '../../../api/activities.js';
import { reason, say } from '../../../api/reasons.js';
import type { OwnerRules } from '../../../api/window.js';
import { type JsonObject, type KubeObject, refOf } from '../../../kube/objects.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { heldByOwner } from '../../../run/closure.js';
import { closePullRequests, deliver, isInGit } from '../../../run/delivery/deliver.js';
import { blocked, DONE, done } from '../../../run/step-result.js';
import { unsettled } from '../checks/readiness.js';
import { whyNotRevert } from '../checks/versions.js';
import { type Assessment, assess, notStarted } from '../cluster/assess.js';
import { replacesInstances } from '../cluster/distributions.js';
import { formatPath, patchFor } from '../cluster/edits.js';
import { type Group, type Observed, SLOTS } from '../cluster/group.js';
import { rulesOf } from '../cluster/owner.js';
import { isMarked, markFor, REPLACES } from '../cluster/pool-marks.js';
import { pausesOf, waitOnController } from '../cluster/waits.js';
import {
  annotate,
  groupPatch,
  providerPoolPatch,
  replacingAdopted,
  stateOfConfig,
  unpausePatch,
} from '../cluster/writes.js';
import {
  changesOf,
  describeState,
  type Hop,
  type HopArgs,
  hopOf,
  isChange,
  movesVersion,
  nameAfter,
  stateOf,
} from '../pinned.js';
import { placeIn } from '../skip/hold.js';
import { assertIsClone } from '../templates/clone.js';
import { changeOf } from './git.js';
import { type Context, type MoveStatus, statusOfMoves } from './live-state.js';
import { blockedByKubelet, explained, type Roll, type RolloutCursor, reverted } from './progress.js';
import { markUnjoined } from './unjoined.js';

export async function ensureTemplates({ kube, writer, pinned }: Context, clones: KubeObject[]): Promise<void> {
  for (const clone of clones) if (!isInGit(pinned, clone)) await assertIsClone(kube, await writer.ensure(clone), clone);
}

/** Kustomize or Helm may have made something else of what the commit holds. */
async function assertDelivered({ kube, pinned }: Context, clones: KubeObject[]): Promise<void> {
  for (const clone of clones.filter((each) => isInGit(pinned, each))) {
    const live = await kube.get(refOf(clone));
    if (live) await assertIsClone(kube, live, clone);
  }
}

/** Why a hop may not begin. The plan checked the same, but a pause or a window may have lasted days. */
export function waitBeforeHop({ pinned }: Context, observed: Observed, index: number): Waiting | undefined {
  const { cluster, groups } = observed;
  const hop = hopOf(pinned, index);
  const planned = groups.filter(({ id }) => hop.moves.some((move) => move.id === id));
  const changing = planned.filter((group) => changesOf([hop], group).length > 0);
  // A hop that Cluster API has begun by itself must still get its variables.
  const hasBegun = (placeIn(observed, hop) ?? 'before') !== 'before';
  const excused = hasBegun || (index === 0 && (pinned.superseding || pinned.waived.includes('settled')));
  const [pause] = pausesOf([cluster, ...changing.map(({ object }) => object)]);
  return pause ?? (excused ? undefined : unsettled(cluster, planned, hop.moves)[0]);
}

function assessMove({ pinned }: Context, status: MoveStatus, { args: { back }, cursor }: Roll): Assessment {
  const { move, index, group, written } = status;
  if (written !== 'yes') return notStarted(group);
  // It can neither scale up nor heal, and the next hop says what of that must be mended.
  if (move.skips) return { desired: group.desired, outdated: 0, remaining: 0 };
  const assessment = assess(group, back ? [] : SLOTS.filter((slot) => move.from[slot] !== move.to[slot]));
  if (!assessment.wait) cursor.note('finished', index);
  const excused = !isChange(move) && pinned.waived.includes('settled');
  // No pool starts beside an unhealthy control plane, even if that had finished.
  const past = cursor.has('finished', index) && group.role !== 'controlPlane';
  // Going back restores the machines that there were, wrong kubelets and all.
  if (back && assessment.wrongKubelet) return assess(group, [], { kubelets: false });
  if (assessment.outdated > 0 || !(excused || past)) return assessment;
  const wrongKubelet = excused ? undefined : assessment.wrongKubelet;
  return { desired: group.desired, outdated: 0, remaining: 0, wrongKubelet };
}

export async function rollDirectly(context: Context, observed: Observed, roll: Roll): Promise<StepResult> {
  const { hop, args, stage, cursor } = roll;
  const statuses = await statusOfMoves(context, observed, hop);
  const interference = interferenceWith(statuses, cursor);
  if (interference) return interference;
  await assertDelivered(context, hop.templates);

  const all = statuses.map((status) => ({ ...status, ...assessMove(context, status, roll) }));
  const progress = cursor.progress(all.filter(({ move, outdated }) => isChange(move) || outdated > 0));
  const due = stage === 'controlPlane' ? all.slice(0, 1) : all;
  const wrong = blockedByKubelet(due);
  if (wrong) return wrong;

  const rolling = due.filter(({ written, wait }) => written === 'yes' && wait);
  const rollingGroups = rolling.map(({ group }) => group);
  const unwritten = due.filter(({ written }) => written !== 'yes');
  const [pause] = pausesOf([observed.cluster, ...rollingGroups.map(({ object }) => object)]);
  if (pause && rolling.length + unwritten.length > 0) return { ...pause, progress };
  await markUnjoined(context, rollingGroups, args.back);

  const begun = all.some(({ move, written }) => isChange(move) && written !== 'no');
  const wait = !begun && !args.back && unwritten.length > 0 && waitBeforeHop(context, observed, args.hop);
  if (wait) return { ...wait, progress };

  const next = nextToStart(context, unwritten, rollingGroups, args);
  if (next) {
    const pending = await start(context, next, hop, args, rulesOf(observed));
    if (!pending) {
      cursor.note('written', next.index);
      return { ...waitOnController(next.group.object), progress };
    }
    if (pending.state !== 'waiting') return pending;
    // The groups that have begun are watched to their end.
    if (!pending.held || rolling.length === 0) return { ...pending, progress };
  }
  const [first] = rolling;
  if (first?.wait) return { ...(await explained(context, first.group, first.wait, first.unexplained)), progress };
  return stage === 'workers' && !args.back ? conclude(observed, hop, statuses) : DONE;
}

function interferenceWith(statuses: MoveStatus[], cursor: RolloutCursor): StepResult | undefined {
  for (const { move, index, group, written } of statuses) {
    const object = group.name;
    if (written === 'foreign' && move.config && stateOfConfig(group.object, move.config) === 'foreign') {
      const text = say`Someone else has changed what the plan changes in ${{ object }}: ${{ fields: move.config.edits.map(({ path }) => formatPath(path)) }}.`;
      return blocked('rollout/config-changed-by-others', text, {
        object,
        remedy: 'Undo that change, or make a new plan.',
      });
    }
    if (written === 'foreign') {
      const [live, from, to] = [stateOf(group), move.from, move.to].map(describeState);
      const text = say`Someone else has changed ${{ object }} to ${{ live }}; the plan takes it from ${{ from }} to ${{ to }}.`;
      return blocked('rollout/changed-by-others', text, { object, remedy: 'Undo that change, or make a new plan.' });
    }
    const wasWritten = cursor.has('written', index);
    cursor.note('written', index, written === 'yes');
    if (wasWritten && written === 'no') return reverted(object);
  }
  return undefined;
}

function nextToStart({ pinned }: Context, unwritten: MoveStatus[], rolling: Group[], { back }: HopArgs) {
  const halfWritten = unwritten.find(({ written }) => written === 'partly');
  const [next] = unwritten;
  if (halfWritten || next?.group.role === 'controlPlane') return halfWritten ?? next;
  if (rolling.some(({ role }) => role === 'controlPlane')) return undefined;
  // On the way back, a pool that is still stuck going forward must not wait for its turn.
  return back || rolling.length < pinned.concurrency ? next : undefined;
}

/** Writes one move. Undefined unless it is paused or unsafe, or it is on its way through Git. */
async function start(
  context: Context,
  status: MoveStatus,
  hop: Hop,
  args: HopArgs,
  rules?: OwnerRules,
): Promise<StepResult | undefined> {
  const { move, group, providerPool, written } = status;
  const [pause] = pausesOf([group.object, ...(providerPool && written === 'no' ? [providerPool] : [])]);
  if (pause) return pause;
  const unsafe = args.back && whyNotRevert(group, move);
  if (unsafe) {
    // The revert may have become a downgrade while its pull request was open.
    await closePullRequests(context);
    return blocked(unsafe.code, unsafe, { object: group.name, remedy: 'Go forward with a new plan.' });
  }
  const write = async (live: KubeObject, patch: JsonObject | undefined) =>
    patch ? context.writer.patch(live, patch) : live;

  if (isInGit(context.pinned, group.object)) {
    // The mark is no part of the user's files, and must be there before the pool can change.
    if (group.role === 'pool') await write(group.object, patchFor(group.object, marking(context, status, args)));
    return deliver(context, await changeOf(context, status, hop, args), rules);
  }
  const held = written === 'no' && heldByOwner(context, rules);
  if (held) return held;

  const names = SLOTS.map((slot) => nameAfter(move, slot));
  const needed = hop.templates.filter(({ metadata }) => names.includes(metadata.name));
  await ensureTemplates(context, needed);
  if (group.role !== 'pool') {
    await write(group.object, groupPatch(group, move, args.back ? [] : replacingAdopted(group, move)));
    return undefined;
  }
  const paused = providerPool && (await write(providerPool, providerPoolPatch(providerPool, move.pool?.edits ?? [])));
  await write(group.object, groupPatch(group, move, marking(context, status, args)));
  if (paused) await write(paused, unpausePatch(paused));
  return undefined;
}

function marking({ run, pinned }: Context, { move, group }: MoveStatus, { hop, back = false }: HopArgs) {
  const forward = `${run}/${hop}`;
  const rollout = back ? `${forward}/back` : forward;
  if (isMarked(group.object, rollout)) return [];
  const unseen = movesVersion(move) && !group.kubelets;
  const needed =
    move.pool?.replaces || (unseen && replacesInstances(group.service, move.from.version, move.to.version));
  const replaces = Boolean(needed) && (!back || move.via !== undefined || isMarked(group.object, forward));
  const way = back ? 'back' : pinned.superseding && hop === 0 ? 'superseding' : 'forward';
  return [annotate(REPLACES, markFor(group.object, rollout, replaces, way))];
}

/** Pools may have come and gone since the plan was made. */
function conclude({ groups }: Observed, { version, moves }: Hop, statuses: MoveStatus[]): StepResult {
  const added = groups.filter(
    ({ id, object }) => !object.metadata.deletionTimestamp && !moves.some((move) => move.id === id),
  );
  const behind = added.find((group) => version && !sameVersion(group.version, version));
  if (behind) {
    const object = behind.name;
    const text = say`${{ object }} was added after the plan was made, and is at ${{ version: behind.version }}.`;
    const remedy = `Bring it to ${version} by hand, or make a new plan.`;
    return blocked('pool/added-behind', text, { object, remedy });
  }
  const gone = moves.filter((move) => !statuses.some((status) => status.move === move));
  return done([
    ...gone.map(({ id }) => reason('pool/deleted', say`${{ pool: id }} was deleted during the run.`)),
    ...added.map(({ id }) =>
      reason('pool/added', say`${{ pool: id }} was added during the run, and was left as it is.`),
    ),
  ]);
}
