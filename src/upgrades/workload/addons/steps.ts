/** Moves the add-ons of one time of a hop, one after the other, each once the last is ready. */
import type { StepResult } from '../../../api/activities.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { type Advice, advice, advised, control, option } from '../../../api/remedies.js';
import type { AddonTime } from '../../../config/addons.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { deliver } from '../../../run/delivery/deliver.js';
import { blocked, DONE, done } from '../../../run/step-result.js';
import { rulesOf } from '../cluster/owner.js';
import { pausesOf, waitOn } from '../cluster/waits.js';
import { type HopArgs, hopOf } from '../pinned.js';
import { type Context, kindsOf, readCluster } from '../steps/live-state.js';
import { RolloutCursor, reverted } from '../steps/progress.js';
import { addonOption } from './advice.js';
import { kindOf, notSeen, whyNoUpgrade } from './kinds.js';
import { type AddonMove, changeOfAddon, changesValue, describeValue, valueIn, wayBack } from './move.js';
import { ADDON_IDLE } from './plan.js';
import { whyNotAlone } from './served.js';
import { liveMoves } from './undo.js';

export interface AddonArgs extends HopArgs {
  times: AddonTime[];
  /** On the way back: the add-ons that the run has changed. */
  only?: string[];
}

export function moveAddons(context: Context, args: AddonArgs): Promise<StepResult> {
  const hop = hopOf(context.pinned, args.hop);
  const moves = (args.back ? wayBack(hop) : (hop.addons ?? [])).filter(
    ({ name, addon }) => args.times.includes(addon.when) && (args.only?.includes(name) ?? true),
  );
  return retryOnConflict(async () => {
    const cursor = new RolloutCursor(context, 'controlPlane');
    for (const [index, move] of moves.entries()) {
      if (cursor.has('finished', index)) continue;
      const result = await advance(context, move, args, cursor, index);
      if (result?.state === 'waiting')
        return { ...result, progress: { done: index, total: moves.length, unit: 'add-ons ready' } };
      if (result) return result;
      cursor.note('finished', index);
    }
    return DONE;
  });
}

function wayOut({ run }: Context, { name }: AddonMove): Advice {
  const again = advice`run the command again with ${option('supersede', run)}, and ${addonOption(name)} for another version or ${addonOption(name, null)} to leave it as it is`;
  return advice`Put that right and go on: ${control('resume', run)}. Or ${again}.`;
}

/** Undefined once the add-on is ready at its value. */
async function advance(context: Context, move: AddonMove, args: HopArgs, cursor: RolloutCursor, index: number) {
  const { kube, pinned } = context;
  const [object, remedy] = [nameOf(move.ref), wayOut(context, move)];
  const stop = (why: Reason) => blocked(why.code, why, { object, remedy });
  const live = await kube.get(move.ref);
  if (!live) return args.back ? undefined : stop(reason('addons/deleted', say`${{ object }} was deleted.`));

  const value = valueIn(live, move);
  const wasWritten = cursor.has('written', index);
  cursor.note('written', index, value === move.to);
  if (value === move.to) {
    const wait = await kindOf(move.addon).awaited(live, move, { kube, namespace: pinned.namespace, name: pinned.name });
    return wait && { ...wait, ...advised(remedy) };
  }
  if (value === undefined || ![move.from, ...(move.via ?? [])].includes(value)) {
    const plan = say`the plan takes it from ${{ from: describeValue(move.from) }} to ${{ to: describeValue(move.to) }}`;
    return stop(reason('addons/changed-by-others', say`Someone else has changed ${{ object }}; ${plan}.`));
  }
  if (wasWritten) return reverted(object);

  // The plan checked the same, but that may have been days ago.
  const { cluster } = await readCluster(context);
  const unfit = whyNoUpgrade(live, move) ?? (await whyNotAlone(await kindsOf(context), live, move.addon, cluster));
  if (unfit) return stop(unfit);
  const held = pausesOf([cluster])[0] ?? waitWhileIdle(context, live, move);
  if (held) return held;
  const pending = await deliver(context, changeOfAddon(live, move, args), rulesOf({ cluster }));
  if (!pending) cursor.note('written', index);
  return pending ?? notSeen(live);
}

function waitWhileIdle(context: Context, live: KubeObject, move: AddonMove) {
  const isWaived = context.pinned.waived.some((each) => [ADDON_IDLE, `${ADDON_IDLE}:${move.name}`].includes(each));
  const state = isWaived ? undefined : kindOf(move.addon).idle?.(live);
  return state ? waitOn('addon/idle', live, say`${{ state }}`, undefined, wayOut(context, move)) : undefined;
}

/** Ends an abort by saying which add-ons of its hop have not moved. */
export async function leaveAddons(context: Context, { hop }: HopArgs): Promise<StepResult> {
  const found = await liveMoves(context, (hopOf(context.pinned, hop).addons ?? []).filter(changesValue));
  const stays = ({ name, from, to }: AddonMove) =>
    say`The add-on ${{ addon: name }} stays at ${{ from: describeValue(from) }}. The same command takes it to ${{ to: describeValue(to) }}.`;
  return done(
    found.flatMap(({ move, value }) => (value === move.from ? reason('addons/left-behind', stays(move)) : [])),
  );
}
