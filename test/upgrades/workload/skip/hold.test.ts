import { expect, test } from 'vitest';
import { PAUSED, TOPOLOGY_STEP } from '../../../../src/upgrades/workload/cluster/contract.js';
import { keepHeld } from '../../../../src/upgrades/workload/skip/hold.js';

test.each([
  ['between two minors', 'v1.34.0', { [TOPOLOGY_STEP]: 'v1.31.0' }, 'Its workers can neither', ['pawl']],
  ['that has not begun', 'v1.34.0', {}, 'Its control plane and its workers can neither', ['pawl']],
  ['with one minor left, which has all its variables', 'v1.32.0', {}, 'to v1.32.0 by itself', []],
  ['that someone else has paused', 'v1.34.0', { [PAUSED]: '' }, 'to v1.34.0 by itself', []],
])('an abort of a chain %s', async (_, version, annotations, message, holds) => {
  const written = [];
  const writer = { patch: async (_cluster, { metadata }) => written.push(metadata.annotations[PAUSED]) };
  const cluster = { kind: 'Cluster', metadata: { name: 'web', annotations }, spec: { topology: { version } } };
  const left = await keepHeld({ writer }, { cluster, groups: [{ version: 'v1.31.0' }] });
  expect([left.message, written]).toEqual([expect.stringContaining(message), holds]);
});
