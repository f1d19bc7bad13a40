import { expect, it } from 'vitest';
import { deployment as sampleDeployment } from '../../../lab/samples/parts.js';
import { isLeftBy } from '../../../src/upgrades/providers/install/handover.js';
import { holds, leaseNamespaceOf } from '../../../src/upgrades/providers/install/verify/leader.js';
import { awaitRollout, readControllers } from '../../../src/upgrades/providers/install/verify/rollout.js';

it.each([
  [['--leader-elect'], 'own'],
  [['--v=2', '--leader-elect=true'], 'own'],
  [['--enable-leader-election'], 'own'],
  [['--leader-election-namespace=kube-system'], 'kube-system'],
  [['--leader-elect', '--leader-elect-namespace', 'other'], 'other'],
  [['--leader-election-namespace=$(POD_NAMESPACE)'], 'own'],
  [['--leader-elect=false', '--leader-election-namespace=kube-system'], undefined],
  [['--leader-elect-lease-duration=1m'], undefined],
  [['--leader-elect', '--leader-elect=false'], undefined],
  [['--leader-elect=false', '--leader-elect'], 'own'],
  [['--leader-elect=$(ELECT)'], 'own'],
  [[], undefined],
])('a controller with %j keeps its Lease in %s', (args, namespace) => {
  const deployment = { metadata: { namespace: 'own' }, spec: { template: { spec: { containers: [{ args }] } } } };
  expect(leaseNamespaceOf(deployment)).toBe(namespace);
});

const [BEFORE, STARTED, AFTER] = ['11:59:59.900000', '12:00:00', '12:00:00.100000'].map(
  (time) => `2030-01-01T${time}Z`,
);

it.each([
  ['its own name', 'capi-5d-abcde_1f0c', AFTER, {}, true],
  ["cert-manager's form of it", 'capi-5d-abcde-external-cert-manager-controller', AFTER, {}, true],
  ["the old pod's name", 'capi-4c-fghij_1f0c', AFTER, {}, false],
  ['no holder', '', AFTER, {}, false],
  ['its name from before a restart', 'capi-5d-abcde_1f0c', BEFORE, {}, false],
  ["its node's name, on the host's network", 'node-1_1f0c', AFTER, { hostNetwork: true }, true],
  ["the same from the old pod's time", 'node-1_1f0c', BEFORE, { hostNetwork: true }, false],
])('a pod leads or not by a Lease with %s', (_, holderIdentity, renewTime, spec, leads) => {
  const status = { containerStatuses: [{ state: { running: { startedAt: STARTED } } }] };
  expect(holds({ metadata: { name: 'capi-5d-abcde' }, spec, status }, { spec: { holderIdentity, renewTime } })).toBe(
    leads,
  );
});

const ENDED = { terminated: { reason: 'Completed', finishedAt: STARTED } };

it.each([
  ['has ended', {}, true],
  ['has ended within the second of its last renewal', { renewTime: AFTER }, true],
  ['has ended, but something has renewed the Lease since', { renewTime: '2030-01-01T12:00:02.000000Z' }, false],
  ['has ended, but another pod holds it', { holderIdentity: 'capi-5d-abcdef_1f0c' }, false],
  ['has ended, and nobody holds it', { holderIdentity: '' }, false],
  ['is being deleted and still runs', { states: [{ running: {} }] }, false],
  ['has ended but for its sidecar', { states: [ENDED, { running: {} }] }, false],
  ['has no status for its sidecar', { states: [ENDED, undefined] }, false],
  ['has crashed, and will be started again', { deleted: false }, false],
  ['was evicted', { deleted: false, phase: 'Failed' }, true],
  ['was failed along with its lost node', { phase: 'Failed', states: [{ running: {} }] }, false],
  [
    'was lost by its kubelet',
    { states: [{ terminated: { ...ENDED.terminated, reason: 'ContainerStatusUnknown' } }] },
    false,
  ],
  ["has its node's host name", { spec: { hostNetwork: true } }, false],
  ['has a fixed host name', { spec: { hostname: 'capi-5d-abcde' } }, false],
])('the Lease of a pod that %s may be released or not', (_, given, released) => {
  const { holderIdentity = 'capi-5d-abcde_1f0c', renewTime = BEFORE, states = [ENDED], deleted = true, phase } = given;
  const pod = {
    metadata: { name: 'capi-5d-abcde', deletionTimestamp: deleted ? BEFORE : undefined },
    spec: { ...given.spec, containers: states.map((_, index) => ({ name: `c${index}` })) },
    status: { phase, containerStatuses: states.flatMap((state, index) => (state ? { name: `c${index}`, state } : [])) },
  };
  expect(isLeftBy(pod, { spec: { holderIdentity, renewTime } })).toBe(released);
});

it("a poll lists a controller's pods once, for its election and for its restarts", async () => {
  const containers = [{ name: 'manager', args: ['--leader-elect'] }];
  const status = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const live = { ...sampleDeployment({ name: 'c', namespace: 'n' }, { app: 'c' }, { containers }), status };
  const listed = [];
  const list = async ({ kind }) => listed.push(kind) && (kind === 'Deployment' ? [live] : []);
  const controllers = await readControllers({ list }, [{ objects: [live] }]);
  expect(await awaitRollout({ kube: { list }, pinned: {} }, controllers)).toMatchObject({
    code: 'leader-election/no-leader',
  });
  await controllers[0].pods();
  expect(listed.sort()).toEqual(['Deployment', 'Lease', 'Pod']);
});
