import type { History, HistoryEntry, HistoryPage } from '../api/history.js';
import { concurrently } from '../kube/concurrently.js';
import { faultText } from '../run/reporting.js';

const CLUSTERS_AT_ONCE = 8;

/** Asks each cluster for one result after another. An error is noted as that cluster's fault, unless it `endsAll`. */
export async function historyOfAll(
  clusters: string[],
  read: (cluster: string, after?: string) => Promise<HistoryPage>,
  endsAll: (error: unknown) => boolean,
): Promise<History> {
  const runs: HistoryEntry[] = [];
  const faults: string[] = [];
  const readAll = async (cluster: string, after?: string): Promise<void> => {
    const page = await read(cluster, after);
    runs.push(...page.runs);
    if (page.more) await readAll(cluster, page.more);
  };
  const note = (cluster: string, error: unknown) =>
    endsAll(error) ? Promise.reject(error) : faults.push(`${cluster}: ${faultText(error)}`);
  await concurrently(
    clusters,
    (cluster) => readAll(cluster).catch((error: unknown) => note(cluster, error)),
    CLUSTERS_AT_ONCE,
  );
  return { runs: withEachFleetOnce(runs).sort((a, b) => b.requestedAt.localeCompare(a.requestedAt)), faults };
}

/** Several clusters keep a fleet's record, and one may have missed the last write. */
function withEachFleetOnce(entries: HistoryEntry[]): HistoryEntry[] {
  const lengthOf = ({ approvals, controls, gates, outcome }: HistoryEntry) =>
    approvals.length + controls.length + (gates?.length ?? 0) + Number(outcome !== undefined);
  const fleets = entries.filter(({ type }) => type === 'upgradeFleet').sort((a, b) => lengthOf(a) - lengthOf(b));
  const longest = new Map(fleets.map((entry) => [entry.run, entry]));
  return [...entries.filter(({ type }) => type !== 'upgradeFleet'), ...longest.values()];
}
