/** A hop's writes as changes that Git can deliver, for the plan and for the steps alike. Pure. */
import { type KubeObject, nameOf } from '../../kube/objects.js';
import type { Change, Update } from '../../run/delivery/change.js';
import { patchBetween, patchFor } from './cluster/edits.js';
import { type GroupSources, SLOTS } from './cluster/group.js';
import { CONTROL_PLANE_TEMPLATE_PATHS } from './cluster/observe.js';
import { CLASS_PATHS, withOwnHold, withVersionCheck } from './cluster/topology.js';
import type { Cluster } from './cluster/types.js';
import { groupPatch, ROLLOUT_AFTER_PATHS, replacingAdopted, topologyPatch } from './cluster/writes.js';
import { describeState, type Hop, type HopArgs, type Move, nameAfter } from './pinned.js';

const ALIASES = [CONTROL_PLANE_TEMPLATE_PATHS, Object.values(ROLLOUT_AFTER_PATHS)];

/** `now` must be the same on every try. */
export function changeOfMove(before: GroupSources, move: Move, hop: Hop, args: HopArgs, now: string): Change {
  const { group, sources } = before;
  const copies = SLOTS.flatMap((slot) => {
    const [model, copy] = [sources[slot], newTemplateOf(hop, sources[slot], nameAfter(move, slot))];
    return model && copy ? { model, copy } : [];
  });
  const updates: Update[] = [];
  const pool = sources.infrastructure;
  const poolPatch = pool && move.pool && patchFor(pool, move.pool.edits);
  if (poolPatch) updates.push({ live: pool, patch: poolPatch });
  const patch = groupPatch(group, move, args.back ? [] : replacingAdopted(group, move, now));
  if (patch) updates.push({ live: group.object, patch, aliases: ALIASES });
  const title = `${args.back ? 'Revert' : 'Move'} ${group.name} to ${describeState(move.to)}`;
  return { key: keyOf(args, `${hop.moves.indexOf(move)}-${group.object.metadata.name}`), title, updates, copies };
}

/** The hop's template of this name, if it replaces `old`. */
export function newTemplateOf({ templates }: Hop, old: KubeObject | undefined, name?: string): KubeObject | undefined {
  if (old?.metadata.name === name) return undefined;
  return templates.find(({ kind, metadata }) => kind === old?.kind && metadata.name === name);
}

/** Undefined where the Cluster has the hop. Throws where someone else has changed one of its fields. */
export function changeOfTopology(cluster: Cluster, hop: Hop, args: HopArgs): Change | undefined {
  const [{ topology }, patch] = [hop, topologyPatch(cluster, hop)];
  const what =
    topology?.from === topology?.to ? `the ${topology?.class ? 'class' : 'variables'} of` : `to ${topology?.to}:`;
  const title = `${args.back ? 'Revert' : 'Change'} ${what} ${nameOf(cluster)}`;
  return patch && { key: keyOf(args, 'topology'), title, updates: [{ live: cluster, patch, aliases: CLASS_PATHS }] };
}

/** Undefined where pawl does not hold the workers, and has left the check of the version on. */
export function changeOfRelease(cluster: Cluster, args: HopArgs): Change | undefined {
  const patch = patchBetween(cluster, withVersionCheck(withOwnHold(cluster, false), true));
  const title = `Let the workers of ${nameOf(cluster)} follow the control plane`;
  return patch && { key: keyOf(args, 'workers'), title, updates: [{ live: cluster, patch }] };
}

function keyOf({ hop, back }: HopArgs, what: string): string {
  return `${back ? 'revert-' : ''}hop-${hop + 1}-${what.replaceAll('.', '-')}`;
}
