import { once, setMaxListeners } from 'node:events';

/** Gives `work` a signal that fires after `ms`, and then fails with `late`, even if the work pays no heed. */
export async function withDeadline<Result>(
  { ms, late, signal }: { ms: number; late: string; signal?: AbortSignal },
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const over = new AbortController();
  const limited = AbortSignal.any([over.signal, ...(signal ? [signal] : [])]);
  setMaxListeners(0, limited);
  const ended = once(limited, 'abort').then(() => Promise.reject(limited.reason));
  const timer = setTimeout(() => over.abort(new Error(late)), ms);
  try {
    return await Promise.race([ended, work(limited)]);
  } catch (error) {
    throw limited.aborted ? limited.reason : error;
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}
