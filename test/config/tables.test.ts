import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SHIPPED } from '../../src/config/shipped-tables.js';
import { tablesOf } from '../../src/config/tables.js';
import { loadWorkerConfig } from '../../src/config/worker-config.js';
import {
  apisRemovedBy,
  firstClusterApiFor,
  kubeadmsCoreDNS,
  minorsRemovingApis,
  supportOf,
} from '../../src/releases/support.js';
import { checkCertManagerSupport, checkWorkloadSupport } from '../../src/upgrades/providers/checks/support.js';
import { supportChecks } from '../../src/upgrades/workload/checks/support.js';
import { folderWith } from '../lib/text/support.js';

async function tablesIn(section) {
  const dir = await folderWith({ 'pawl.yaml': `version: 1\ntables:\n${section}` });
  return tablesOf((await loadWorkerConfig({ path: join(dir, 'pawl.yaml'), env: {} })).tables);
}

const LATER = `
  date: 2027-05-02
  kubernetes:
    v1.39: { endOfLife: 2028-06-28 }
    v1.38: { endOfLife: 2028-02-28, lastPatch: 3, coreDNS: v1.15.0, removedApis: { example.k8s.io/v1beta1: [Thing] } }
    v1.37: { lastPatch: 1 }
  clusterApi:
    v1.15: { management: v1.34, workload: v1.32, newest: v1.37, added: { v1.39: 4, v1.38: 1 } }
  certManager:
    v1.22: { oldest: v1.34, newest: v1.38 }
`;
const notable = (checks) => checks.filter(({ level }) => level !== 'pass').map(({ level, code }) => `${level} ${code}`);

test('a new minor needs no new pawl, and what the configuration leaves out stays unknown', async () => {
  const tables = await tablesIn(LATER);
  const plan = (known, target) =>
    notable(
      supportChecks({ from: 'v1.37.4', target }, { tables: known, clusterApi: 'v1.15.4', now: new Date('2027-06-01') }),
    );
  expect(plan(SHIPPED, 'v1.38.3')).toEqual([
    'unknown cluster-api-support/not-in-table',
    'warn released/not-in-table',
    'warn support-tables/stale',
    'unknown removed-apis/not-in-table',
  ]);
  expect([plan(tables, 'v1.38.3'), plan(tables, 'v1.39.0')]).toEqual([[], ['unknown removed-apis/not-in-table']]);
  expect(['v1.38', 'v1.39'].map((each) => kubeadmsCoreDNS(tables, each))).toEqual(['v1.15.0', undefined]);
  expect(['v1.38', 'v1.39'].map((each) => firstClusterApiFor(tables, each))).toEqual(['v1.15.1', 'v1.15.4']);
  expect(apisRemovedBy(tables, 'v1.38').map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(['Thing', 'DeviceClass']),
  );
  expect(checkCertManagerSupport(tables, 'v1.38.0', { to: 'v1.22.1' }).level).toBe('pass');
  expect(tables.kubernetes['v1.37']).toEqual(SHIPPED.kubernetes['v1.37']);
  expect(JSON.parse(JSON.stringify(tables))).toEqual(tables);
  expect(tablesOf()).toEqual(SHIPPED);
});

test('a later patch than the configuration knows may have gained a minor, and `{}` says that nothing is removed', async () => {
  const tables = await tablesIn(`
  clusterApi: { v1.15: { management: v1.34, workload: v1.32, newest: v1.37 } }
  kubernetes: { v1.39: { endOfLife: 2028-06-28, removedApis: {} } }`);
  expect(['v1.15.0', 'v1.15.1'].map((each) => supportOf(tables, each, 'v1.38'))).toEqual(['tooNew', 'unknown']);
  expect(minorsRemovingApis(tables, 'v1.38.0', 'v1.39.0')).toEqual([]);
});

test.each([
  ['kubernetes: { v1.38: { lastPatch: 1 } }', /endOfLife.*a minor that pawl does not know needs this/],
  ['kubernetes: { 1.38: { endOfLife: 2028-02-28 } }', /expected a minor such as v1.38/],
  ['kubernetes: { v1.38: { endOfLife: 2028-02-31 } }', /expected a day/],
  ['certManager: { v1.21: { oldest: v1.37 } }', /oldest.*above newest, v1.36/],
  ['clusterApi: { v1.14: { added: { v1.35: 3 } } }', /not above newest/],
  ['clusterApi: { v1.14: { newest: latest } }', /expected a minor/],
])('%s is refused', async (section, fault) => {
  await expect(tablesIn(`  ${section}`)).rejects.toThrow(fault);
});

test.each([
  ['v1.33.4', { to: 'v1.21.1' }, 'pass'],
  ['v1.32.4-eks-1', { from: 'v1.19.1', to: 'v1.21.1', usual: 'v1.20.2' }, 'fail'],
  ['v1.30.3', { from: 'v1.16.3', to: 'v1.19.1', usual: 'v1.20.2' }, 'warn'],
  ['v1.32.4', { from: 'v1.21.0', to: 'v1.21.1' }, 'warn'],
  ['v1.37.0', { to: 'v1.21.1' }, 'warn'],
  ['v1.37.0', { to: 'v1.99.0' }, 'warn'],
])('on Kubernetes %s, cert-manager %j: %s', (kubernetes, move, level) => {
  expect(checkCertManagerSupport(SHIPPED, kubernetes, move).level).toBe(level);
});

test.each([
  ['v1.13.5', 'v1.14.0', 'v1.31.0', []],
  ['v1.13.5', 'v1.14.0', 'v1.30.0', ['fail workload-support/too-old']],
  ['v1.13.5', 'v1.14.0', 'v1.29.0', ['warn workload-support/too-old']],
  ['v1.13.6', 'v1.14.0', 'v1.37.0', ['fail workload-support/too-new']],
  ['v1.14.0', 'v1.15.0', 'v1.31.0', ['unknown workload-support/unlisted']],
  ['v1.15.0', 'v1.15.1', 'v1.31.0', ['unchecked workload-support/unlisted']],
  ['v1.13.5', 'v1.14.0', undefined, ['unknown workload-support/core-down']],
])('Cluster API from %s to %s, with a workload cluster on %s: %j', (from, to, version, expected) => {
  expect(notable(checkWorkloadSupport(SHIPPED, { from, to }, [version && ['team/web', version]]))).toEqual(expected);
});

test('a raised `newest` holds also for the patches that had added a minor', () => {
  const tables = tablesOf({ clusterApi: { 'v1.14': { newest: 'v1.38' } } });
  expect(supportOf(tables, 'v1.14.2', 'v1.38.0')).toBe('supported');
});
