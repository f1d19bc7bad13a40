import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CORES } from './support.js';
import { compare, supportedBy, testEveryRouteFrom } from './witnesses.js';

// The slow tests start from the older ones.
testEveryRouteFrom(CORES.slice(-5));

test('so do clusters of different ages, sizes and kinds together', () => {
  const worlds = fc.constantFrom(...CORES.slice(-7)).chain((core) => {
    const cluster = (role) =>
      fc.record({
        version: fc.constantFrom(...supportedBy(core, role)),
        workers: fc.integer({ min: 0, max: 50 }),
        hasClass: fc.boolean(),
        canSkip: fc.boolean(),
      });
    const kubernetes = fc.constantFrom(...supportedBy(core, 'management'));
    const clusters = fc.tuple(cluster('management'), cluster('workload'));
    return fc.tuple(fc.record({ self: fc.boolean(), kubernetes, clusters }), fc.constant(core), fc.boolean());
  });
  const differences = [];
  const routes = fc.sample(worlds, { seed: 611, numRuns: 40 }).map((each) => compare(...each, differences));
  expect(differences.slice(0, 3)).toEqual([]);
  expect(routes.filter(Boolean).length).toBeGreaterThan(30);
});
