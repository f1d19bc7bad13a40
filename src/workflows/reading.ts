import { ApplicationFailure } from '@temporalio/workflow';
import { describeCause, FailureType } from '../api/errors.js';
import type { Refused } from '../api/frame.js';
import type { PlanUpgradeInput, Survey } from '../api/providers.js';
import type { ClusterRuns } from '../api/run.js';
import { refusedBy, slowActivities } from './frame/calls.js';

const ATTEMPTS = 4;

/** What is installed, what it could be upgraded to, and what that would change. Reads only. */
export function planUpgrade(input: PlanUpgradeInput): Promise<Survey> {
  return answerOf(slowActivities('Plan', ATTEMPTS).surveyProviders(input));
}

/** The runs that a cluster itself knows, also those of another Temporal server. Reads only. */
export function listRuns(input: { cluster: string }): Promise<ClusterRuns> {
  return answerOf(slowActivities("Read the cluster's runs", ATTEMPTS).readRuns(input));
}

async function answerOf<Answer extends { uid: string }>(reading: Promise<Answer | Refused>): Promise<Answer> {
  const answer = await reading.catch(refusedBy);
  if ('uid' in answer) return answer;
  const message = answer.causes.map(describeCause).join('\n');
  throw ApplicationFailure.nonRetryable(message, FailureType.refused, {
    outcome: 'refused',
    message,
    causes: answer.causes,
  });
}
