import { expect, test } from 'vitest';
import { Look } from '../../../src/kube/watch/look.js';
import { waitsUntil } from '../../../src/kube/watch/until.js';

const NEVER_MS = 3_600_000;
const pod = (uid, resourceVersion, namespace = 'a') => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: uid, namespace, uid, resourceVersion },
});
const SEEN = [pod('one', '1'), pod('two', '2', 'b')];

/** Takes a look that waits for any change of both pods, and then the pause. */
async function pauseOn(watch, usualMs, longestMs, cancelled = new AbortController().signal) {
  const look = new Look();
  const signals = [];
  const kube = { withSignal: (signal) => signals.push(signal) && { watch } };
  await look.take(async () => waitsUntil(kube, SEEN, 'probe', () => true));
  await look.pause(usualMs, longestMs, cancelled);
  return signals;
}

test('a pause ends when the last object has changed or gone, and closes its watch', async () => {
  const events = [
    ...SEEN.map((object) => ({ type: 'ADDED', object })),
    { type: 'MODIFIED', object: pod('other', '3') },
    { type: 'MODIFIED', object: pod('one', '4') },
    { type: 'DELETED', object: SEEN[1] },
    { type: 'ADDED', object: pod('later', '5') },
  ];
  const scopes = [];
  const watch = async (_type, scope) => {
    scopes.push(scope);
    return (function* () {
      while (events.length > 0) yield events.shift();
    })();
  };
  const signals = await pauseOn(watch, NEVER_MS, NEVER_MS);
  expect([events.length, scopes, signals.map(({ aborted }) => aborted)]).toEqual([
    1,
    [{ labels: 'probe', namespace: undefined }],
    [true],
  ]);
});

test.each([
  ['is forbidden', () => Promise.reject(new Error('Forbidden'))],
  ['ends', async () => []],
  ['is told 410', async () => [{ type: 'ERROR', object: { code: 410 } }]],
])('a watch that %s leaves the usual pause', async (_, watch) => {
  await pauseOn(watch, 1, NEVER_MS);
  await expect(pauseOn(watch, NEVER_MS, NEVER_MS, AbortSignal.timeout(20))).rejects.toThrow(/aborted/);
});

test('a silent watch delays the next look only for the longest pause', async () => {
  expect(await pauseOn(() => new Promise(() => {}), 1, 5)).toHaveLength(1);
});
