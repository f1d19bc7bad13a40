import { listRunsSchema, readHistorySchema } from '../api/history.js';
import { parseInput } from '../api/parse.js';
import { listClustersSchema, reportClusterSchema, unreachableCluster } from '../api/report.js';
import { reportOn, selectClusters } from '../fleet/report/read.js';
import { pageOfRuns } from '../run/lock/listing.js';
import { readHistory } from '../run/record/history.js';
import { faultText } from '../run/reporting.js';
import { type Dependencies, onCluster } from './boundary.js';
import { orRefused } from './failures.js';
import { beforeSteps } from './opening.js';

/** Each is the whole of a workflow that only reads. */
export function readingActivities(dependencies: Dependencies) {
  const { clusters } = dependencies;
  return {
    readRuns: (input: unknown) =>
      beforeSteps(dependencies, { schema: listRunsSchema, input }, ({ kube }, { cluster, after }) =>
        pageOfRuns(kube, cluster, after),
      ),

    readRecords: (input: unknown) =>
      beforeSteps(dependencies, { schema: readHistorySchema, input }, ({ kube }, asked) =>
        readHistory(kube, asked, clusters.config.console),
      ),

    selectClusters: (written: unknown) =>
      orRefused(() => selectClusters(clusters, parseInput(listClustersSchema, written, 'the input'))),

    readReport: (written: unknown) =>
      orRefused(() => {
        const input = parseInput(reportClusterSchema, written, 'the input');
        return onCluster(
          dependencies,
          { cluster: input.cluster },
          (activity) => reportOn(clusters, input, activity),
          (error) => unreachableCluster(input.cluster, faultText(error)),
        );
      }),
  };
}
