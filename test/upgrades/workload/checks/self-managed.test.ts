import { expect, test } from 'vitest';
import { SHIPPED } from '../../../../src/config/shipped-tables.js';
import { checkHosting } from '../../../../src/upgrades/workload/checks/self-managed.js';

const OLD = { version: 'v1.16.3', byClusterctl: true };

test.each([
  ['v1.31.0', 'v1.32.0', OLD, ['pass cert-manager-support/ok']],
  ['v1.32.0', 'v1.33.0', OLD, ['fail cert-manager-support/too-new']],
  ['v1.33.0', 'v1.33.1', OLD, ['warn cert-manager-support/too-new']],
  ['v1.32.0', 'v1.33.0', { ...OLD, byClusterctl: false }, ['warn cert-manager-support/too-new']],
  ['v1.32.0', 'v1.33.0', { ...OLD, version: 'v1.99.0' }, ['warn cert-manager-support/not-in-table']],
  ['v1.32.0', 'v1.33.0', {}, ['unknown cert-manager-support/release-unknown']],
  ['v1.33.0', 'v1.33.1', {}, ['unchecked cert-manager-support/release-unknown']],
  ['v1.32.0', 'v1.33.0', undefined, []],
  ['v1.28.0', 'v1.29.0', undefined, ['warn cluster-api-support/too-old-to-host']],
])('a cluster that manages itself, from %s to %s with the cert-manager %j', (from, target, certManager, expected) => {
  const checks = checkHosting(SHIPPED, { from, target }, { clusterApi: 'v1.11.1', certManager });
  expect(checks.map(({ level, code }) => `${level} ${code}`)).toEqual(expected);
});
