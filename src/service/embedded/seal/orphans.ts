import { ApplicationFailure } from '@temporalio/common';
import { unlessNotFound, type WorkflowRef } from '../../temporal/runs.js';
import { sealedError } from './activities.js';
import { attemptFact } from './audit.js';
import type { SealedClient } from './seal.js';

/**
 * For a new owner, before its worker begins. An attempt that an earlier owner began can never answer, since its server has
 * ended, so it is failed now instead of when it times out. The next attempt fences it in the cluster, as after a time-out.
 */
export async function failOrphans({ client, seal }: SealedClient, open: WorkflowRef[]): Promise<void> {
  const { workflowService, options } = client;
  for (const execution of open) {
    const { runId } = execution;
    const described = await workflowService
      .describeWorkflowExecution({ namespace: options.namespace, execution })
      .catch(unlessNotFound);
    for (const pending of described?.pendingActivities ?? []) {
      const [activityId, attempt] = [pending.activityId ?? '', pending.attempt ?? 0];
      // A failure under the seal must not vouch for an attempt that a stranger has taken.
      if (!(await seal.journal.has(runId, attemptFact(activityId, attempt)))) continue;
      const message = 'The command that was working on this has ended.';
      const ended = ApplicationFailure.create({ type: 'Retryable', message, nextRetryDelay: 1 });
      // It may have timed out meanwhile, and it will if this fails.
      await client.activity
        .fail({ ...execution, activityId }, sealedError(ended, runId, activityId, attempt))
        .catch(() => {});
    }
  }
}
