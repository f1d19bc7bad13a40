import type { Refused } from '../api/activities.js';
import { Refusal } from '../api/errors.js';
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
import { attempt } from './boundary.js';
import type { Dependencies } from './dependencies.js';

export function reportActivities(dependencies: Dependencies) {
  const { clusters } = dependencies;
  return {
    selectClusters: (written: unknown): Promise<ClusterList | Refused> =>
      refusing(() => selectClusters(clusters, parseInput(listClustersSchema, written, 'the input'))),

    readReport: (written: unknown): Promise<ClusterReport | Refused> =>
      refusing(() => {
        const input = parseInput(reportClusterSchema, written, 'the input');
        return attempt(
          dependencies,
          { cluster: input.cluster },
          ({ signal, beat }) => reportOn(clusters, input, { signal, progress: (doing) => beat({ doing }) }),
          (error) => unreachableCluster(input.cluster, faultText(error)),
        );
      }),
  };
}

async function refusing<Answer>(work: () => Promise<Answer>): Promise<Answer | Refused> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Refusal) return { kind: 'refused', causes: error.causes };
    throw error;
  }
}
