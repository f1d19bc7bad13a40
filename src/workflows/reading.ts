import type { ClusterRuns } from '../api/run.js';
import type { PlanUpgradeInput, Survey } from '../upgrades/providers/input.js';
import { answerOf, slowActivities } from './frame/calls.js';

const ATTEMPTS = 4;

/** What is installed, what it could be upgraded to, and what that would change. Reads only. */
export function planUpgrade(input: PlanUpgradeInput): Promise<Survey> {
  return answerOf(slowActivities('Plan', ATTEMPTS).surveyProviders(input));
}

/** The runs that a cluster itself knows, also those of another Temporal server. Reads only. */
export function listRuns(input: { cluster: string }): Promise<ClusterRuns> {
  return answerOf(slowActivities("Read the cluster's runs", ATTEMPTS).readRuns(input));
}
