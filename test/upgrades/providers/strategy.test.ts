import { expect, test } from 'vitest';
import { sampleRelease } from '../../../lab/samples/releases.js';
import { indexOf, keyOf, refOf } from '../../../src/kube/objects.js';
import { StepMemory } from '../../../src/run/memory.js';
import { highlightsOf } from '../../../src/upgrades/providers/install/plan/describe.js';
import { awaitRollout } from '../../../src/upgrades/providers/install/verify/rollout.js';
import { chooseStrategy } from '../../../src/upgrades/providers/plan/strategy.js';
import { find, managerOf } from '../../support/samples.js';

const release = (version) => sampleRelease('cluster-api', version);
const live = indexOf(release('v1.11.0'));
const hopTo = (objects, version = 'v1.11.1', { from = 'v1.11.0', changed = objects.map(keyOf), dropped = [] } = {}) => [
  { installation: { name: 'cluster-api', version, objects, replaced: [], changed, dropped }, shown: { from } },
];
function edited(edit, version = 'v1.11.1') {
  const objects = release(version);
  edit(objects);
  return objects;
}
const rule = (objects) => find(objects, 'ClusterRole', 'capi-manager-role').rules[0];
const pod = (objects) => find(objects, 'Deployment').spec.template.spec;
const webhook = (objects) => find(objects, 'ValidatingWebhookConfiguration').webhooks[0];
const withFlag = (flag) => (objects) => managerOf(find(objects, 'Deployment')).args.push(flag);
const updatedBy =
  (rollingUpdate, replicas = 1) =>
  (objects) =>
    Object.assign(find(objects, 'Deployment').spec, { replicas, strategy: { rollingUpdate } });

test.each([
  ['changes only its image', () => {}],
  ['stops one of two pods at once', updatedBy({ maxUnavailable: 1 }, 2)],
  ['rounds the pods that it stops at once down to none', updatedBy({ maxUnavailable: '50%' })],
  ['holds its Lease for longer', withFlag('--leader-elect-lease-duration=1m')],
  ['adds a permission', (objects) => rule(objects).verbs.push('delete')],
  ['widens a permission', (objects) => Object.assign(rule(objects), { verbs: ['*'], resources: ['*'] })],
  ['renames a webhook', (objects) => Object.assign(webhook(objects), { name: 'other.example.com' })],
  ['drops a whole role', (objects) => objects.splice(objects.indexOf(find(objects, 'RoleBinding')), 1)],
])('auto rolls a release that %s', (_, edit) => {
  expect(chooseStrategy('auto', [hopTo(edited(edit))], live)).toMatchObject({
    strategy: 'rolling',
    rolling: { qualifies: true },
    checks: [],
  });
});

test.each([
  [
    (objects) => Object.assign(webhook(objects).clientConfig.service, { path: '/new' }),
    'adds the webhook capi-system/capi-webhook-service/new',
  ],
  [
    (objects) => rule(objects).verbs.pop(),
    'takes "patch clusters.cluster.x-k8s.io" from ClusterRole capi-manager-role',
  ],
  [(objects) => Object.assign(rule(objects), { resourceNames: ['web'] }), 'takes "get clusters'],
  [(objects) => Object.assign(find(objects, 'RoleBinding').roleRef, { name: 'view' }), 'takes away the role'],
  [(objects) => Object.assign(find(objects, 'ClusterRoleBinding').subjects[0], { name: 'new' }), 'takes away the role'],
  [(objects) => managerOf(find(objects, 'Deployment')).args.push('--leader-elect=false'), 'elects no leader'],
  [(objects) => Object.assign(pod(objects), { hostNetwork: true }), 'uses ports of its node'],
  [(objects) => pod(objects).volumes.push({ persistentVolumeClaim: {} }), 'has a volume'],
  [(objects) => managerOf(find(objects, 'Deployment')).args.push('--leader-election-namespace=a'), 'how it elects'],
  [withFlag('--leader-election-id=other'), 'how it elects'],
  [withFlag('--leader-elect=$(ELECT)'), 'as a variable says'],
  [updatedBy({ maxUnavailable: 1 }), 'may stop all its old pods'],
  [updatedBy({ maxUnavailable: '100%' }, 3), 'may stop all its old pods'],
  [updatedBy({ maxSurge: 0 }), 'may stop all its old pods'],
  [(objects) => Object.assign(find(objects, 'Deployment').metadata, { name: 'renamed' }), 'adds or drops'],
  [(objects) => delete find(objects, 'ClusterRole', 'capi-manager-role').metadata.labels, 'the aggregation'],
  [(objects) => find(objects, 'ClusterRole').aggregationRule.clusterRoleSelectors.pop(), 'the aggregation'],
  [(objects) => find(objects, 'Certificate').spec.dnsNames.push('other'), 'changes the certificate'],
  [
    (objects) =>
      Object.assign(find(objects, 'CustomResourceDefinition').metadata.annotations, {
        'cert-manager.io/inject-ca-from': 'a/b',
      }),
    'changes the certificate',
  ],
  [(objects) => Object.assign(find(objects, 'Service').spec.selector, { new: 'label' }), 'away from its old pods'],
  [(objects) => Object.assign(find(objects, 'Service').spec.ports[0], { targetPort: 1 }), 'away from its old pods'],
  [
    (objects) =>
      Object.assign(find(objects, 'CustomResourceDefinition').metadata, {
        labels: { 'cluster.x-k8s.io/v1': 'v1beta2' },
      }),
    'a contract that its old pods may not follow',
  ],
])('auto recreates, and rolling warns: %# %s', (edit, reason) => {
  const choose = (requested) => chooseStrategy(requested, [hopTo(edited(edit))], live);
  const rolling = { qualifies: false, reason: expect.stringContaining(reason) };
  expect(choose('auto')).toMatchObject({ strategy: 'recreate', rolling, checks: [] });
  expect(choose('rolling')).toMatchObject({ strategy: 'rolling', rolling, checks: [{ level: 'warn' }] });
});

test('a later hop is compared with the one before', () => {
  const wider = edited((objects) => rule(objects).verbs.push('delete'));
  const { rolling } = chooseStrategy('auto', [hopTo(wider), hopTo(release('v1.11.1'), 'v1.11.2')], live);
  expect(rolling.reason).toMatch(/^cluster-api v1.11.2 takes "delete clusters/);
});

test('where an API version goes, auto recreates and rolling is refused', () => {
  const choose = (requested) => chooseStrategy(requested, [hopTo(release('v1.12.0'), 'v1.12.0')], live);
  expect([choose('auto').strategy, choose('rolling').checks[0].level]).toEqual(['recreate', 'fail']);
});

test.each([
  ['v1.11.0', 'v1.12.3', 'rolling'],
  ['v1.11.4', 'v1.11.1', 'rolling'],
  ['v1.11.0', 'v1.13.0', 'recreate'],
  ['v1.12.0', 'v1.11.1', 'recreate'],
  ['v1.11.0', 'v2.0.0', 'recreate'],
])('from %s to %s, auto takes %s', (from, to, strategy) => {
  expect(chooseStrategy('auto', [hopTo(release('v1.11.1'), to, { from })], live).strategy).toBe(strategy);
});

const asMutating = (objects) =>
  Object.assign(find(objects, 'ValidatingWebhookConfiguration'), { kind: 'MutatingWebhookConfiguration' });
const specOf = (properties) => (objects) => {
  const { schema } = find(objects, 'CustomResourceDefinition').spec.versions.at(-1);
  schema.openAPIV3Schema.properties = { spec: { properties } };
};

test.each([
  [(objects) => managerOf(find(objects, 'Deployment')).args.shift(), () => {}, 'other-election'],
  [(objects) => Object.assign(pod(objects), { hostNetwork: true }), () => {}, 'host-ports'],
  [
    (objects) => Object.assign(find(objects, 'Deployment'), { status: { replicas: 2, updatedReplicas: 1 } }),
    () => {},
    'mid-rollout',
  ],
  [specOf({ format: {} }), specOf({ format: { default: 'a' } }), 'other-defaults'],
  [specOf({ format: { default: 'a' } }), specOf({ format: {} }), 'other-defaults'],
  [specOf({ removed: { default: 'a' } }), specOf({}), undefined],
  [asMutating, (objects) => asMutating(objects).webhooks.pop(), 'defaulting-removed'],
  [asMutating, asMutating, undefined],
  [withFlag('--leader-election-id=a'), withFlag('--leader-election-id=a'), undefined],
  [withFlag('--leader-election-id=$(ID)'), withFlag('--leader-election-id=$(ID)'), 'election-unknown'],
  [() => {}, (objects) => find(objects, 'ValidatingWebhookConfiguration').webhooks.pop(), undefined],
  [specOf({ format: {} }), specOf({ added: { default: 'a' } }), undefined],
  [specOf({ format: { default: 'a' } }), specOf({ format: { default: 'a' } }), undefined],
])('the installed release counts too: %#', (editOld, editNew, code) => {
  const { checks } = chooseStrategy('rolling', [hopTo(edited(editNew))], indexOf(edited(editOld, 'v1.11.0')));
  expect(checks.map((check) => check.code)).toEqual(code ? [`strategy/${code}`] : []);
});

test('a controller that is dropped, and so would keep its Lease, is stopped first', () => {
  const dropped = [{ ...refOf(find(release('v1.11.0'), 'Deployment')), name: 'other' }];
  const { rolling } = chooseStrategy('auto', [hopTo(release('v1.11.1'), 'v1.11.1', { dropped })], live);
  expect(rolling.reason).toMatch(/adds or drops Deployment capi-system\/other/);
});

test.each([
  ['v1.11.0', ['ConfigMap'], 'recreate'],
  ['v1.11.0', ['ConfigMap', 'Deployment'], 'recreate'],
  ['v1.11.0', ['ValidatingWebhookConfiguration'], 'rolling'],
  ['v1.11.1', ['ConfigMap', 'Deployment'], 'rolling'],
])('changed settings need new pods: %s with another %j takes %s', (version, kinds, strategy) => {
  const objects = release(version);
  const changed = kinds.map((kind) => keyOf(find(objects, kind)));
  expect(chooseStrategy('auto', [hopTo(objects, version, { changed })], live).strategy).toBe(strategy);
});

test.each([
  [{ verbs: ['get', 'list'] }, ['Role r gains: jobs.batch (list)']],
  [{ verbs: ['*'] }, ['Role r gains: jobs.batch (*)']],
  [{ resourceNames: ['one'] }, ['Role r loses: jobs.batch (get)']],
])('a plan shows what a rule with %j really changes', (change, lines) => {
  const role = (fields) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'Role',
    metadata: { name: 'r' },
    rules: [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['get'], ...fields }],
  });
  expect(highlightsOf([role({})], [role(change)])).toEqual(lines);
});

test.each([
  ['v1.11.0', 'waiting'],
  ['v1.11.1', 'blocked'],
])('a rollout to %s, while the newest pod crashes as v1.11.1, is %s', async (version, state) => {
  const podOf = (each, day, containerStatuses = []) => ({
    kind: 'Pod',
    metadata: { name: each, labels: { 'pod-template-hash': each }, creationTimestamp: `2020-01-0${day}T00:00:00Z` },
    spec: pod(release(each)),
    status: { containerStatuses },
  });
  const crashing = { restartCount: 9, state: { waiting: { reason: 'CrashLoopBackOff' } } };
  const wanted = find(release(version), 'Deployment');
  wanted.metadata.generation = 2;
  const status = { observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1 };
  const pods = async () => [podOf('v1.11.0', 1), podOf('v1.11.1', 2, [crashing])];
  const context = { memory: new StepMemory(), resumedFrom: 'another block' };
  expect(await awaitRollout(context, [{ wanted, live: { ...wanted, status }, pods }])).toMatchObject({ state });
});
