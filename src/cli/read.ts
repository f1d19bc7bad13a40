import { randomBytes } from 'node:crypto';
import type { Command } from 'commander';
import { type Cause, Refusal } from '../api/errors.js';
import type { ReadCommand } from './actions.js';
import { Backend, closing } from './backend.js';
import { Progress } from './progress.js';
import { checked, clusterOf, directly, noteWhoseSettings, targetOf } from './target.js';
import { type Glance, noWorker, watch } from './watch.js';

/** How long a task may lie in the queue: where no worker has ever polled, and where one has. */
const UNSERVED_MS = { noPoller: 3000, atMost: 30_000 };
const WORKFLOW_QUEUE = 1;

export async function read<Input, Answer>(command: Command, request: ReadCommand<Input, Answer>): Promise<Answer> {
  const target = await targetOf(command, request.local);
  const cluster = clusterOf(target);
  const input = checked(request.schema, { ...request.input, cluster });
  const progress = new Progress();
  if (target.mode === 'client') {
    noteWhoseSettings(command, target);
    return closing(await Backend.remote(target), (backend) =>
      ask(backend, request.type, { ...input, cluster }, progress),
    );
  }
  const about = { progress: progress.doing, superseding: (input as { supersede?: string }).supersede };
  return directly(target, about, (context) => request.direct(context, input)).finally(() => progress.end());
}

/** Runs a read-only workflow. Nobody wants its answer later, so with no worker it is withdrawn. */
export async function ask<Answer>(
  backend: Backend,
  type: string,
  input: { cluster: string },
  progress: Progress,
): Promise<Answer> {
  const { taskQueue } = backend;
  const workflowId = `pawl/${input.cluster}/${type}/${randomBytes(8).toString('hex')}`;
  const handle = await backend.call((client) =>
    client.workflow.start(type, {
      workflowId,
      taskQueue,
      args: [input],
      staticSummary: `${type} on ${input.cluster}`.slice(0, 100),
    }),
  );
  const look = async ({ doing, unservedMs }: Glance) => {
    progress.doing(doing);
    const limit =
      unservedMs > UNSERVED_MS.noPoller && !(await hasPollers(backend)) ? UNSERVED_MS.noPoller : UNSERVED_MS.atMost;
    return unservedMs > limit ? noWorker(backend) : undefined;
  };
  const interrupted = () => ({ message: 'Interrupted.', remedy: 'Nothing was changed.' });
  const ref = { workflowId, runId: handle.firstExecutionRunId };
  const watched = await watch<Answer, Cause>(backend, ref, { look, interrupted, note: progress.note }).finally(() =>
    progress.end(),
  );
  if ('result' in watched) return watched.result;
  if ('failure' in watched) throw new Refusal((watched.failure as { causes: Cause[] }).causes);
  await handle.terminate(watched.early.message).catch(() => {});
  throw new Refusal(watched.early);
}

function hasPollers(backend: Backend): Promise<boolean> {
  return backend.call(async ({ workflowService, options: { namespace } }) => {
    const queue = { namespace, taskQueue: { name: backend.taskQueue }, taskQueueType: WORKFLOW_QUEUE };
    return workflowService.describeTaskQueue(queue).then(
      ({ pollers }) => pollers.length > 0,
      () => true,
    );
  });
}
