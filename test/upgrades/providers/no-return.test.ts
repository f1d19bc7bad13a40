import { expect, test } from 'vitest';
import { withNoReturnStep } from '../../../src/upgrades/providers/plan/no-return.js';

function core(version, stored, more) {
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'clusters.cluster.x-k8s.io' },
    spec: { versions: [{ name: stored, served: true, storage: true }] },
  };
  return { name: 'cluster-api', version, objects: [crd], previous: [], ...more };
}

test.each([
  ['hop-2/install', [[core('v1.10.0', 'v1beta1')], [core('v1.11.0', 'v1beta2')], [core('v1.12.0', 'v1beta2')]]],
  ['hop-1/operator/cluster-api', [[core('v1.10.0', 'v1beta1', { operator: {} })]]],
  ['cert-manager/install', [[core('v1.9.1', 'v1beta1')]]],
])('the point of no return can be in %s', (step, hops) => {
  const pinned = { snapshot: [core('v1.9.0', 'v1beta1')], hops };
  expect(withNoReturnStep({ pointOfNoReturn: 'there', pinned }).noReturnStep).toBe(step);
  expect(withNoReturnStep({ pinned }).noReturnStep).toBeUndefined();
});
