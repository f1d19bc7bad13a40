import { expect, test } from 'vitest';
import { KINDS } from '../../src/upgrades/index.js';
import { ONE_SHOTS, STEPS } from '../../src/upgrades/loaded.js';

test('every kind implements the run types that it lists', async () => {
  for (const { runTypes, load } of KINDS) expect((await load()).operations.map(({ type }) => type)).toEqual(runTypes);
});

test('no two kinds name an activity alike', () => {
  const names = [...STEPS, ...ONE_SHOTS].map(([name]) => name);
  expect(names).toEqual([...new Set(names)]);
});
