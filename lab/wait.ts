import { setTimeout as sleep } from 'node:timers/promises';
import type { TetheredProcess } from '../src/lib/tools/process.js';

/** Polls until `check` gives something truthy, and returns that. An error from `check` ends the wait. */
export async function waitFor<T>(
  what: string | (() => string),
  check: () => T | Promise<T>,
  { timeoutMs = 120_000, intervalMs = 50 } = {},
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await check();
    if (result) return result as NonNullable<Exclude<T, false>>;
    if (Date.now() > deadline) {
      throw new Error(`Waited ${timeoutMs / 1000} s for ${typeof what === 'string' ? what : what()}.`);
    }
    await sleep(intervalMs);
  }
}

/** Waits for a server that was just spawned. If it does not come up, it is killed and its output is the error. */
export async function waitUntilUp(name: string, server: TetheredProcess, isUp: () => boolean | Promise<boolean>) {
  try {
    await waitFor(
      () => `${name} to start:\n${server.output()}`,
      () => {
        if (!server.running()) throw new Error(`${name} ended while starting:\n${server.output()}`);
        return isUp();
      },
      { intervalMs: 100 },
    );
  } catch (error) {
    await server.kill();
    throw error;
  }
}

/** Tries `attempt` until it does not throw. */
export async function waitForSuccess(what: string, attempt: () => Promise<unknown>): Promise<void> {
  let failure: unknown;
  const succeeds = () =>
    attempt().then(
      () => true,
      (error) => {
        failure = error;
        return false;
      },
    );
  await waitFor(() => `${what}: ${failure}`, succeeds);
}
