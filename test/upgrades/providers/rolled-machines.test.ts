import { expect, test } from 'vitest';
import { rolledMachines } from '../../../src/upgrades/providers/steps/rolled-machines.js';

const GOING = { deletionTimestamp: '2027-01-01T00:00:00Z' };

function ofWeb(labels, more = {}) {
  const all = Object.entries({ 'cluster-name': 'web', ...labels }).map(([key, value]) => [
    `cluster.x-k8s.io/${key}`,
    value,
  ]);
  return { name: 'any', namespace: 'default', labels: Object.fromEntries(all), ...more };
}

const worker = (deployment, more = {}) => ofWeb({ 'deployment-name': deployment, 'set-name': `${deployment}-x` }, more);
const machineSet = (deployment, revision, more = {}) =>
  worker(deployment, { annotations: { 'machinedeployment.clusters.x-k8s.io/revision': revision }, ...more });
const controlPlane = ofWeb({ 'control-plane': '' });
const pooled = (pool, more = {}) => ofWeb({ 'pool-name': pool }, more);

test.each([
  ['a MachineDeployment scales up', 0, { machines: [worker('a')] }],
  ['a MachineDeployment scales down', 0, { machines: [worker('a', GOING)] }],
  ['a MachineDeployment is added', 0, { machines: [worker('a')], machineSets: [machineSet('a', '1')] }],
  ['a MachineDeployment is deleted', 0, { machines: [worker('a', GOING)], machineSets: [machineSet('a', '3', GOING)] }],
  [
    'a MachineDeployment rolls while another scales',
    2,
    { machines: [worker('a'), worker('a', GOING), worker('b')], machineSets: [machineSet('a', '2')] },
  ],
  [
    'its namesake elsewhere rolls',
    0,
    { machines: [worker('a')], machineSets: [machineSet('a', '2', { namespace: 'other' })] },
  ],
  ['a MachineSet on its own scales', 0, { machines: [ofWeb({ 'set-name': 'a' })] }],
  ['one MachinePool grows and another shrinks', 0, { machines: [pooled('a'), pooled('b', GOING)] }],
  ['a MachinePool replaces a Machine', 2, { machines: [pooled('a'), pooled('a', GOING)] }],
  ['the control plane gets a Machine', 1, { machines: [controlPlane] }],
  ['a Cluster is created', 0, { machines: [controlPlane], clusters: [{ namespace: 'default', name: 'web' }] }],
])('where %s, %i Machines have rolled', (_what, count, changed) => {
  const expected = count > 0 ? [{ cluster: 'default/web', count }] : [];
  expect(rolledMachines({ clusters: [], machineSets: [], ...changed })).toEqual(expected);
});
