import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Runs `refresh` at most once in `freshMs`, and one at a time. A caller waits no longer than `longestWaitMs` for it,
 * and then makes do with what the last one left.
 */
export function throttled(refresh: () => Promise<void>, freshMs: number, longestWaitMs: number): () => Promise<void> {
  let running: Promise<void> | undefined;
  let endedAt = Number.NEGATIVE_INFINITY;
  return async () => {
    if (!running && performance.now() - endedAt < freshMs) return;
    running ??= refresh().finally(() => {
      running = undefined;
      endedAt = performance.now();
    });
    await Promise.race([running, sleep(longestWaitMs, undefined, { ref: false })]);
  };
}
