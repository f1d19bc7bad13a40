/** What the command line and the console both say of a fleet's plan. Free of Node. */
import { grouped } from '../lib/grouped.js';
import type { ClusterRow, PlanDiff } from './state.js';

function groupsOf(clusters: ClusterRow[]): Map<string | undefined, ClusterRow[]> {
  return grouped(
    clusters.filter(({ diff }) => diff),
    ({ diff }) => diff,
  );
}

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

export function detailsOf({ state, change, changes, pointOfNoReturn, waivers, reason, run }: ClusterRow): string[] {
  return [
    ...(state === 'upToDate' ? [] : (changes ?? (change ? [change] : []))),
    ...(pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : []),
    ...(waivers ? [`Waived: ${waivers.join(', ')}`] : []),
    ...(reason ? [reason] : []),
    ...(run ? [`Run: ${run}`] : []),
  ];
}

/** Each change once, with the clusters that get it. `missing` says what there was no room for. */
export function groupedChanges(clusters: ClusterRow[], diffs: PlanDiff[]) {
  return [...groupsOf(clusters)].map(([id, rows], index) => {
    const { of, objects, omitted, ...own } = diffs.find((each) => each.id === id) ?? {};
    const { changes = [], pointOfNoReturn } = { ...rows[0], ...own };
    const names = [...new Set(rows.map(({ cluster }) => cluster))];
    const subject = names.length > 1 ? `${names.length} clusters, as on ${of ?? names[0]}` : names[0];
    const lacking = !objects ? 'its objects' : omitted && `${omitted} more objects`;
    const missing = lacking ? `There is no room here for ${lacking}.` : undefined;
    const title = `Change ${index + 1}, for ${subject}`;
    return { title, names, changes, objects: objects ?? [], missing, pointOfNoReturn };
  });
}
