import { randomBytes } from 'node:crypto';
import { type Cause, Refusal } from '../../api/errors.js';
import { hasPollers, noWorker, startOrAttach, terminate } from '../../service/temporal/calls.js';
import type { Progress } from '../progress.js';
import type { Backend } from './backend.js';
import { type PendingWork, watch } from './watch.js';

/** How long a task may lie in the queue: where no worker has ever polled, and where one has. */
const UNSERVED_MS = { noPoller: 3000, atMost: 30_000 };

/** Runs a read-only workflow. Nobody wants its answer later, so with no worker it is withdrawn. */
export async function execute<Answer>(
  backend: Backend,
  type: string,
  input: { cluster?: string },
  progress: Progress,
): Promise<Answer> {
  const { cluster = 'all' } = input;
  const workflowId = `pawl/${cluster}/${type}/${randomBytes(8).toString('hex')}`;
  const staticSummary = `${type} on ${cluster}`.slice(0, 100);
  const ref = await startOrAttach(backend, type, { workflowId, args: [input], staticSummary });
  const onPoll = async ({ doing, unservedMs }: PendingWork) => {
    progress.doing(doing);
    if (unservedMs <= UNSERVED_MS.noPoller) return undefined;
    const mayCome = unservedMs <= UNSERVED_MS.atMost && (await hasPollers(backend, 'workflow').catch(() => true));
    if (mayCome)
      progress.noteOnce(`No worker has taken the request yet; waiting up to ${UNSERVED_MS.atMost / 1000} s for one.`);
    return mayCome ? undefined : noWorker(backend);
  };
  const interrupted = () => ({ message: 'Interrupted.', remedy: 'Nothing was changed.' });
  const watched = await watch<Answer, Cause>(backend, ref, { onPoll, interrupted, note: progress.note }).finally(() =>
    progress.end(),
  );
  if ('result' in watched) {
    if (watched.failed) throw new Refusal((watched.result as { causes: Cause[] }).causes);
    return watched.result;
  }
  await terminate(backend, ref, watched.early.message).catch(() => {});
  throw new Refusal(watched.early);
}
