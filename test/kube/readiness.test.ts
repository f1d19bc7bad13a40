import { expect, test } from 'vitest';
import { rolloutGap, troubleOf } from '../../src/kube/readiness.js';
import { Look } from '../../src/kube/watch/look.js';

const READY = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };

test.each([
  [{}, undefined],
  [{ observedGeneration: 1 }, 'rollout/not-observed'],
  [{ conditions: [{ type: 'ReplicaFailure', status: 'True' }] }, 'rollout/cannot-create-pods'],
  [{ updatedReplicas: 0 }, 'rollout/not-updated'],
  [{ replicas: 2 }, 'rollout/old-pods'],
  [{ availableReplicas: 0 }, 'rollout/not-available'],
])('a Deployment whose status has %j lacks: %s', (status, code) => {
  expect(rolloutGap({ metadata: { generation: 2 }, spec: {}, status: { ...READY, ...status } })?.code).toBe(code);
});

test.each([
  ['ImagePullBackOff', 'ErrImagePull: manifest unknown', 0, true],
  ['InvalidImageName', undefined, 0, true],
  ['ErrImagePull', 'not found', 0, false],
  ['ImagePullBackOff', 'ErrImagePull: 429 Too Many Requests', 20, false],
  ['ImagePullBackOff', 'ErrImagePull: 429 Too Many Requests', 120, true],
])('a pull that fails with %s (%s) after %i s is lasting: %s', (reason, message, ageS, lasting) => {
  const pod = {
    kind: 'Pod',
    metadata: { name: 'p', creationTimestamp: new Date(Date.now() - ageS * 1000).toISOString() },
    status: { containerStatuses: [{ name: 'manager', image: 'i', state: { waiting: { reason, message } } }] },
  };
  expect(troubleOf(pod)).toMatchObject({ lasting, message: expect.stringContaining('cannot pull i') });
  expect(troubleOf(pod)).toMatchObject({ code: 'pod/cannot-pull', facts: { object: 'Pod p', image: 'i' } });
});

test('a run that sleeps on a failing pull wakes when that becomes lasting', async () => {
  const createdAt = Date.now();
  const metadata = { name: 'p', creationTimestamp: new Date(createdAt).toISOString() };
  const status = { containerStatuses: [{ state: { waiting: { reason: 'ImagePullBackOff' } } }] };
  const look = new Look();
  await look.take(async () => troubleOf({ kind: 'Pod', metadata, status }));
  expect(look.dueAt).toBe(createdAt + 90_000);
});
