import { expect, test } from 'vitest';
import { SETTINGS } from './model/cluster.js';
import { explore } from './model/explore.js';

test.each(SETTINGS)('the runner keeps every promise through any two disturbances: %j', (setting) => {
  const { states, violations } = explore(setting, 2);
  expect(violations).toEqual([]);
  expect(states).toBeGreaterThan(5000);
});

test('the exploration finds the faults of a runner that takes an outage for a denial, as that of 0.1.0 did', () => {
  const misread = (event) =>
    event.type === 'judgeUndo' && event.answer.state === 'failed'
      ? { ...event, answer: { state: 'denied', reason: event.answer.reason } }
      : event;
  const { violations } = explore({ reversible: true, onFailure: 'rollback', misread }, 2);
  const found = violations.map(({ promise, disturbances }) => `${disturbances.join(', ')}: ${promise}`);
  expect(found).toEqual(
    expect.arrayContaining([
      'abort, outage: No forward write follows an accepted abort.',
      'cancel, outage: No forward write follows an accepted abort.',
      'block, outage: A run with onFailure: rollback does not stay blocked where it can go back.',
    ]),
  );
});
