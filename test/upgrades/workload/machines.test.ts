import { expect, test } from 'vitest';
import { machinesOf } from '../../../src/upgrades/workload/steps/machines.js';

test('of a thousand Machines all are counted, and the awaited one and those in motion are the first of a few', () => {
  const machines = Array.from({ length: 1000 }, (_, index) => ({
    object: {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Machine',
      metadata: { namespace: 'a', name: `m${index}` },
    },
    joined: index !== 700,
    deleting: index === 800,
  }));
  const group = { id: 'machinedeployment/workers', role: 'deployment', machines };
  const { counts, shown } = machinesOf([{ group, old: machines.slice(800) }], 'Machine a/m999');
  expect(counts).toEqual({ replaced: 799, joining: 1, leaving: 1, old: 199 });
  expect(shown).toHaveLength(24);
  expect(shown.slice(0, 4).map(({ name, state, awaited }) => [name, state, awaited])).toEqual([
    ['m999', 'old', true],
    ['m800', 'leaving', undefined],
    ['m700', 'joining', undefined],
    ['m801', 'old', undefined],
  ]);
  expect(machinesOf([{ group: { ...group, role: 'pool' } }])).toBeUndefined();
});
