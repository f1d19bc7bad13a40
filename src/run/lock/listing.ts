import type { ClusterRuns } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { clusterUid } from '../home.js';
import { readLockTable, workloadOfScope } from './table.js';

/** The runs that the cluster itself knows, with no need for Temporal. */
export async function runsOf(kube: KubeClient, cluster: string): Promise<ClusterRuns> {
  const [uid, { claims, finished }] = await Promise.all([clusterUid(kube), readLockTable(kube)]);
  // The view in a claim of an earlier release does not name its workload cluster.
  const unfinished = claims.map(({ view, scope, input }) => ({
    view: { ...view, workload: workloadOfScope(scope) },
    scope,
    input,
  }));
  return { cluster, uid, unfinished, finished };
}
