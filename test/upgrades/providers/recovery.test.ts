import { expect, test } from 'vitest';
import { deployment } from '../../../lab/samples/parts.js';
import { KubeError } from '../../../src/kube/errors.js';
import { StepMemory } from '../../../src/run/memory.js';
import { waiting } from '../../../src/run/step-result.js';
import { withRecovery } from '../../../src/upgrades/providers/steps/recovery.js';

const controller = {
  ...deployment({ name: 'c', namespace: 'n' }, { app: 'c' }, { containers: [] }),
  status: { conditions: [{ type: 'ReplicaFailure', status: 'True' }] },
};

/** Runs a step that reports this wait, in a cluster whose admission refuses every pod. */
function runStep(wait) {
  const context = {
    run: 'r-1',
    memory: new StepMemory(),
    session: { redactor: { text: (text) => text } },
    pinned: { strategy: 'recreate', snapshot: [], hops: [[{ objects: [controller], changed: [], dropped: [] }]] },
    writer: { upsert: async () => {} },
    kube: {
      get: async () => undefined,
      list: async () => [controller],
      create: () => Promise.reject(new KubeError('No pods here.', 403, 'Pod n/c')),
    },
  };
  return withRecovery({ step: async () => wait }).step(context, { hop: 0 });
}

test('the code of a wait, and not its text, decides whether the old providers are started again', async () => {
  expect(await runStep(waiting('rollout/cannot-create-pods', 'any words'))).toMatchObject({
    state: 'blocked',
    cause: expect.stringContaining('No pods here.'),
    controllersUp: true,
  });
  const other = waiting('pod/crashing', 'a pod whose log says that it cannot create pods');
  expect(await runStep(other)).toEqual(other);
});
