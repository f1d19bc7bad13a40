/** The calls to Temporal that runs, fleets and schedules share. */
import { randomUUID } from 'node:crypto';
import { type Cause, messageOf, refusalsOf } from '../../api/errors.js';
import type { ControlAnswer } from '../../api/run.js';
import { describeRunWorkflow, isNamed, type WorkflowRef } from '../../service/temporal/runs.js';
import type { Backend } from './backend.js';

const TASK_QUEUE_TYPES = { workflow: 1, activity: 2 };

export const runRefusal = refusalsOf('run');

export interface Started extends WorkflowRef {
  /** The workflow was open already. */
  attached: boolean;
}

export async function startOrAttach(
  backend: Backend,
  type: string,
  options: { workflowId: string; args: [object]; staticSummary?: string },
): Promise<Started> {
  const { taskQueue } = backend;
  const { workflowId } = options;
  for (;;) {
    try {
      const handle = await backend.call((client) => client.workflow.start(type, { ...options, taskQueue }));
      return { workflowId, runId: handle.firstExecutionRunId, attached: false };
    } catch (error) {
      if (!isNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
      const open = await backend.call((client) => describeRunWorkflow(client, workflowId));
      if (open) return { workflowId, runId: open.runId, attached: true };
    }
  }
}

/** Undefined where no worker answers in time. */
export async function query<Answer>(
  backend: Backend,
  workflowId: string,
  withinMs: number,
  name: string,
  ...args: unknown[]
): Promise<Answer | undefined> {
  try {
    return await backend.call((client) =>
      client.withDeadline(Date.now() + withinMs, () =>
        client.workflow.getHandle(workflowId).query<Answer, unknown[]>(name, ...args),
      ),
    );
  } catch (error) {
    if (isTransient(error) || isNamed(error, 'QueryNotRegisteredError')) return undefined;
    throw error;
  }
}

/** `rejected` is the workflow's reason, or says that it has ended. */
export async function update(
  backend: Backend,
  workflowId: string,
  name: string,
  request: object,
): Promise<ControlAnswer | { rejected: string }> {
  // A call that is repeated must not be a second update.
  const options = { args: [request] as [object], updateId: randomUUID() };
  try {
    return await backend.call((client) =>
      client.workflow.getHandle(workflowId).executeUpdate<ControlAnswer, [object]>(name, options),
    );
  } catch (error) {
    if (isNamed(error, 'WorkflowUpdateFailedError')) return { rejected: messageOf(error.cause) };
    if (isNamed(error, 'WorkflowNotFoundError')) return { rejected: 'The run has ended.' };
    throw error;
  }
}

export async function terminate(backend: Backend, { workflowId, runId }: WorkflowRef, reason: string): Promise<void> {
  await backend.call((client) => client.workflow.getHandle(workflowId, runId).terminate(reason));
}

export async function hasPollers(backend: Backend, type: keyof typeof TASK_QUEUE_TYPES): Promise<boolean> {
  const queue = { taskQueue: { name: backend.taskQueue }, taskQueueType: TASK_QUEUE_TYPES[type] };
  const { pollers } = await backend.call(({ workflowService, options: { namespace } }) =>
    workflowService.describeTaskQueue({ ...queue, namespace }),
  );
  return pollers.length > 0;
}

/** gRPC's CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, FAILED_PRECONDITION, INTERNAL and UNAVAILABLE. */
export function isTransient(error: unknown): boolean {
  const code = error instanceof Error && (error.cause as { code?: unknown } | undefined)?.code;
  return [1, 4, 8, 9, 13, 14].includes(Number(code));
}

export function noWorker({ taskQueue }: Backend): Cause {
  return {
    check: 'no-worker',
    message: `No worker is taking tasks from the task queue "${taskQueue}".`,
    remedy: 'Start `pawl worker` against this Temporal server, or check --task-queue and the namespace.',
  };
}
