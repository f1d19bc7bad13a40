/** Tags what a workflow sends, if its own input was tagged: that is, only on the embedded server. */
import type { Payload } from '@temporalio/common';
import {
  type ActivateInput,
  type ConcludeActivationInput,
  type WorkflowInterceptors,
  workflowInfo,
} from '@temporalio/workflow';
import { isListFor, Origin, sealedFailure, taggedList, tagOf } from './origin-tags.js';

export function interceptors(): WorkflowInterceptors {
  let sealed = false;
  return {
    internals: [
      {
        activate(input, next) {
          for (const job of input.activation.jobs ?? []) {
            sealed ||= tagOf(job.initializeWorkflow?.arguments?.[0]) !== undefined;
            if (sealed && job.doUpdate) turnAwayIfForeign(job.doUpdate);
          }
          next(input);
        },
        concludeActivation(input, next) {
          if (sealed) input.commands.forEach(tag);
          return next(input);
        },
      },
    ],
  };
}

/** The SDK rejects an update that has no handler, which leaves nothing in the history. A replay validates nothing. */
function turnAwayIfForeign(update: NonNullable<NonNullable<ActivateInput['activation']['jobs']>[0]['doUpdate']>): void {
  const place = Origin.update(workflowInfo().firstExecutionRunId, update.name ?? '', update.id ?? '');
  if (update.runValidator && !isListFor(place, update.input ?? [])) update.name = 'an update without the key';
}

function tag(command: ConcludeActivationInput['commands'][0]): void {
  const { runId } = workflowInfo();
  const one = (payload: Payload | null | undefined, place: string) =>
    taggedList(payload && [payload], { place })[0] as Payload;
  const { scheduleActivity: call, continueAsNewWorkflowExecution: sequel, updateResponse, respondToQuery } = command;
  const { completeWorkflowExecution: completion, failWorkflowExecution: ending } = command;
  const memo = command.modifyWorkflowProperties?.upsertedMemo?.fields ?? {};

  if (call) {
    const place = Origin.activity(runId, call.activityId ?? '', call.activityType ?? '');
    call.arguments = taggedList(call.arguments, { place });
  }
  for (const name of Object.keys(memo)) memo[name] = one(memo[name], Origin.memo(runId));
  if (sequel) sequel.arguments = taggedList(sequel.arguments, { place: Origin.end(runId, 'continued') });
  if (completion) completion.result = one(completion.result, Origin.end(runId, 'completed'));
  if (ending?.failure) ending.failure = sealedFailure(ending.failure, Origin.end(runId, 'failed'));
  if (updateResponse?.rejected) updateResponse.rejected = sealedFailure(updateResponse.rejected, 'rejection');
  if (respondToQuery?.failed) respondToQuery.failed = sealedFailure(respondToQuery.failed, 'rejection');
}
