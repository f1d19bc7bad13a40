import type { ClusterRuns } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import { clusterUid, HOME } from '../home.js';
import { type Sheet, sheetsAmong } from './sheet.js';
import { isUnsplit } from './split.js';
import { type LockTable, readLockTable, tableOf, WHOLE_CLUSTER } from './table.js';

const SHEETS_PER_LIST = 50;
/** Temporal takes no result over 2 MB. */
const LARGE_RESULT_BYTES = 1_000_000;

/** The runs that the cluster itself knows, with no need for Temporal. */
export async function runsOf(kube: KubeClient, cluster: string): Promise<ClusterRuns> {
  const [uid, table] = await Promise.all([clusterUid(kube), readLockTable(kube)]);
  return { cluster, uid, ...runsIn(table) };
}

/** As many of them as a workflow can return. */
export async function pageOfRuns(kube: KubeClient, cluster: string, after?: string): Promise<ClusterRuns> {
  const sheets: Sheet[] = [];
  let [more, bytes] = [after, 0];
  do {
    const page = await kube.page<ConfigMap>(CONFIG_MAP, { namespace: HOME, limit: SHEETS_PER_LIST, continue: more });
    const read = sheetsAmong(page.items);
    // The root comes first. Until it is split, its entries may be in any page, and all of them fit into one.
    if (read.some((sheet) => sheet.scope === WHOLE_CLUSTER && isUnsplit(sheet))) return runsOf(kube, cluster);
    sheets.push(...read);
    bytes += Buffer.byteLength(JSON.stringify(read.map(runsIn)));
    more = page.continue;
  } while (more && bytes < LARGE_RESULT_BYTES);
  return { cluster, uid: await clusterUid(kube), ...runsIn(tableOf(sheets)), more };
}

function runsIn({ locks, finished }: LockTable) {
  return { unfinished: locks.map(({ view, scope, input }) => ({ view, scope, input })), finished };
}
