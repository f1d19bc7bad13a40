import { expect, test } from 'vitest';
import { sampleRelease } from '../../../lab/samples/releases.js';
import { indexOf } from '../../../src/kube/objects.js';
import { highlightsOf } from '../../../src/upgrades/providers/install/plan/describe.js';
import { chooseStrategy, defaultStrategyFor } from '../../../src/upgrades/providers/plan/strategy.js';
import { find, managerOf } from '../../support/samples.js';

const release = (version) => sampleRelease('cluster-api', version);
const live = indexOf(release('v1.11.0'));
const hopTo = (objects, version = 'v1.11.1') => [
  { installation: { name: 'cluster-api', version, objects, replaced: [] } },
];
function edited(edit) {
  const objects = release('v1.11.1');
  edit(objects);
  return objects;
}
const rule = (objects) => find(objects, 'ClusterRole', 'capi-manager-role').rules[0];
const pod = (objects) => find(objects, 'Deployment').spec.template.spec;
const webhook = (objects) => find(objects, 'ValidatingWebhookConfiguration').webhooks[0];

test.each([
  ['changes only its image', () => {}],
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
  ['v1.10.0>v1.10.1 v0.1.0>v0.1.0', 'auto'],
  ['v1.10.0>v1.10.1 v0.1.0>v0.2.0', 'recreate'],
  ['v1.10.0>v1.10.0', 'recreate'],
])('the default for %s is %s', (moves, requested) => {
  const hop = moves
    .split(' ')
    .map((move) => move.split('>'))
    .map(([from, to]) => ({ shown: { from, to } }));
  expect(defaultStrategyFor([hop])).toBe(requested);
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
