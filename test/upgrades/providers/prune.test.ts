import { expect, test } from 'vitest';
import { isDisposable } from '../../../src/upgrades/providers/install/prune.js';

const WIDGETS = { spec: { group: 'example.com', names: { kind: 'Widget' } } };

test.each([
  ['v1', 'ConfigMap', true],
  ['v1', 'Namespace', false],
  ['v1', 'PersistentVolumeClaim', false],
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition', false],
  ['clusterctl.cluster.x-k8s.io/v1alpha3', 'Provider', false],
  ['cluster.x-k8s.io/v1beta1', 'Cluster', false],
  ['example.com/v1', 'Widget', false],
])('a %s %s that a release drops may be deleted: %s', (apiVersion, kind, disposable) => {
  expect(isDisposable({ apiVersion, kind }, [WIDGETS])).toBe(disposable);
});
