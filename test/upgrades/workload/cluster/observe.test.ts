import { expect, test } from 'vitest';
import { unsettled } from '../../../../src/upgrades/workload/checks/readiness.js';
import { observeAll } from '../../../../src/upgrades/workload/cluster/observe.js';

const apiVersion = 'cluster.x-k8s.io/v1beta2';
const metadata = { namespace: 'shop', name: 'web' };

/** What a report finds unsettled in a cluster that has only this control plane and these Machines. */
async function waitsInReport(controlPlane, machines = []) {
  const objects = [{ apiVersion, metadata, ...controlPlane }, ...machines];
  const kinds = {
    kube: { list: async ({ kind }) => objects.filter((each) => each.kind === kind), get: async () => objects[0] },
    core: (kind) => ({ apiVersion, kind }),
    resolve: async (reference, namespace) => ({ apiVersion, namespace, ...reference }),
  };
  const cluster = { metadata, spec: { controlPlaneRef: { kind: controlPlane.kind, name: 'web' } } };
  const [{ groups }] = await observeAll(kinds, [cluster]);
  expect(groups).toHaveLength(1);
  return unsettled(cluster, groups, []).map(({ code }) => code);
}

test.each([
  ['AWSManagedControlPlane', []],
  ['AzureManagedControlPlane', []],
  ['OtherControlPlane', ['control-plane/old-version']],
])('a report judges the patch of a %s as a plan does', async (kind, waits) => {
  expect(await waitsInReport({ kind, spec: { version: 'v1.33.1' }, status: { version: 'v1.33.4' } })).toEqual(waits);
});

test.each([
  [true, []],
  [false, ['machine/not-joined']],
])('a report waits for a Node only where Machines get one (nodeless: %s)', async (nodeless, waits) => {
  const labels = { 'cluster.x-k8s.io/cluster-name': 'web', 'cluster.x-k8s.io/control-plane': '' };
  const spec = { version: 'v1.33.1+k0s.0' };
  const machine = { kind: 'Machine', metadata: { ...metadata, labels }, spec: { ...spec, providerID: 'lab://1' } };
  const controlPlane = { kind: 'K0sControlPlane', spec, status: { externalManagedControlPlane: nodeless } };
  expect(await waitsInReport(controlPlane, [machine])).toEqual(waits);
});
