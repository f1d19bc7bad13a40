import type { ClusterRuns } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { clusterUid } from '../home.js';
import { readLockTable } from './table.js';

/** The runs that the cluster itself knows, with no need for Temporal. */
export async function runsOf(kube: KubeClient, cluster: string): Promise<ClusterRuns> {
  const [uid, { locks, finished }] = await Promise.all([clusterUid(kube), readLockTable(kube)]);
  const unfinished = locks.map(({ view, scope, input }) => ({ view, scope, input }));
  return { cluster, uid, unfinished, finished };
}
