import { expect, test } from 'vitest';
import { requestDigest } from '../../../src/run/plan/planning.js';
import { withGates } from '../../../src/workflows/run/gates.js';
import { transition } from '../../../src/workflows/run/runner.js';
import { startingState } from '../../../src/workflows/run/state.js';

const STEPS = [
  { id: 'first', activity: 'first', title: 'First', reaches: { point: 'afterControlPlane' } },
  { id: 'second', activity: 'second', title: 'Second', stops: 'never' },
];
const gates = { before: ['a', 'b'], afterControlPlane: ['a'], afterHop: ['c'] };
const facts = { runbook: { steps: () => STEPS, undoSteps: () => [] }, now: 0, historyIsLong: false };

function at(step, more = {}) {
  const view = { run: 'run-1', phase: 'running', mode: 'upgrade', since: new Date(0).toISOString(), ...more.view };
  const locked = { input: { gates }, plan: { changes: true }, settings: { stepMs: 60_000 }, lockRef: {} };
  return { ...startingState(view), ...locked, position: { mode: 'upgrade', step }, ...more, view };
}

test('a request that names no gate keeps its very steps', () => expect(withGates(STEPS, {})).toBe(STEPS));

test('gates stand at their points, and make no place safe to stop at that was not', () => {
  expect(withGates(STEPS, { gates }).map(({ id, stops }) => `${id} ${stops ?? ''}`.trim())).toEqual([
    ...['gate/a anywhere', 'gate/b anywhere', 'first', 'first/gate/a never', 'second never', 'second/gate/c anywhere'],
  ]);
});

test('a request with a gate does not pass for one without', () =>
  expect(requestDigest('any', { gates })).not.toBe(requestDigest('any', {})));

test.each([
  ['gate/b', { id: 'first', begun: false }],
  ['first/gate/a', { id: 'second', begun: false }],
  ['second/gate/c', { id: 'second', begun: true }],
])('a rollback at %s is judged as from %j', (step, asked) => {
  const { command } = transition(at(step, { requests: [{ mode: 'rollback' }] }), { type: 'ready' }, facts);
  expect(command).toMatchObject({ type: 'judgeUndo', question: { step: asked } });
});

test('an abort that is on its way to a safe point does not wait for a gate, and says so', () => {
  const { command, state } = transition(at('first/gate/a', { view: { pending: 'abort' } }), { type: 'ready' }, facts);
  expect([command.step.id, state.warningReasons.map(({ message }) => message)]).toEqual([
    'second',
    [expect.stringMatching(/left out: Pass the gate "a"/)],
  ]);
});

test("a gate may wait for longer than a step's deadline, but may not fail for that long", () => {
  const { state, command } = transition(at('gate/a'), { type: 'ready' }, facts);
  const after = (answer) => transition(state, { ...command, answer: { ...answer, triedMs: 61_000 } }, facts).state;
  expect(after({ state: 'waiting', on: 'its Job' }).view.blocked).toBeUndefined();
  expect(after({ state: 'failed', reason: 'no API server' }).view.blocked.cause).toMatch(/still failing/);
});
