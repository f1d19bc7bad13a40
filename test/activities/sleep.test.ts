import { expect, test } from 'vitest';
import { watch } from '../../src/activities/sleep.js';
import { Redactor } from '../../src/api/redactor.js';

const WAIT = { state: 'waiting', on: 'a merge', askAgainInMs: 1 };
const fail = () => Promise.reject(new Error('No answer.'));

/** Each look saves its number as the cursor. */
async function sleepOn(looks, checkLock = async () => {}) {
  const heartbeat = { cursor: '0' };
  const activity = { kube: { access: {} }, heartbeat, redactor: new Redactor(), elapsedMs: () => 0 };
  const step = () => {
    heartbeat.cursor = String(Number(heartbeat.cursor) + 1);
    return looks.shift()();
  };
  const call = { view: { waiting: WAIT }, forMs: 60_000 };
  return { result: await watch(activity, call, step, checkLock, new AbortController().signal), ...heartbeat };
}

test('a fault after the first look ends the sleep, and keeps what the looks before it saved', async () => {
  expect(await sleepOn([async () => WAIT, fail])).toEqual({ result: undefined, cursor: '1' });
  expect(await sleepOn([async () => WAIT, async () => WAIT], fail)).toEqual({ result: undefined, cursor: '1' });
});

test('a fault in the first look fails the call, so that the next one comes after a pause', () =>
  expect(sleepOn([fail])).rejects.toThrow('No answer.'));
