import type { ClusterRuns } from '../api/run.js';
import { answerOf, slowActivities } from './frame/calls.js';

const ATTEMPTS = 4;

/** The runs that a cluster itself knows, also those of another Temporal server. Reads only. */
export function listRuns(input: { cluster: string }): Promise<ClusterRuns> {
  return answerOf(slowActivities("Read the cluster's runs", ATTEMPTS).readRuns(input));
}
