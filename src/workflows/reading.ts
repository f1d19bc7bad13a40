import type { HistoryPage, ReadHistoryInput } from '../api/history.js';
import type { ClusterList, ClusterReport, ListClustersInput, ReportClusterInput } from '../api/report.js';
import type { ClusterRuns } from '../api/run.js';
import { answerOf, slowActivities } from './shell/calls.js';

/** No heartbeat goes out while a list of ten thousand Machines is parsed. */
const REPORT_HEARTBEAT_MS = 60_000;

/** The runs that a cluster itself knows, also those of another Temporal server. Reads only. */
export function listRuns(input: { cluster: string; after?: string }): Promise<ClusterRuns> {
  return answerOf(slowActivities("Read the cluster's runs").readRuns(input));
}

/** Who asked for, approved and controlled the runs of one cluster, from its records. Reads only. */
export function readHistory(input: ReadHistoryInput): Promise<HistoryPage> {
  return answerOf(slowActivities("Read the cluster's history").readRecords(input));
}

/** The clusters that the worker knows. It asks none of them. */
export function listClusters(input: ListClustersInput = {}): Promise<ClusterList> {
  return answerOf(slowActivities("List the worker's clusters", 0).selectClusters(input));
}

/** What is behind in one cluster, and in its workload clusters. Reads only. */
export function reportCluster(input: ReportClusterInput): Promise<ClusterReport> {
  return answerOf(slowActivities("Read the cluster's report", REPORT_HEARTBEAT_MS).readReport(input));
}
