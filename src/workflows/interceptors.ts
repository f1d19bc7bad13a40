/** Stamps what a workflow sends, if its own input was stamped: that is, only on the embedded server. */
import type { Payload } from '@temporalio/common';
import {
  type ActivateInput,
  type ConcludeActivationInput,
  type WorkflowInterceptors,
  workflowInfo,
} from '@temporalio/workflow';
import { isListFor, Place, sealedFailure, stampedList, stampOf } from './stamps.js';

export function interceptors(): WorkflowInterceptors {
  let sealed = false;
  return {
    internals: [
      {
        activate(input, next) {
          for (const job of input.activation.jobs ?? []) {
            sealed ||= stampOf(job.initializeWorkflow?.arguments?.[0]) !== undefined;
            if (sealed && job.doUpdate) turnAwayIfForeign(job.doUpdate);
          }
          next(input);
        },
        concludeActivation(input, next) {
          if (sealed) input.commands.forEach(stamp);
          return next(input);
        },
      },
    ],
  };
}

/** The SDK rejects an update that has no handler, which leaves nothing in the history. A replay validates nothing. */
function turnAwayIfForeign(update: NonNullable<NonNullable<ActivateInput['activation']['jobs']>[0]['doUpdate']>): void {
  const place = Place.update(workflowInfo().firstExecutionRunId, update.name ?? '', update.id ?? '');
  if (update.runValidator && !isListFor(place, update.input ?? [])) update.name = 'an update without the key';
}

function stamp(command: ConcludeActivationInput['commands'][0]): void {
  const { runId } = workflowInfo();
  const one = (payload: Payload | null | undefined, place: string) =>
    stampedList(payload && [payload], { place })[0] as Payload;
  const { scheduleActivity: call, continueAsNewWorkflowExecution: sequel, updateResponse, respondToQuery } = command;
  const { completeWorkflowExecution: completion, failWorkflowExecution: ending } = command;
  const memo = command.modifyWorkflowProperties?.upsertedMemo?.fields ?? {};

  if (call) {
    const place = Place.activity(runId, call.activityId ?? '', call.activityType ?? '');
    call.arguments = stampedList(call.arguments, { place });
  }
  for (const name of Object.keys(memo)) memo[name] = one(memo[name], Place.memo(runId));
  if (sequel) sequel.arguments = stampedList(sequel.arguments, { place: Place.end(runId, 'continued') });
  if (completion) completion.result = one(completion.result, Place.end(runId, 'completed'));
  if (ending?.failure) ending.failure = sealedFailure(ending.failure, Place.end(runId, 'failed'));
  if (updateResponse?.rejected) updateResponse.rejected = sealedFailure(updateResponse.rejected, 'rejection');
  if (respondToQuery?.failed) respondToQuery.failed = sealedFailure(respondToQuery.failed, 'rejection');
}
