import { expect, test } from 'vitest';
import { KubeError } from '../../../../src/kube/errors.js';
import { addAddons } from '../../../../src/upgrades/workload/addons/report.js';

const proxyOf = (chartName, version) => ({
  metadata: { name: chartName, namespace: 'team', labels: { 'cluster.x-k8s.io/cluster-name': 'web' } },
  spec: { chartName, version, namespace: 'kube-system' },
});

async function rowWith(list) {
  const row = { namespace: 'team', name: 'web', version: 'v1.33.0', details: { pools: [] } };
  await addAddons({ list }, [row], {});
  return row;
}

test('a row has the charts that keep in step with Kubernetes, and its details have all', async () => {
  const { addons, details } = await rowWith(async () => [
    proxyOf('cilium', '1.18.2'),
    proxyOf('vsphere-cpi', '1.31.0'),
  ]);
  const manager = { chart: 'vsphere-cpi', version: '1.31.0', program: 'cloudControllerManager', skew: 2 };
  expect(addons).toEqual([manager]);
  expect(details.charts).toEqual([
    { release: 'kube-system/cilium', chart: 'cilium', version: '1.18.2' },
    { release: 'kube-system/vsphere-cpi', ...manager },
  ]);
});

test('charts that may not be listed are not reported as none', async () => {
  const { details } = await rowWith(() => Promise.reject(new KubeError('forbidden', 403, 'HelmReleaseProxy list')));
  expect(details).toEqual({ pools: [] });
});
