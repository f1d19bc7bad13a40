import { expect, test } from 'vitest';
import { troubleOf } from '../../src/kube/readiness.js';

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
});
