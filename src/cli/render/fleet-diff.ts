/** `pawl fleet plan --diff`: each change once, with the clusters that get it. */
import type { ObjectDiff } from '../../api/run.js';
import type { ClusterRow, PlanDiff } from '../../fleet/state.js';
import { grouped } from '../../lib/grouped.js';
import { indented, paragraphs } from '../../terminal/plan.js';

const SIGNS: Record<string, string> = { create: '+', replace: '±', delete: '-' };
const WIDTH = 110;

/** Rows that differ in nothing but their cluster become one, which names its change in place of spelling it out. */
export function foldedRows(clusters: ClusterRow[]): ClusterRow[] {
  const ids = [...groupsOf(clusters).keys()];
  const keyOf = ({ cluster, wave, state, installed, diff, waivers, reason, run }: ClusterRow) =>
    diff ? JSON.stringify([wave, state, installed, diff, waivers, reason, run]) : `${wave} ${cluster}`;
  return [...grouped(clusters, keyOf).values()].map((rows) => {
    const row = rows[0] as ClusterRow;
    if (!row.diff) return row;
    const cluster = rows.length > 1 ? `${row.cluster} and ${rows.length - 1} more` : row.cluster;
    return { ...row, cluster, changes: [`Change ${ids.indexOf(row.diff) + 1}`], pointOfNoReturn: undefined };
  });
}

export function diffLines(clusters: ClusterRow[], diffs: PlanDiff[]): string[] {
  const sections = [...groupsOf(clusters)].map(([id, rows], index) => {
    const { of, objects, omitted, ...own } = diffs.find((each) => each.id === id) ?? {};
    const { changes = [], pointOfNoReturn } = { ...rows[0], ...own };
    const names = [...new Set(rows.map(({ cluster }) => cluster))];
    const subject = names.length > 1 ? `${names.length} clusters, as on ${of ?? names[0]}` : names[0];
    const missing = !objects ? 'its objects' : omitted && `${omitted} more objects`;
    return [
      `Change ${index + 1}, for ${subject}:`,
      ...indented([
        ...changes,
        ...(objects ?? []).flatMap(objectLines),
        ...(missing ? [`There is no room here for ${missing}. The cluster's own command shows them with --diff.`] : []),
        ...(pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : []),
        ...(names.length > 1 ? ['Clusters:', ...indented(wrapped(names))] : []),
      ]),
    ];
  });
  return paragraphs(...sections);
}

function groupsOf(clusters: ClusterRow[]): Map<string | undefined, ClusterRow[]> {
  return grouped(
    clusters.filter(({ diff }) => diff),
    ({ diff }) => diff,
  );
}

function objectLines({ object, action = '', within, fields = [] }: ObjectDiff): string[] {
  return [`${SIGNS[action] ?? '~'} ${within ? `${within}: ` : ''}${object}`, ...indented(indented(fields))];
}

function wrapped(words: string[]): string[] {
  const lines: string[] = [];
  for (const word of words) {
    const last = lines.at(-1);
    if (last && last.length + word.length < WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}
