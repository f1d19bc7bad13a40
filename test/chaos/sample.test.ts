import { describe, expect, it } from 'vitest';
import { WRITE_FAULTS } from './faults.js';
import { QUICK_SCENARIOS, sampleTheMatrix } from './sampling.js';
import { casesOf, pack } from './schedule.js';

describe('a sample of the fault matrix', () => sampleTheMatrix((name) => QUICK_SCENARIOS.includes(name)));

describe("the matrix's schedule", () => {
  const writes = Array.from({ length: 23 }, (_, index) => `write ${index}`);
  const cases = casesOf(writes, { faults: [...WRITE_FAULTS, 'freeze'], seed: 1, places: 3 });

  it('tries each fault at each write exactly once, and keeps the faults of a run apart', () => {
    const runs = pack(cases, writes, 5);
    const planned = runs.flat().map(({ fault, write }) => `${fault} ${write}`);
    const wanted = WRITE_FAULTS.flatMap((fault) => writes.map((write) => `${fault} ${write}`));
    expect(planned.filter((each) => !each.startsWith('freeze')).sort()).toEqual(wanted.sort());
    expect(planned).toHaveLength(wanted.length + 3);
    const places = runs.map((run) => run.map(({ write }) => writes.indexOf(write)));
    expect(Math.min(...places.flatMap((run) => run.slice(1).map((place, index) => place - run[index])))).toBe(5);
  });

  it('can give each case a run of its own', () => {
    expect(pack(cases, writes, Number.POSITIVE_INFINITY)).toHaveLength(cases.length);
  });
});
