import { describe, expect, it } from 'vitest';
import { SHIPPED } from '../../../../src/config/shipped-tables.js';
import { migrationsOf } from '../../../../src/releases/coredns.js';
import { checkMigration } from '../../../../src/upgrades/workload/coredns/migration.js';
import { CoreDNSPlan } from '../../../../src/upgrades/workload/coredns/plan.js';
import { whyCoreDNSStays } from '../../../../src/upgrades/workload/coredns/undo.js';
import { judgeSystem } from '../../../../src/upgrades/workload/coredns/verify.js';
import { reversed } from '../../../../src/upgrades/workload/plan/rollback.js';

const verdicts = (checks) => checks.map(({ level, code }) => `${level} ${code.replace('coredns/', '')}`);
const withTag = (imageTag) => ({ clusterConfiguration: { dns: { imageTag } } });

it.each([
  ['v1.10.7', 'v1.12.4'],
  ['v1.10.10', 'v1.13.1'],
  ['v1.11.11', 'v1.14.1'],
  ['v1.13.5', 'v1.14.6'],
  ['v1.14.0', 'v1.14.6'],
])('Cluster API %s migrates up to %s', (release, newest) => {
  expect(migrationsOf(release).releases.at(-1)).toBe(newest);
});

it.each([
  ['v1.11.3', 'v1.13.1', 'v1.10.10', []],
  ['1.11.1_vmware.2', '1.11.3_vmware.1', 'v1.10.10', []],
  ['v1.11.3', 'v1.14.1', 'v1.10.10', ['fail target-not-supported']],
  ['v1.11.1', 'v1.11.2', 'v1.14.0', ['fail target-not-supported']],
  ['v1.11.2', 'v1.12.0', 'v1.14.0', ['fail start-not-supported']],
  ['v1.12.0', 'v1.11.3', 'v1.14.0', ['fail downgrade']],
  ['latest', 'v1.11.3', 'v1.14.0', ['fail bad-tag']],
  [undefined, 'v1.99.0', 'v1.14.0', ['fail target-not-supported']],
  ['v1.11.3', 'v1.14.6', 'v1.15.0', []],
  ['v1.11.3', 'v1.15.0', 'v1.14.1', ['unknown not-in-table']],
  ['v1.11.3', 'v1.12.0', undefined, ['unknown not-in-table']],
])('from %s to %s under %s', (from, to, clusterApi, expected) => {
  expect(verdicts(checkMigration(from, to, clusterApi))).toEqual(expected);
});

describe('a plan from v1.32', () => {
  async function plan(input, { asked, sight = { seen: 'v1.11.3' }, list = [], object = {}, to = 'v1.34.1' } = {}) {
    const spec = { kubeadmConfigSpec: withTag(asked) };
    const own = { kind: 'KubeadmControlPlane', metadata: { name: 'web' }, spec, ...object };
    const group = { id: 'control-plane', name: 'web', version: 'v1.32.0', object: own };
    const sources = { tables: SHIPPED, look: async () => sight, clusterApi: async () => 'v1.14.0' };
    const coreDNS = new CoreDNSPlan({ cluster: { metadata: {} }, groups: [group] }, input, list, sources);
    const route = await coreDNS.addTo(['v1.33.4', to].map((version) => ({ version, set: [] })));
    const hops = route.map(({ version }) => ({ version, moves: [] }));
    const model = route.flatMap(({ set: [setting] }, index) => {
      const bootstrap = { object: withTag(setting?.value), root: [], fields: [] };
      return setting ? { group, hop: hops[index], after: { bootstrap } } : [];
    });
    const checks = await coreDNS.check(hops, model);
    return [hops.map((hop) => hop.coreDNS?.to ?? '-').join(' '), ...verdicts(checks)];
  }
  const list = [
    { version: 'v1.33.4', coreDNS: 'v1.12.4' },
    { version: 'v1.34.1', coreDNS: 'v1.13.1' },
  ];
  const optedOut = { metadata: { annotations: { 'controlplane.cluster.x-k8s.io/skip-coredns': '' } } };
  const blind = { why: 'No.' };

  it.each([
    ["takes kubeadm's in each hop", { coreDNS: 'kubeadm' }, {}, ['v1.12.0 v1.12.1']],
    ['takes a version in the last hop', { coreDNS: '1.12.4' }, {}, ['- v1.12.4']],
    ["spells it as the registry's tags are", { coreDNS: '1.12.4' }, { sight: { seen: '1.11.3' } }, ['- 1.12.4']],
    ['takes the version list', {}, { list }, ['v1.12.4 v1.13.1']],
    ['prefers via', { via: [{ version: 'v1.33.4', coreDNS: 'v1.12.0' }] }, { list }, ['v1.12.0 v1.13.1']],
    ['does not let the list overshoot', { coreDNS: 'v1.12.1' }, { list }, ['- v1.12.1']],
    ['leaves a CoreDNS that is ahead', { coreDNS: 'kubeadm' }, { sight: { seen: 'v1.13.1' } }, ['- -']],
    ['refuses a first tag below what runs', { coreDNS: 'v1.11.1' }, {}, ['- v1.11.1', 'fail downgrade']],
    [
      'cannot tell a first tag from outside',
      { coreDNS: 'v1.12.1' },
      { sight: blind },
      ['- v1.12.1', 'unknown start-unknown'],
    ],
    ['goes by an earlier tag from outside', { coreDNS: 'v1.12.1' }, { sight: blind, asked: 'v1.11.3' }, ['- v1.12.1']],
    ['names a tag that never came', { coreDNS: 'v1.12.1' }, { asked: 'v1.99.0' }, ['- v1.12.1', 'fail stuck-tag']],
    [
      "doubts a vendor's registry",
      { coreDNS: 'v1.12.1' },
      { sight: { seen: 'v1.11.3_x.1' } },
      ['- v1.12.1', 'unknown other-vendor'],
    ],
    [
      'does not guess beyond its table',
      { coreDNS: 'kubeadm' },
      { to: 'v1.99.0' },
      ['v1.12.0 -', 'unknown kubeadm-not-in-table'],
    ],
    ['refuses an opt-out', { coreDNS: 'kubeadm' }, { object: optedOut }, ['- -', 'fail opted-out']],
    ["only warns of it for the list's", {}, { list, object: optedOut }, ['- -', 'warn opted-out']],
    ['refuses where there is none', { coreDNS: 'kubeadm' }, { sight: { seen: undefined } }, ['- -', 'fail absent']],
    ['refuses another control plane', { coreDNS: 'kubeadm' }, { object: { kind: 'K3s' } }, ['- -', 'fail not-kubeadm']],
    ['passes over the list for it', {}, { list, object: { kind: 'K3s' } }, ['- -']],
  ])('%s', async (_, input, cluster, expected) => expect(await plan(input, cluster)).toEqual(expected));
});

describe('a rollback', () => {
  const path = ['spec', 'kubeadmConfigSpec', 'clusterConfiguration', 'dns', 'imageTag'];
  const hopOf = (from, infrastructure, more) => {
    const config = { edits: [{ path, value: 'v1.12.0' }], undo: [{ path, value: from ?? null }] };
    const move = { id: 'control-plane', from: { infrastructure: 'old' }, to: { infrastructure }, config };
    return { moves: [move], templates: [], coreDNS: { from, to: 'v1.12.0' }, ...more };
  };

  it('takes a first tag away, and leaves a later one, which the webhook would not let down', () => {
    expect(reversed(hopOf(undefined, 'new')).moves[0].config.edits).toEqual([{ path, value: null }]);
    expect(reversed(hopOf('v1.11.3', 'new')).moves[0].config?.edits ?? []).toEqual([]);
  });

  it('is refused where CoreDNS is all there is to undo, or a variable would lower it', () => {
    const hops = [hopOf('v1.11.3', 'old'), hopOf('v1.11.3', 'new', { topology: {} }), hopOf('v1.11.3', 'new')];
    expect(hops.map((hop) => whyCoreDNSStays(hop)?.code)).toEqual(['rollback/coredns', 'rollback/coredns', undefined]);
  });
});

describe('the verification', () => {
  const workload = (kind, name, tag, status) => ({
    kind,
    metadata: { name, generation: 2 },
    spec: { replicas: 2, template: { spec: { containers: [{ name, image: `registry.k8s.io/${name}:${tag}` }] } } },
    status: status && { observedGeneration: 2, ...status },
  });
  const dns = (tag, availableReplicas = 2) =>
    workload('Deployment', 'coredns', tag, { replicas: 2, updatedReplicas: 2, availableReplicas });
  const proxy = (tag, updatedNumberScheduled = 3) =>
    workload('DaemonSet', 'kube-proxy', tag, { desiredNumberScheduled: 3, updatedNumberScheduled, numberAvailable: 3 });
  const BOTH = { coreDNS: 'new', kubeProxy: 'v2' };

  it.each([
    ['both moved', { coreDNS: dns('new'), kubeProxy: proxy('v2') }, BOTH, []],
    ['no kube-proxy', { coreDNS: dns('new') }, BOTH, []],
    ['an old CoreDNS', { coreDNS: dns('old'), kubeProxy: proxy('v2') }, BOTH, ['old-image']],
    ['a new one that is not ready', { coreDNS: dns('new', 1) }, BOTH, ['not-ready']],
    ['an old kube-proxy', { coreDNS: dns('new'), kubeProxy: proxy('v1') }, BOTH, ['old-image']],
    ['old pods of kube-proxy', { coreDNS: dns('new'), kubeProxy: proxy('v2', 2) }, BOTH, ['not-ready']],
    ['a CoreDNS that stayed and is down', { coreDNS: dns('old', 0) }, {}, ['not-ready']],
    ['a CoreDNS that stayed and serves', { coreDNS: dns('old', 1) }, {}, []],
    ['no status', { coreDNS: workload('Deployment', 'coredns', 'new') }, BOTH, ['no-status']],
    ['no CoreDNS', {}, BOTH, ['absent']],
  ])('judges %s', (_, running, expected, codes) => {
    const { gap, warnings } = judgeSystem(running, expected);
    expect([gap ?? [], ...warnings].flat().map(({ code }) => code.replace('coredns/', ''))).toEqual(codes);
  });
});
