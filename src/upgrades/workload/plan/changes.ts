/** What an approver wants to know beyond the summary: how many Machines go, and which fields change. Pure. */
import { differences } from '../../../kube/compare.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { describeDifference } from '../../differences.js';
import { assess, desiredOf, isHosted } from '../cluster/assess.js';
import { updatesUnseen } from '../cluster/distributions.js';
import { applyEdits } from '../cluster/edits.js';
import { type Group, SLOTS } from '../cluster/observe.js';
import type { ObjectDiff } from '../input.js';
import { type Hop, isChange, type Move, movesVersion, type VariableChange } from '../pinned.js';
import type { GroupSources } from './moves.js';

/** The details go into Temporal's history. */
const MOST_OBJECTS = 60;
const MOST_FIELDS = 12;
/** An image's id or URL fits. */
const LONGEST_VALUE = 300;

/** For each hop, at today's replica counts. */
export function machinesReplaced(groups: Group[], hops: Hop[]): number[] {
  const replaceable = groups.filter((group) => !isHosted(group) && !updatesUnseen(group.object));
  return hops.map(({ moves }, index) => {
    const counts = replaceable.map((group) => {
      if (moves.some((move) => move.id === group.id && replaces(move))) return desiredOf(group);
      return index === 0 ? assess(group).outdated : 0;
    });
    return counts.reduce((sum, count) => sum + count, 0);
  });
}

function replaces(move: Move): boolean {
  return move.pool ? move.pool.replaces || movesVersion(move) : isChange(move);
}

export function diffOf(cluster: KubeObject, subjects: GroupSources[], hops: Hop[]): ObjectDiff[] {
  const standing = new Map(subjects.map(({ group, sources }) => [group.id, { ...sources }]));
  const diffs = hops.flatMap(({ moves, templates, topology }, hop) => {
    const found = new Map<string, string[]>();
    const variables = topology?.variables.flatMap(describeVariable) ?? [];
    if (variables.length > 0) found.set(nameOf(cluster), variables);
    for (const { id, to, pool } of moves) {
      const sources = standing.get(id) ?? {};
      for (const slot of SLOTS) {
        const before = sources[slot];
        const clone = templates.find(({ kind, metadata }) => kind === before?.kind && metadata.name === to[slot]);
        const after = before && pool && slot === 'infrastructure' ? applyEdits(before, pool.edits) : clone;
        if (!before || !after) continue;
        const title = clone ? `${nameOf(clone)}, from ${before.metadata.name}` : nameOf(before);
        found.set(title, describeFields({ spec: before.spec }, { spec: after.spec }));
        sources[slot] = after;
      }
    }
    return [...found].map(([object, fields]) => ({ hop: hop + 1, object, fields: capped(fields) }));
  });
  const hidden = diffs.splice(MOST_OBJECTS);
  return hidden[0] ? [...diffs, { hop: hidden[0].hop, object: `${hidden.length} more objects`, fields: [] }] : diffs;
}

function describeVariable({ scope, name, before, after }: VariableChange): string[] {
  const where = typeof scope === 'object' ? `${scope.name}:` : scope === 'cluster' ? '' : 'control-plane:';
  return describeFields({ [name]: before ?? undefined }, { [name]: after ?? undefined }).map((line) => where + line);
}

function describeFields(before: object, after: object): string[] {
  return [...differences(before, after)].map((each) => describeDifference(each, false, LONGEST_VALUE));
}

function capped(fields: string[]): string[] {
  const hidden = fields.length - MOST_FIELDS;
  return hidden > 0 ? [...fields.slice(0, MOST_FIELDS), `and ${hidden} more`] : fields;
}
