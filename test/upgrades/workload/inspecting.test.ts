import { expect, test } from 'vitest';
import { inspectSome } from '../../../src/upgrades/workload/report/inspecting.js';

const ROWS = Array.from({ length: 1000 }, (_, n) => ({ n }));

test.each([
  ['all that answer quickly and briefly', 0, 0, 1000, 1000],
  ['a few, when time has run out', 7 * 60_000, 0, 10, 10],
  ['as many as there is room for', 0, 10_000, 100, 110],
])('one result inspects %s', async (_, spentMs, size, least, most) => {
  const rows = await inspectSome(ROWS, async (row) => ({ ...row, text: 'x'.repeat(size) }), Date.now() - spentMs);
  expect(rows).toMatchObject(ROWS.slice(0, Math.min(Math.max(rows.length, least), most)));
});
