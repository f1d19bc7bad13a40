import { afterAll, expect, test } from 'vitest';
import { describeCase } from './faults.js';
import { Lane } from './lane.js';
import { loadScenarios } from './scenario.js';
import { casesOf, spread } from './schedule.js';

const SEED = 1;
const lane = new Lane();
afterAll(() => lane.stop());

test("a seeded sample of the matrix's controls takes effect through an outage", { timeout: 600_000 }, async () => {
  const scenario = (await loadScenarios()).find(({ name }) => name === 'rolling');
  const baseline = await lane.baseline(scenario);
  const faults = ['pause+outage', 'abort+outage', 'rollback+outage'];
  const sample = spread(casesOf(baseline.writes, { faults, seed: SEED, places: 0 }), faults.length, SEED);
  expect(sample.map(({ fault }) => fault)).toEqual(faults);
  for (const each of sample) {
    expect(await lane.disturb(scenario, baseline, [each]), describeCase(each)).toMatchObject({
      problems: [],
      hit: [each],
    });
  }
});
