import { expect, test } from 'vitest';
import { onceSettled } from '../../src/fleet/settling.js';

const UNSETTLED = { state: 'refused', code: 'settled/not-yet' };

test.each([
  ['looks again at a cluster that has not settled', UNSETTLED, 1000, 'pending'],
  ['refuses it where no providers were upgraded', UNSETTLED, undefined, 'refused'],
  ['refuses it once the time is up', UNSETTLED, -1, 'refused'],
  ['does not wait for any other fault', { state: 'refused', code: 'pinned-image/kept' }, 1000, 'refused'],
])('a fleet %s', async (_, first, inMs, state) => {
  const answers = [first, { state: 'pending' }];
  const request = { settleBy: inMs && Date.now() + inMs };
  expect(await onceSettled(async () => answers.shift(), request, new AbortController().signal)).toMatchObject({
    state,
  });
});

test("only a cluster's first plan may be made from its round's reads", async () => {
  const firsts = [];
  const survey = async (isFirst) => (firsts.push(isFirst) > 1 ? { state: 'pending' } : UNSETTLED);
  await onceSettled(survey, { settleBy: Date.now() + 100 }, new AbortController().signal);
  expect(firsts).toEqual([true, false]);
});
