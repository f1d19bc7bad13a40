import { afterAll, beforeAll, expect, test } from 'vitest';
import { describeCase, WRITE_FAULTS } from './faults.js';
import { Lane } from './lane.js';
import { loadScenarios } from './scenario.js';
import { casesOf, sampleOf, spread } from './schedule.js';

const SEED = 1;
const lane = new Lane();
const scenario = (await loadScenarios()).find(({ name }) => name === 'rolling-minor');
let baseline;
beforeAll(async () => {
  baseline = await lane.baseline(scenario);
}, 200_000);
afterAll(() => lane.stop());

test('a seeded sample of write faults does not disturb a minor that rolls', { timeout: 400_000 }, async () => {
  const { problems, hit } = await lane.disturb(scenario, baseline, sampleOf(baseline.writes, SEED));
  expect(problems, hit.map(describeCase).join('; ')).toEqual([]);
  expect(new Set(hit.map(({ fault }) => fault))).toEqual(new Set(WRITE_FAULTS));
});

test("a seeded sample of the matrix's controls takes effect through an outage", { timeout: 600_000 }, async () => {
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
