import { expect, test } from 'vitest';
import { explore } from './model/explore.js';
import { TRIPLES } from './model/scenarios.js';

test.each(Object.entries(TRIPLES))('the lock keeps every promise among three: %s', async (_, triple) => {
  const { states, violations } = await explore(triple);
  expect(violations).toEqual({});
  expect(states).toBeGreaterThan(500);
});
