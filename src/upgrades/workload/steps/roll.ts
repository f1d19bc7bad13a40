/** Rolls one hop of a cluster without a ClusterClass: the control plane, then the pools, a few at a time. */
import type { StepResult } from '../../../api/activities.js';
import { type JsonObject, type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { deliver, isInGit, withdrawProposals } from '../../../run/delivery/deliver.js';
import { pausesOf, unsettled } from '../checks/readiness.js';
import { type Assessment, assess, desiredOf, isHosted, poolKubelets } from '../cluster/assess.js';
import { replacesInstances } from '../cluster/distributions.js';
import { patchFor } from '../cluster/edits.js';
import { type Observed, SLOTS } from '../cluster/observe.js';
import { isMarked, markFor, REPLACES } from '../cluster/pool-marks.js';
import { type Stall, stallOf } from '../cluster/stalls.js';
import { sameVersion } from '../cluster/versions.js';
import { annotate, groupPatch, providerPoolPatch, replacingAdopted, unpausePatch } from '../cluster/writes.js';
import { describeState, type Hop, hopOf, isChange, movesVersion, reversed, stateOf } from '../pinned.js';
import { assertIsClone } from '../templates/clone.js';
import { whyNotBack } from '../undo.js';
import { changeOf } from './git.js';
import { type Context, type MoveStatus, readCluster, statusOfMoves } from './live-state.js';
import { explained, type RollArgs, RolloutCursor, reverted, type Stage, waiting } from './progress.js';
import { markStranded } from './stranded.js';

type Judged = MoveStatus & Assessment;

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
export function obstacleToHop({ pinned }: Context, { cluster, groups }: Observed, index: number): Stall | undefined {
  const { moves } = hopOf(pinned, index);
  const planned = groups.filter(({ id }) => moves.some((move) => move.id === id));
  const changing = planned.filter(({ id }) => moves.some((move) => move.id === id && isChange(move)));
  const excused = index === 0 && (pinned.superseding || pinned.waived.includes('settled'));
  const [pause] = pausesOf([cluster, ...changing.map(({ object }) => object)]);
  return pause ?? (excused ? undefined : unsettled(cluster, planned, moves)[0]);
}

export function rollDirectly(context: Context, args: RollArgs, stage: Stage): Promise<StepResult> {
  const forward = hopOf(context.pinned, args.hop);
  return retryOnConflict(() => advance(context, args.back ? reversed(forward) : forward, args, stage));
}

async function advance(context: Context, hop: Hop, args: RollArgs, stage: Stage): Promise<StepResult> {
  const observed = await readCluster(context);
  const cursor = new RolloutCursor(context, stage);
  const statuses = await statusOfMoves(context, observed, hop);
  const interference = interferenceWith(statuses, cursor);
  if (interference) return interference;
  await assertDelivered(context, hop.templates);

  const all = statuses.map((status) => judge(context, status, args, cursor));
  const progress = cursor.progress(all.filter(({ move, outdated }) => isChange(move) || outdated > 0));
  const due = stage === 'controlPlane' ? all.slice(0, 1) : all;
  const fault = due.find((each) => each.fault)?.fault;
  if (fault) return { state: 'blocked', ...fault };

  const rolling = due.filter(({ written, stall }) => written === 'yes' && stall);
  const unwritten = due.filter(({ written }) => written !== 'yes');
  const [pause] = pausesOf([observed.cluster, ...rolling.map(({ group }) => group.object)]);
  if (pause && rolling.length + unwritten.length > 0) return waiting(pause, progress);
  await markStranded(
    context,
    rolling.map(({ group }) => group),
    args.back,
  );

  const begun = all.some(({ move, written }) => isChange(move) && written !== 'no');
  const obstacle =
    !begun && !args.back && unwritten.length > 0 ? obstacleToHop(context, observed, args.hop) : undefined;
  if (obstacle) return waiting(obstacle, progress);

  const next = nextToStart(context, unwritten, rolling, args);
  if (next) {
    const objection = await start(context, next, hop, args);
    if (objection) return objection.state === 'waiting' ? { ...objection, progress } : objection;
    cursor.note('written', next.index);
    return waiting(stallOf(next.group.object, 'has a spec that its controller has not seen yet'), progress);
  }
  const [first] = rolling;
  if (first?.stall) return waiting(await explained(context, first.group, first.stall, first.unexplained), progress);
  return stage === 'workers' && !args.back ? conclude(observed, hop, statuses) : { state: 'done' };
}

function interferenceWith(statuses: MoveStatus[], cursor: RolloutCursor): StepResult | undefined {
  for (const { move, index, group, written } of statuses) {
    const object = nameOf(group.object);
    if (written === 'foreign') {
      const cause = `Someone else has changed ${object} to ${describeState(stateOf(group))}; the plan takes it from ${describeState(move.from)} to ${describeState(move.to)}.`;
      return { state: 'blocked', cause, object, remedy: 'Undo that change, or plan anew.' };
    }
    const wasWritten = cursor.has('written', index);
    cursor.note('written', index, written === 'yes');
    if (wasWritten && written === 'no') return reverted(object);
  }
  return undefined;
}

function judge({ pinned }: Context, status: MoveStatus, { back }: RollArgs, cursor: RolloutCursor): Judged {
  const { move, index, group, written } = status;
  if (written !== 'yes') {
    const desired = isHosted(group) ? 0 : desiredOf(group);
    return { ...status, desired, outdated: desired, remaining: desired };
  }
  const assessment = assess(group, back ? [] : SLOTS.filter((slot) => move.from[slot] !== move.to[slot]));
  if (!assessment.stall) cursor.note('finished', index);
  const excused = !isChange(move) && pinned.waived.includes('settled');
  // No pool starts beside a control plane that is unwell, however well it once was.
  const past = cursor.has('finished', index) && group.role !== 'controlPlane';
  // Going back restores the machines that there were, wrong kubelets and all.
  if (back && assessment.fault) return { ...status, ...assess(group, [], { kubelets: false }) };
  if (assessment.outdated > 0 || !(excused || past)) return { ...status, ...assessment };
  return {
    ...status,
    desired: assessment.desired,
    outdated: 0,
    remaining: 0,
    ...(!excused && { fault: assessment.fault }),
  };
}

function nextToStart(
  { pinned }: Context,
  unwritten: Judged[],
  rolling: Judged[],
  { back }: RollArgs,
): Judged | undefined {
  const halfWritten = unwritten.find(({ written }) => written === 'partly');
  const [next] = unwritten;
  if (halfWritten || next?.group.role === 'controlPlane') return halfWritten ?? next;
  if (rolling.some(({ group }) => group.role === 'controlPlane')) return undefined;
  // On the way back, a pool that is still stuck going forward must not wait for a slot.
  return back || rolling.length < pinned.concurrency ? next : undefined;
}

/** Writes one move. Undefined unless there is an objection to it, or it is on its way through Git. */
async function start(context: Context, status: MoveStatus, hop: Hop, args: RollArgs): Promise<StepResult | undefined> {
  const { move, group, providerPool, written } = status;
  const [pause] = pausesOf([group.object, ...(providerPool && written === 'no' ? [providerPool] : [])]);
  if (pause) return waiting(pause);
  const unsafe = args.back && whyNotBack(group, move);
  if (unsafe) {
    // The revert may have become a downgrade while its pull request was open.
    await withdrawProposals(context);
    return { state: 'blocked', cause: unsafe, object: nameOf(group.object), remedy: 'Go forward with a new plan.' };
  }
  const write = async (live: KubeObject, patch: JsonObject | undefined) =>
    patch ? context.writer.patch(live, patch) : live;

  if (isInGit(context.pinned, group.object)) {
    // The mark is no part of the user's files, and must be there before the pool can change.
    if (group.role === 'pool') await write(group.object, patchFor(group.object, marking(context, status, args)));
    return deliver(context, await changeOf(context, status, hop, args));
  }

  if (group.role !== 'pool') {
    const names = SLOTS.map((slot) => move.to[slot]);
    await ensureTemplates(
      context,
      hop.templates.filter(({ metadata }) => names.includes(metadata.name)),
    );
    await write(group.object, groupPatch(group, move, args.back ? [] : replacingAdopted(group, move)));
    return undefined;
  }
  const paused = providerPool && (await write(providerPool, providerPoolPatch(providerPool, move.pool?.edits ?? [])));
  await write(group.object, groupPatch(group, move, marking(context, status, args)));
  if (paused) await write(paused, unpausePatch(paused));
  return undefined;
}

function marking({ run, pinned }: Context, { move, group }: MoveStatus, { hop, back = false }: RollArgs) {
  const forward = `${run}/${hop}`;
  const rollout = back ? `${forward}/back` : forward;
  if (isMarked(group.object, rollout)) return [];
  const unseen = movesVersion(move) && !poolKubelets(group);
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
    const object = nameOf(behind.object);
    const cause = `${object} was added after the plan was made, and is at ${behind.version}.`;
    return { state: 'blocked', cause, object, remedy: `Bring it to ${version} by hand, or plan anew.` };
  }
  const gone = moves.filter((move) => !statuses.some((status) => status.move === move));
  const warnings = [
    ...gone.map(({ id }) => `${id} was deleted during the run.`),
    ...added.map(({ id }) => `${id} was added during the run, and was left as it is.`),
  ];
  return { state: 'done', warnings };
}
