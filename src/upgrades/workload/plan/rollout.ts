/** A plan's hops, with what each group is made from before and after each of them. Pure. */

import type { Check } from '../../../api/run.js';
import type { KubeObject } from '../../../kube/objects.js';
import { patched } from '../../../run/delivery/change.js';
import { applyEdits } from '../cluster/edits.js';
import { type Group, type GroupSources, SLOTS } from '../cluster/group.js';
import { groupPatch } from '../cluster/writes.js';
import { newTemplateOf } from '../delivery.js';
import type { GroupHop } from '../model/facts.js';
import { type Hop, isChange, type Move, nameAfter } from '../pinned.js';

export interface Rollout {
  hops: Hop[];
  /** In the order in which they roll. */
  groups: Group[];
  /** Empty for a ClusterClass cluster, whose groups pawl does not write. */
  transitions: Transition[];
  /** The live object of each add-on that the hops move, by the add-on's name. */
  addons?: Map<string, KubeObject>;
  /** For each hop that changes the class: the objects that differ, with their fields. */
  rebases?: Map<Hop, [string, string[]][]>;
}

/** What either kind of cluster's planning gives. */
export interface Planned extends Omit<Rollout, 'transitions'> {
  /** Empty for a ClusterClass cluster. */
  sources: GroupSources[];
  /** For a ClusterClass cluster. */
  model?: GroupHop[];
  /** The moves that `workersSkipMinors` would save, where the request lacks it. */
  skippable?: Set<Move>;
  concurrency: number;
  checks: Check[];
}

/** One group in one hop that changes it. */
export interface Transition {
  hop: Hop;
  /** Of the hop, from 0. */
  index: number;
  move: Move;
  /** The group as it is now, as the earlier hops leave it, and as this one does. */
  live: GroupSources;
  before: GroupSources;
  after: GroupSources;
}

export function transitionsOf(groups: GroupSources[], hops: Hop[]): Transition[] {
  const latest = new Map(groups.map((live) => [live.group.id, { live, after: live }]));
  return hops.flatMap((hop, index) =>
    hop.moves.filter(isChange).flatMap((move) => {
      const last = latest.get(move.id);
      if (!last) return [];
      const transition = { hop, index, move, live: last.live, before: last.after, after: moved(last.after, move, hop) };
      latest.set(move.id, transition);
      return transition;
    }),
  );
}

function moved({ group, sources }: GroupSources, move: Move, hop: Hop): GroupSources {
  const object = patched(group.object, groupPatch(group, move) ?? {});
  const next: GroupSources = { group: { ...group, object, version: move.to.version, templates: {} }, sources: {} };
  for (const slot of SLOTS) {
    const [template, source, name] = [group.templates[slot], sources[slot], nameAfter(move, slot)];
    const edits = (slot === 'infrastructure' && move.pool?.edits) || [];
    if (template && name) next.group.templates[slot] = { ...template, ref: { ...template.ref, name } };
    next.sources[slot] = newTemplateOf(hop, source, name) ?? (source && applyEdits(source, edits));
  }
  return next;
}
