import type { Refused } from '../api/activities.js';
import { parseInput } from '../api/parse.js';
import {
  type ClusterList,
  type ClusterReport,
  listClustersSchema,
  reportClusterSchema,
  unreachableCluster,
} from '../api/report.js';
import { reportOn, selectClusters } from '../fleet/report/read.js';
import { faultText } from '../run/reporting.js';
import { onCluster } from './boundary.js';
import type { Dependencies } from './dependencies.js';
import { orRefused } from './failures.js';

export function reportActivities(dependencies: Dependencies) {
  const { clusters } = dependencies;
  return {
    selectClusters: (written: unknown): Promise<ClusterList | Refused> =>
      orRefused(() => selectClusters(clusters, parseInput(listClustersSchema, written, 'the input'))),

    readReport: (written: unknown): Promise<ClusterReport | Refused> =>
      orRefused(() => {
        const input = parseInput(reportClusterSchema, written, 'the input');
        return onCluster(
          dependencies,
          { cluster: input.cluster },
          ({ signal, beat }) => reportOn(clusters, input, { signal, progress: (doing) => beat({ doing }) }),
          (error) => unreachableCluster(input.cluster, faultText(error)),
        );
      }),
  };
}
