import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it } from 'vitest';
import { withDeadline, withTimeout } from '../../src/lib/deadline.js';

it('times out although garbage was collected meanwhile', async () => {
  setFlagsFromString('--expose-gc');
  const signal = withTimeout(new AbortController().signal, 300);
  const aborted = once(signal, 'abort');
  await setImmediate();
  runInNewContext('gc')();
  await aborted;
  expect(signal.reason.name).toBe('TimeoutError');
});

it("stops the work, and fails with the caller's reason, when the caller gives up", async () => {
  const caller = new AbortController();
  let inner: AbortSignal;
  const work = withDeadline({ ms: 600_000, late: 'Too late.', signal: caller.signal }, (signal) => {
    inner = signal;
    return new Promise(() => {});
  });
  caller.abort(new Error('Cancelled.'));
  await expect(work).rejects.toThrow('Cancelled.');
  expect(inner.aborted).toBe(true);
});
