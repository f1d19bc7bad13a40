import { expect, test } from 'vitest';
import { fleetStatus, statusOf } from '../../../src/service/runs/status.js';

const workflow = { workflowId: 'old', runId: '1', taskQueue: 'pawl', open: false };
const silent = (hasPollers) => ({
  role: 'client',
  work() {},
  query: async () => undefined,
  hasPollers: async () => hasPollers,
});

test('a closed workflow that gives no status is blamed on the worker only where there is none', async () => {
  const known = { run: 'run-1', phase: 'finished', workflow };
  expect(await statusOf(silent(true), known)).toEqual({});
  expect(await statusOf(silent(false), known)).toMatchObject({ unserved: { code: 'no-worker/queue-unserved' } });
  await expect(fleetStatus(silent(true), workflow)).rejects.toMatchObject({ causes: [{ code: 'run/ended' }] });
});
