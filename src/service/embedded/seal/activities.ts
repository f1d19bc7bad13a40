import type { Context } from '@temporalio/activity';
import { defaultFailureConverter, defaultPayloadConverter, ensureApplicationFailure } from '@temporalio/common';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { Origin, sealedFailure } from '../../../workflows/origin-tags.js';
import { attemptFact } from './audit.js';
import { type SealedClient, taggedValues } from './seal.js';

/** Only an activity reaches a cluster, so none begins before its workflow's history has been checked. */
export function guardActivities({ guard, seal }: SealedClient): ActivityInterceptorsFactory {
  return (context) => ({
    inbound: {
      async execute(input, next) {
        const { workflowExecution: execution, activityId, attempt } = context.info;
        if (!execution) throw new Error('An activity without a workflow is not from pawl.');
        const { runId } = execution;
        try {
          await seal.journal.note(runId, attemptFact(activityId, attempt));
          await guard.admit(execution);
          keepOwnHeartbeats(context, `${runId} ${activityId}`);
          return taggedValues([await next(input)], { place: Origin.answer(runId, activityId, attempt) })[0];
        } catch (error) {
          throw sealedError(error, runId, activityId, attempt);
        }
      },
    },
  });
}

export function sealedError(error: unknown, runId: string, activityId: string, attempt: number): Error {
  const thrown = ensureApplicationFailure(error);
  const failure = defaultFailureConverter.errorToFailure(thrown, defaultPayloadConverter);
  // The SDK sends this field as it is.
  thrown.failure = sealedFailure(failure, Origin.failure(runId, activityId, attempt));
  return thrown;
}

/** A heartbeat leaves no event, and the next attempt goes on from it. So one that was copied from elsewhere is dropped. */
function keepOwnHeartbeats(context: Context, of: string): void {
  const { info, heartbeat } = context;
  if (info.heartbeatDetails?.of !== of) Object.assign(info, { heartbeatDetails: undefined });
  Object.assign(context, { heartbeat: (details?: object) => heartbeat({ ...details, of }) });
}
