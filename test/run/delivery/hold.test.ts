import { expect, it } from 'vitest';
import { holdAt, nextTurnOf } from '../../../src/run/delivery/hold.js';
import { WINDOW } from './window-clock.js';

it.each([
  ['05:00:00', 60, false, 60],
  ['05:00:00', 86_400, false, 3600],
  ['09:40:10', 3600, false, 1160],
  ['09:59:29', 60, false, 1],
  ['09:59:30', 60, true, 60],
  ['12:00:00', 60, true, 60],
  ['01:59:50', 60, true, 10],
  ['02:00:00', 60, false, 60],
])('at %s, with a look every %i s, a pull request is held: %s, for %i s', (time, pollSeconds, held, seconds) => {
  const { shut, askAgainInMs } = holdAt(WINDOW, Date.parse(`2030-01-01T${time}Z`), pollSeconds * 1000);
  expect([Boolean(shut), askAgainInMs / 1000]).toEqual([held, seconds]);
});

it("the next turn is also that of the owner's window or freeze", () => {
  const at = (time) => Date.parse(`2030-01-01T${time}Z`);
  const freeze = { from: '2030-01-01T09:55:00Z', until: '2030-01-02T00:00:00Z' };
  expect(nextTurnOf(undefined, at('09:50:00'))).toBeUndefined();
  expect(nextTurnOf(undefined, at('09:50:00'), { window: WINDOW })).toBe(at('09:59:30'));
  expect(nextTurnOf(WINDOW, at('09:50:00'), { freeze })).toBe(at('09:54:30'));
});
