import { expect, test } from 'vitest';
import { accept } from '../../../src/workflows/run/controls.js';
import { transition } from '../../../src/workflows/run/runner.js';
import { startingState, statusOf } from '../../../src/workflows/run/state.js';
import { roughly, timeLeftMs } from '../../../web/src/runs/estimate.js';

const MINUTE = 60_000;

/** One step that counts ten, with five more in later hops. */
function started() {
  const runbook = { steps: () => [{ id: 'roll', activity: 'roll', title: 'Roll', countAhead: 5, undo: () => ({}) }] };
  const view = { run: 'run-1', phase: 'running', mode: 'upgrade', since: new Date(0).toISOString() };
  const settings = { stepMs: 120 * MINUTE };
  let state = { ...startingState(view), input: {}, plan: { changes: true }, settings, lockRef: {} };
  let command;
  const on = (minute, event) => {
    ({ state, command } = transition(state, event, { runbook, now: minute * MINUTE, historyIsLong: false }));
    return { ...statusOf(runbook, state), command };
  };
  on(0, { type: 'ready' });
  const answer = (minute, report) => on(minute, { ...command, answer: { triedMs: 0, ...report } });
  return {
    answer,
    counts: (minute, done, more) =>
      answer(minute, { state: 'waiting', on: 'one', progress: { done, total: 10, unit: 'things' }, ...more }),
    resume(minute) {
      state = accept(state, 'resume');
      on(minute, { type: 'ready' });
    },
  };
}

test('an estimate needs two counts, covers later hops, and leaves out the time of a block', () => {
  const run = started();
  expect(run.counts(1, 3).estimate).toBeUndefined();
  expect(run.counts(2, 3).estimate).toBeUndefined();
  expect(run.counts(5, 5).estimate).toMatchObject({ left: 10, measured: 2, eachMs: 2 * MINUTE });
  expect(run.answer(6, { state: 'blocked', cause: 'Stuck.' }).estimate).toBeUndefined();
  run.resume(600);
  run.counts(600, 5);
  const { estimate } = run.counts(602, 6);
  expect(estimate).toMatchObject({ left: 9, measured: 3, eachMs: 2 * MINUTE });

  const at = (minute) => timeLeftMs(estimate, minute * MINUTE);
  expect([602, 603, 607].map((minute) => roughly(at(minute)))).toEqual([18, 17, 16].map((n) => `About ${n} min`));
  expect(at(609)).toBeUndefined();
});

test('Machines outlast a block, and are no part of what a call writes into the lock', () => {
  const run = started();
  const machines = (name) => ({ machines: { counts: { old: 1 }, shown: [{ name, state: 'old' }] } });
  const [before, after] = [run.counts(1, 3, machines('a')), run.counts(2, 3, machines('b'))];
  expect(after.command.call.view).toEqual(before.command.call.view);
  expect(run.answer(3, { state: 'blocked', cause: 'Stuck.' }).machines).toEqual({
    ...machines('b').machines,
    seenAt: new Date(2 * MINUTE).toISOString(),
  });
});
