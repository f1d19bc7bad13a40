/** What a plan shows: its summary, how many Machines go, and which fields change. Pure. */
import { listed } from '../../../api/reasons.js';
import { differences } from '../../../kube/compare.js';
import { isJsonObject, nameOf } from '../../../kube/objects.js';
import { describeDifference } from '../../differences.js';
import { addonDiffs, addonLines } from '../addons/summary.js';
import { describeBootstrap } from '../bootstrap/describe.js';
import { assess } from '../cluster/assess.js';
import { updatesInPlaceSilently } from '../cluster/distributions.js';
import { applyEdits, type Edit, formatPath } from '../cluster/edits.js';
import { SLOTS } from '../cluster/group.js';
import { variableOf } from '../cluster/topology.js';
import type { ClassKey, Cluster } from '../cluster/types.js';
import type { ObjectDiff } from '../input.js';
import {
  changesOf,
  type Hop,
  isChange,
  type Move,
  movesVersion,
  touchesMachines,
  type VariableChange,
} from '../pinned.js';
import type { Rollout } from './rollout.js';

/** The details go into Temporal's history. */
const LINES_PER_HOP = 40;
const MOST_OBJECTS = 60;
const MOST_FIELDS = 12;
/** An image's id or URL fits. */
const LONGEST_VALUE = 300;

/** What would change, a line each. It names fields and not their values, which may be secret. */
export function summaryOf(hops: Hop[], concurrency: number): string[] {
  return hops.flatMap(({ moves, templates, topology, version }, index) => {
    const changed = moves.filter(isChange);
    const all = [
      ...(topology && topology.from !== topology.to ? [`spec.topology.version ${topology.from} → ${topology.to}`] : []),
      ...(topology?.class
        ? [`ClusterClass ${summarizeClass(topology.class.from)} → ${summarizeClass(topology.class.to)}`]
        : []),
      ...(topology?.variables.map(summarizeVariable) ?? []),
      ...templates.map((template) => `create ${nameOf(template)}`),
      ...changed.map((move) => summarizeMove(move, topology?.class ? 'new class' : 'new variables')),
    ];
    const lines = capped(all, LINES_PER_HOP);
    const staying = moves.filter(({ skips }) => skips).map(({ id }) => id);
    if (staying.length > 0) lines.push(`skipped by ${listed(staying, 3)}`);
    if (changed.length > 2 && (!topology?.class || topology.from !== topology.to))
      lines.push(`the control plane first, then the pools in this order, ${concurrency} at a time`);
    lines.unshift(...addonLines(hops[index], 'before'));
    lines.push(...addonLines(hops[index], 'afterControlPlane', 'after'));
    if (lines.length === 0) lines.push('finish the rollout that is under way');
    return hops.length > 1 ? lines.map((line) => `hop ${index + 1} (${version}): ${line}`) : lines;
  });
}

function summarizeVariable({ scope, name, after }: VariableChange): string {
  const where = typeof scope === 'object' ? ` for ${scope.name}` : scope === 'cluster' ? '' : ' for the control plane';
  return `${after === null ? 'remove' : 'set'} the variable ${name}${where}`;
}

function summarizeClass({ namespace, name }: ClassKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

function summarizeMove(move: Move, cause: string): string {
  const { id, from, to, pool, config, edited, varies } = move;
  const parts = [
    movesVersion(move) && `${from.version ?? 'no version'} → ${to.version}`,
    ...SLOTS.map((slot) => from[slot] !== to[slot] && `${slot} template ${from[slot]} → ${to[slot]}`),
    pool && (pool.edits.length > 0 || !config) && `provider's pool: ${pathsOf(pool.edits) || "lift pawl's pause"}`,
    config && (config.copy ? `bootstrap configuration ${config.copy}` : pathsOf(config.edits)),
    edited && 'was edited in place',
    varies && cause,
  ];
  return `${touchesMachines(move) ? 'roll' : 'change'} ${id}: ${parts.filter(Boolean).join(', ')}`;
}

function pathsOf(edits: Edit[]): string {
  return edits.map(({ path }) => formatPath(path)).join(', ');
}

/** For each hop, at today's replica counts. */
export function machinesReplaced({ groups, hops }: Rollout): number[] {
  const replaceable = groups.filter(({ object }) => !updatesInPlaceSilently(object));
  const replaces = (move: Move) => touchesMachines(move) && (!move.pool || move.pool.replaces || movesVersion(move));
  return hops.map((hop, index) =>
    replaceable
      .map((group) =>
        changesOf([hop], group).some(replaces) ? group.desired : index === 0 ? assess(group).outdated : 0,
      )
      .reduce((sum, count) => sum + count, 0),
  );
}

export function diffOf(cluster: Cluster, { hops, transitions, rebases }: Rollout): ObjectDiff[] {
  const diffs = hops.flatMap((hop, index) => {
    const found = new Map([...(rebases?.get(hop) ?? []), ...addonDiffs(hop)]);
    // A class's defaults are among them, and nobody has asked to see those.
    const isSecret = hop.topology?.class !== undefined;
    const variables = hop.topology?.variables.flatMap((each) => describeVariable(cluster, each, isSecret)) ?? [];
    if (variables.length > 0) found.set(nameOf(cluster), variables);
    for (const { move, before, after } of transitions.filter((each) => each.hop === hop)) {
      for (const slot of SLOTS) {
        const [was, is] = [before.sources[slot], after.sources[slot]];
        if (!was || !is || was === is) continue;
        const title = was.metadata.name === is.metadata.name ? nameOf(was) : `${nameOf(is)}, from ${was.metadata.name}`;
        const describe = slot === 'bootstrap' ? describeBootstrap : describeFields;
        found.set(title, describe({ spec: was.spec }, { spec: is.spec }, [before.group.version, after.group.version]));
      }
      if (move.config && !move.config.copy) {
        const [was, versions] = [before.group.object, [before.group.version, after.group.version]];
        found.set(nameOf(was), describeBootstrap(was, applyEdits(was, move.config.edits), versions));
      }
    }
    return [...found].map(([object, fields]) => ({ hop: index + 1, object, fields: capped(fields, MOST_FIELDS) }));
  });
  const hidden = diffs.splice(MOST_OBJECTS);
  return hidden[0] ? [...diffs, { hop: hidden[0].hop, object: `${hidden.length} more objects`, fields: [] }] : diffs;
}

function describeVariable(cluster: Cluster, change: VariableChange, isSecret: boolean): string[] {
  const { scope, name, after } = change;
  // A new override is a copy of the Cluster's value, whose other fields nobody has asked to see.
  const copied = scope !== 'cluster' && isJsonObject(after) ? variableOf(cluster, 'cluster', name) : undefined;
  const before = change.before ?? copied;
  const where = typeof scope === 'object' ? `${scope.name}:` : scope === 'cluster' ? '' : 'control-plane:';
  return [...differences({ [name]: before ?? undefined }, { [name]: after ?? undefined })].map(
    (each) => where + describeDifference(each, isSecret, LONGEST_VALUE),
  );
}

function describeFields(before: object, after: object): string[] {
  return [...differences(before, after)].map((each) => describeDifference(each, false, LONGEST_VALUE));
}

function capped(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `and ${lines.length - most} more`] : lines;
}
