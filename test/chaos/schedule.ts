import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { type Case, CONTROLS, FAILURES, type FaultKind, WRITE_FAULTS } from './faults.js';

export interface Choice {
  faults: FaultKind[];
  seed: number;
  /** At how many writes each outage is tried. */
  places: number;
}

const STEP_BEGINS = /pawl-claims\S* (?!release )\S+ running #1$/;

/** Each write fault at every write, each control at every step, and each outage at `places` writes that are spread over the run. */
export function casesOf(writes: string[], { faults, seed, places }: Choice): Case[] {
  return faults.flatMap((fault): Case[] => {
    if (CONTROLS.includes(fault))
      return writes.filter((write) => STEP_BEGINS.test(write)).map((write) => ({ write, fault }));
    if (fault === 'fail') {
      return writes.map((write, index) => ({ write, fault, failure: FAILURES[(index + seed) % FAILURES.length] }));
    }
    if (fault === 'fail-reads') {
      // No read follows the last write, and none meets a conflict.
      const failures = FAILURES.filter((failure) => failure !== '409');
      const followed = writes.filter((write) => !write.includes('(no lock)'));
      return followed.map((write, index) => ({ write, fault, failure: failures[(index + seed) % failures.length] }));
    }
    // Once the lock is given up there is no run to take over: the same request would be a new one.
    const possible = fault === 'temporal-lost' ? writes.filter((write) => !write.includes('(no lock)')) : writes;
    const chosen = WRITE_FAULTS.includes(fault) ? possible : spread(possible, places, seed * 100 + fault.length);
    return chosen.map((write) => ({ write, fault }));
  });
}

/** By name, since the order of concurrent writes differs from machine to machine. Shards count from 1. */
export function isInShard({ fault, write }: Case, [shard, shards]: number[]): boolean {
  return createHash('sha256').update(`${fault} ${write}`).digest().readUInt32BE() % shards === shard - 1;
}

/** One item from each of `count` equal stretches. */
export function spread<T>(items: T[], count: number, seed: number): T[] {
  if (count >= items.length) return items;
  const draws = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: count });
  const start = (stretch: number) => Math.floor((stretch * items.length) / count);
  return draws.map((draw, stretch) => items[start(stretch) + (draw % (start(stretch + 1) - start(stretch)))]);
}

/** One run's faults, in order; a kill is the one that takes time. */
const SAMPLE = ['fail', 'lose-reply', 'fail', 'kill', 'lose-reply', 'fail-reads', 'lose-reply'] as const;

/** Every write fault, for one run. */
export function sampleOf(writes: string[], seed: number): Case[] {
  // Whether a step waits long enough to say so, and when the lease is renewed, is up to the machine.
  const certain = writes.filter((write) => !/ waiting |leases|upgrades\/.* #[^1]/.test(write));
  return spread(certain, SAMPLE.length, seed).map((write, index) => {
    const fault = SAMPLE[index];
    const failure = fault.startsWith('fail') ? FAILURES[(index + seed - 1) % FAILURES.length] : undefined;
    return { write, fault, failure };
  });
}

/** Puts every case into exactly one run. A run's cases are of one fault, and at least `spacing` writes apart. A control that ends a run has one to itself. */
export function pack(cases: Case[], writes: string[], spacing: number): Case[][] {
  const place = ({ write }: Case) => writes.indexOf(write);
  const runs: Case[][] = [];
  for (const each of cases.toSorted((a, b) => place(a) - place(b))) {
    const run = runs.find((run) => run[0].fault === each.fault && place(each) - place(run.at(-1)) >= spacing);
    if (run && (!CONTROLS.includes(each.fault) || each.fault.startsWith('pause'))) run.push(each);
    else runs.push([each]);
  }
  return runs;
}
