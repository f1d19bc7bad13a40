import { nameOf } from '../../../kube/objects.js';
import { formatPath } from '../cluster/edits.js';
import { SLOTS } from '../cluster/group.js';
import { type Hop, isChange, type Move, movesVersion, type VariableChange } from '../pinned.js';

const LINES_PER_HOP = 40;

/** What would change, a line each. It names fields and not their values, which may be secret. */
export function summaryOf(hops: Hop[], concurrency: number): string[] {
  return hops.flatMap(({ moves, templates, topology, version }, index) => {
    const changed = moves.filter(isChange);
    const lines = [
      ...(topology && topology.from !== topology.to ? [`spec.topology.version ${topology.from} → ${topology.to}`] : []),
      ...(topology?.variables.map(describeVariable) ?? []),
      ...templates.map((template) => `create ${nameOf(template)}`),
      ...changed.map(describeMove),
    ];
    const hidden = lines.splice(LINES_PER_HOP).length;
    if (hidden > 0) lines.push(`and ${hidden} more`);
    if (changed.length > 2)
      lines.push(`the control plane first, then the pools in this order, ${concurrency} at a time`);
    if (lines.length === 0) lines.push('finish the rollout that is under way');
    return hops.length > 1 ? lines.map((line) => `hop ${index + 1} (${version}): ${line}`) : lines;
  });
}

function describeVariable({ scope, name, after }: VariableChange): string {
  const where = typeof scope === 'object' ? ` for ${scope.name}` : scope === 'cluster' ? '' : ' for the control plane';
  return `${after === null ? 'remove' : 'set'} the variable ${name}${where}`;
}

function describeMove(move: Move): string {
  const { id, from, to, pool, edited, varies } = move;
  const parts = [
    movesVersion(move) && `${from.version ?? 'no version'} → ${to.version}`,
    ...SLOTS.map((slot) => from[slot] !== to[slot] && `${slot} template ${from[slot]} → ${to[slot]}`),
    pool && `provider's pool: ${pool.edits.map(({ path }) => formatPath(path)).join(', ') || "lift pawl's pause"}`,
    edited && 'was edited in place',
    varies && 'new variables',
  ];
  return `roll ${id}: ${parts.filter(Boolean).join(', ')}`;
}
