import { type HistoryPage, readHistorySchema } from '../../api/history.js';
import type { ClusterList } from '../../api/report.js';
import { historyOfAll } from '../../fleet/history.js';
import { readHistory } from '../../run/record/history.js';
import { checked } from '../../terminal/checked.js';
import type { ClusterFlags } from '../../terminal/flags.js';
import { Interruption } from '../../terminal/output.js';
import { Progress } from '../progress.js';
import { Backend } from './backend.js';
import { execute } from './read.js';
import { directly, targetOf } from './target.js';

export async function collectHistory(flags: ClusterFlags & { search?: string; since?: string }) {
  const filter = checked(readHistorySchema.omit({ cluster: true }), { search: flags.search, since: flags.since });
  const target = await targetOf(flags);
  const progress = new Progress();
  if (target.mode === 'embedded') {
    return historyOfAll([target.cluster], (cluster, after) =>
      directly(target, { progress: progress.doing }, ({ kube }) =>
        readHistory(kube, { ...filter, cluster, after }, target.clusters.config.console),
      ),
    );
  }
  const backend = await Backend.remote(target);
  const { clusters } = await execute<ClusterList>(backend, 'listClusters', { cluster: target.cluster }, progress);
  const queues = new Map(clusters.map(({ name, taskQueue }) => [name, taskQueue ?? backend.taskQueue]));
  const read = (cluster: string, after?: string) => {
    const input = { ...filter, cluster, after };
    return execute<HistoryPage>(backend.on(queues.get(cluster)), 'readHistory', input, progress);
  };
  return historyOfAll([...queues.keys()], read, (error) => error instanceof Interruption);
}
