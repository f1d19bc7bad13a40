import { type Client, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { Message, type RunMemo, type RunResult, type RunStatus } from '../api/run.js';
import { childStatusOf, childStatusOfFailure, childStatusOfOpen, isAnswered } from '../fleet/child-status.js';
import type { ChildStatus, WatchRequest } from '../fleet/state.js';

const QUERY_MS = 10_000;

/** The state of a cluster's run, if that differs from what the fleet knows. It asks a worker only on a change. */
export async function changedStatusOf(client: Client, known: WatchRequest): Promise<ChildStatus | undefined> {
  const handle = client.workflow.getHandle(known.workflowId);
  const description = await handle.describe().catch((error: unknown) => {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  });
  const memo = description?.memo?.pawl as RunMemo | undefined;
  const open = description?.status.name === 'RUNNING';
  const isAbandoned = known.run !== undefined && !open && (memo?.run !== known.run || !memo.outcome);
  if (!description || isAbandoned) {
    const remedy = `Unless another server is running it: pawl resume ${known.run ?? 'RUN'}`;
    return {
      state: 'failed',
      run: known.run,
      code: 'run/no-workflow',
      reason: `Its run has no workflow on this Temporal server. ${remedy}`,
    };
  }
  if (!open) {
    return handle.result().then(
      (result: RunResult) => childStatusOf(result),
      (error: unknown) => {
        if (error instanceof WorkflowFailedError) return { run: memo?.run, ...childStatusOfFailure(error) };
        throw error;
      },
    );
  }
  if (!memo || childStatusOfOpen(memo).state === known.state) return undefined;

  const view = await client
    .withDeadline(Date.now() + QUERY_MS, () => handle.query<RunStatus>(Message.status))
    .catch(() => undefined);
  const status = childStatusOfOpen(view ?? memo);
  return status.state === known.state || isAnswered(status, known.resumedFrom) ? undefined : status;
}
