import { expect, test } from 'vitest';
import { accept } from '../../../src/workflows/run/controls.js';
import { transition } from '../../../src/workflows/run/runner.js';
import { isDisturbed } from '../../../src/workflows/run/sleep.js';
import { startingState } from '../../../src/workflows/run/state.js';

const MINUTE = 60_000;
const MACHINE = { state: 'waiting', on: 'a Machine', code: 'machine/not-joined', sleep: {} };
const MERGE = { state: 'waiting', on: 'a merge', askAgainInMs: MINUTE, sleep: {} };

/** A run of one step that always answers the same, and its commands up to a time. */
function wait(answer, untilMs, { step = {}, input = {} } = {}) {
  const runbook = { steps: () => [{ id: 'roll', activity: 'roll', title: 'Roll', ...step }] };
  const view = { run: 'run-1', phase: 'running', mode: 'upgrade', since: new Date(0).toISOString() };
  const settings = { stepMs: 120 * MINUTE, heartbeatMs: 10_000 };
  let state = { ...startingState(view), input, plan: { changes: true }, settings, lockRef: {} };
  const commands = [];
  let now = 0;
  const next = (event) => transition(state, event, { runbook, now, historyIsLong: false });
  for (let event = { type: 'ready' }; now < untilMs && !state.view.blocked; ) {
    const { command, state: after } = next(event);
    state = after;
    commands.push({ ...command, at: now });
    const triedMs = command.watch?.forMs ?? command.ms ?? 3000;
    now += triedMs;
    event = command.type === 'wait' ? { type: 'ready' } : { ...command, answer: { ...answer, triedMs } };
  }
  const after = (changed, event) => transition(changed, event, { runbook, now, historyIsLong: false }).command;
  return { commands, state, after, watches: commands.filter(({ watch }) => watch) };
}

test("a wait on a Machine keeps the run's heartbeat for a minute, and is then one call in five", () => {
  const { commands, watches } = wait(MACHINE, 60 * MINUTE);
  expect(commands.length - watches.length).toBe(1);
  expect(watches.map(({ watch }) => watch)).toEqual([
    { forMs: MINUTE, heartbeatMs: 10_000, keepsLease: true },
    ...Array(12).fill({ forMs: 5 * MINUTE, heartbeatMs: MINUTE, keepsLease: true }),
  ]);
});

test("a day's wait on a merge has no heartbeat and no lease, and fewer than 300 calls and timers", () => {
  const { commands, watches } = wait(MERGE, 24 * 60 * MINUTE);
  expect(commands.length).toBeLessThan(300);
  expect(new Set(watches.map(({ watch }) => `${watch.heartbeatMs} ${watch.keepsLease}`))).toEqual(new Set(['0 false']));
});

test('a wait on a merge is back for the turn of its window, whatever becomes of its worker', () => {
  const dueAt = 8 * MINUTE;
  const { watches, commands } = wait({ ...MERGE, dueAt }, dueAt + 1);
  expect(Math.max(...watches.map(({ at, watch }) => at + watch.forMs))).toBe(dueAt);
  expect(commands.at(-1)).toMatchObject({ type: 'runStep', at: dueAt });
});

test('a deadline ends the sleep, and only the look that follows blocks the run', () => {
  const { commands, state } = wait(MACHINE, 60 * MINUTE, { step: { deadlineMs: 7 * MINUTE } });
  expect(commands.slice(-3)).toMatchObject([{ type: 'watchStep' }, { type: 'runStep', at: 7 * MINUTE }, {}]);
  expect(state.view.blocked.cause).toMatch(/^No progress in 7m/);
});

test.each([
  ['controllers are down', MACHINE, { controllersDown: true }],
  ['it runs Helm', MACHINE, { longestCallMs: MINUTE }],
  ['its worker is of an earlier release', { ...MACHINE, sleep: undefined }, {}],
])('a step does not sleep where %s', (_, answer, step) =>
  expect(wait(answer, 5 * MINUTE, { step }).watches).toEqual([]),
);

test.each([
  ['the request sets one', MACHINE, { timeouts: { heartbeat: '10s' } }],
  ['the server is embedded', { ...MACHINE, sleep: { isFree: true } }, {}],
])("a sleeping step keeps the run's heartbeat timeout where %s", (_, answer, input) =>
  expect(wait(answer, 10 * MINUTE, { input }).watches.at(-1).watch.heartbeatMs).toBe(10_000),
);

test.each(['pause', 'abort', 'rollback', 'cancel'])(
  '%s ends a sleep, and the next call shuts that one out',
  (control) => {
    const { watches, state, after } = wait(MACHINE, 10 * MINUTE);
    const { call } = watches.at(-1);
    const asked = accept(state, control);
    expect([isDisturbed(call, state), isDisturbed(call, asked)]).toEqual([false, true]);
    const type = control === 'pause' ? 'runStep' : 'judgeUndo';
    expect(after(asked, { type: 'dropped' })).toMatchObject({ type, call: { afterFailure: true } });
  },
);

test.each([
  ['a merge', MERGE, {}, { ...MACHINE, on: 'the GitOps tool' }],
  ['a merge', MERGE, {}, { state: 'woken' }],
  ['a gate', MACHINE, { gate: {} }, { state: 'woken' }],
])('the time slept on %s is not taken from the deadline of what follows', (_, answer, step, ending) => {
  const { commands, state } = wait(answer, 10 * MINUTE, { step: { ...step, deadlineMs: 2 * MINUTE } });
  const slept = { ...commands.at(-1), answer: { ...ending, triedMs: 4 * MINUTE } };
  expect(slept.type).toBe('watchStep');
  const runbook = { steps: () => [slept.step] };
  expect(transition(state, slept, { runbook, now: 14 * MINUTE }).state.effort.triedMs).toBe(0);
});
