/** An embedded worker resumes every open run in its database, also those that other commands left. */
import { stateText } from '../../terminal/output.js';
import { openRunWorkflows, type RunWorkflow } from '../temporal/runs.js';
import type { Backend } from './backend.js';
import { follow } from './follow.js';

export const isUnbegun = ({ memo }: RunWorkflow) => !memo || memo.phase === 'planning';
const isMoving = ({ memo }: RunWorkflow) => memo?.phase === 'running' || memo?.phase === 'claiming';

/**
 * Before this command's worker begins, drops what would only start now, and the run that is being replaced.
 * Returns the other runs that the worker will resume.
 */
export async function dropUnwanted(
  backend: Backend,
  isOwn: (workflow: RunWorkflow) => boolean,
  supersede?: string,
): Promise<RunWorkflow[]> {
  if (backend.role !== 'owner' || backend.working) return [];
  const { note } = backend.observer;
  const moving: RunWorkflow[] = [];
  for (const each of (await backend.call(openRunWorkflows)).filter((workflow) => !isOwn(workflow))) {
    const { memo, type } = each;
    if (isUnbegun(each) || (memo?.run === supersede && isMoving(each)))
      await backend.terminate(each, 'Its command was interrupted.');
    else if (isMoving(each)) moving.push(each);
    if (isUnbegun(each))
      note(`Dropped an earlier request (${type}), which was interrupted before it changed anything.`);
    if (memo?.phase === 'waitingForWindow')
      note(`Run ${memo.run} (${type}) is open too, and goes on if its window opens.`);
  }
  return moving;
}

/**
 * For a process that stays, such as the console. The worker begins once `listen` has succeeded, and without the
 * requests whose commands were interrupted while they planned.
 */
export async function serve<Server>(backend: Backend, listen: () => Promise<Server>): Promise<Server> {
  await backend.embed();
  // A server that cannot be reached is told of now, and not with the first request.
  await backend.call(async () => {});
  await dropUnwanted(backend, () => false);
  const server = await listen();
  backend.work();
  return server;
}

/** An owner does not leave a run in mid-step, unless another command is there to take over. */
export async function finishOthers(backend: Backend, ownId?: string): Promise<void> {
  if (!backend.isAlone) return;
  for (const other of await backend.call(openRunWorkflows)) {
    if (other.workflowId === ownId || !isMoving(other)) continue;
    backend.observer.note(
      `Run ${other.memo?.run} (${other.type}) is running on this command's worker, so the command stays until it stops.`,
    );
    await finish(backend, other);
  }
}

export async function finish(backend: Backend, other: RunWorkflow): Promise<void> {
  const stop = await follow(backend, other);
  const [run, state] = 'result' in stop ? [stop.result.run, stop.result.outcome] : [stop.status.run, stop.status.phase];
  backend.observer.note(`Run ${run}: ${stateText(state)}.`);
}
