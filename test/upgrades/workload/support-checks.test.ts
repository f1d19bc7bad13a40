import { expect, it } from 'vitest';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { apisRemovedBy, minorsRemovingApis } from '../../../src/releases/support.js';
import { supportChecks } from '../../../src/upgrades/workload/checks/support.js';

function notable(from, target, clusterApi, known = {}) {
  const checks = supportChecks(
    { from, target },
    { tables: SHIPPED, clusterApi, now: new Date('2025-10-01'), ...known },
  );
  return checks.filter(({ level }) => level !== 'pass').map(({ level, name }) => `${level} ${name}`);
}

it.each([
  ['v1.31.4', 'v1.33.4', 'v1.10.10', []],
  ['v1.31.4', 'v1.31.9', 'v1.14.0', []],
  ['v1.33.4', 'v1.34.1', 'v1.10.10', ['fail cluster-api-support']],
  ['v1.34.0', 'v1.34.1', 'v1.10.10', ['warn cluster-api-support']],
  ['v1.29.0', 'v1.30.4', 'v1.14.0', ['warn cluster-api-support', 'warn end-of-life']],
  ['v1.31.0', 'v1.40.0', 'v1.14.0', ['fail cluster-api-support', 'unknown released', 'unknown removed-apis']],
  ['v1.37.0', 'v1.37.6', 'v1.14.1', ['warn released']],
  ['v1.37.0', 'v1.37.60', 'v1.14.1', ['unknown released']],
  ['v1.37.0', 'v1.38.0', 'v1.99.0', ['unknown cluster-api-support', 'warn released', 'unknown removed-apis']],
  ['v1.31.0', 'v1.31.9', undefined, ['unchecked cluster-api-support']],
  ['v1.36.0', 'v1.37.0', 'v1.99.0', ['warn cluster-api-support']],
  ['v1.31.0', 'v1.32.0', undefined, ['unknown cluster-api-support']],
  ['v1.31.0', 'v1.32.88', 'v1.14.0', ['fail released']],
  ['v1.31.0+vmware.1', 'v1.32.88+vmware.1', 'v1.14.0', ['warn released']],
])('from %s to %s under Cluster API %s: %j', (from, target, clusterApi, expected) => {
  expect(notable(from, target, clusterApi)).toEqual(expected);
});

it('believes the version list, and says when its own tables are old', () => {
  expect(notable('v1.31.0', 'v1.32.88', 'v1.14.0', { versions: [{ version: 'v1.32.88' }] })).toEqual([]);
  expect(notable('v1.36.0', 'v1.37.0', 'v1.14.1', { now: new Date('2027-06-01') })).toEqual(['warn support-tables']);
});

it('needs no exact release of Cluster API for a target that every possible one supports', () => {
  const levels = ['v1.33.0', 'v1.34.0'].flatMap((target) =>
    notable('v1.32.0', target, undefined, { atLeast: 'v1.11' }),
  );
  expect(levels).toEqual(['unchecked cluster-api-support', 'unknown cluster-api-support']);
});

it('knows which minors on the way remove an API', () => {
  const ways = [
    ['v1.31.0', 'v1.33.0'],
    ['v1.32.0', 'v1.33.0'],
    ['v1.38.0', 'v1.39.0'],
    ['v1.39.0', 'v1.39.1'],
  ];
  expect(ways.map(([from, to]) => minorsRemovingApis(SHIPPED, from, to))).toEqual([['v1.32'], [], ['v1.39'], []]);
});

it('counts an API as removed from its minor on', () => {
  const removesCronJobs = (version) => apisRemovedBy(SHIPPED, version).some(({ kind }) => kind === 'CronJob');
  expect(['v1.24.17', 'v1.25.0', 'v1.33.4+k3s1'].map(removesCronJobs)).toEqual([false, true, true]);
});
