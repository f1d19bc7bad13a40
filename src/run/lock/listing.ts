import type { ClusterRuns } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { unlessRejected } from '../../kube/errors.js';
import { dig } from '../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import { clusterUid, HOME } from '../home.js';
import { UPGRADE } from '../record/crd.js';
import { asManyAsFit } from '../results.js';
import { type Sheet, sheetsAmong } from './sheet.js';
import { isUnsplit } from './split.js';
import { type LockTable, readLockTable, readScope, tableOf, WHOLE_CLUSTER } from './table.js';

/** The runs that the cluster itself knows, with no need for Temporal. Where only `run` is wanted, others may be left out. */
export async function runsOf(kube: KubeClient, cluster: string, run?: string): Promise<ClusterRuns> {
  const [uid, table] = await Promise.all([clusterUid(kube), run ? tableWith(kube, run) : readLockTable(kube)]);
  return { cluster, uid, ...runsIn(table) };
}

/** A run's record says which sheet has it, unless that is missing or edited. */
async function tableWith(kube: KubeClient, run: string): Promise<LockTable> {
  const scope = dig(await unlessRejected(kube.get({ ...UPGRADE, name: run })), 'spec', 'scope');
  const table = typeof scope === 'string' && scope ? await readScope(kube, scope) : undefined;
  const isThere = table && [...table.locks, ...table.finished].some((each) => each.run === run);
  return isThere && !table.locks.some((lock) => lock.unconfirmed) ? table : readLockTable(kube);
}

/** As many of them as a workflow can return. */
export async function pageOfRuns(kube: KubeClient, cluster: string, after?: string): Promise<ClusterRuns> {
  const listing = { type: CONFIG_MAP, lists: [{ namespace: HOME }], entriesOf: sheetsAmong, shown: runsIn };
  const { entries: sheets, more } = await asManyAsFit<ConfigMap, Sheet>(kube, listing, after);
  // The root comes first. Until it is split, its entries may be in any page, and all of them fit into one.
  if (sheets.some((sheet) => sheet.scope === WHOLE_CLUSTER && isUnsplit(sheet))) return runsOf(kube, cluster);
  return { cluster, uid: await clusterUid(kube), ...runsIn(tableOf(sheets)), more };
}

function runsIn({ locks, finished }: LockTable) {
  return { unfinished: locks.map(({ view, scope, input }) => ({ view, scope, input })), finished };
}
