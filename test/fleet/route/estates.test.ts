import { describe, expect, test } from 'vitest';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { parseFleet, stagesOf } from '../../../src/fleet/input.js';
import { fleetFileOf } from '../../../src/fleet/route/fleet-file.js';
import { externalNeeds, findingsOf, questionsOf, standingNeeds, unknownsOf } from '../../../src/fleet/route/needs.js';
import { parseYaml } from '../../../src/lib/text/yaml.js';
import { failure, warning } from '../../../src/run/checks.js';
import { CORES, estateOf, outline, routeOf } from './support.js';

const to = (kubernetesVersion, more) => ({ kubernetesVersion, ...more });
const OLD = { core: 'v1.10.12', kubernetes: 'v1.33.4', clusters: [{ version: 'v1.31.4' }] };
const AWS = { name: 'infrastructure-aws', version: 'v2.9.3', contract: 'v1beta1' };
const NEW_AWS = ['v2.11.1 v1beta1', 'v2.12.4 v1beta2', 'v2.13.0 v1beta2'].map((text) => {
  const [version, contract] = text.split(' ');
  return { version, contract };
});
const codes = (all) => all.map(({ code }) => code);

describe('a route', () => {
  test('moves no provider where the installed ones support the goal, and no cluster that is there', () => {
    const clusters = ['v1.31.4', 'v1.33.1', 'v1.34.0'].map((version) => ({ version }));
    const route = routeOf({ ...OLD, clusters, providers: [{ ...AWS, releases: NEW_AWS }] }, to('v1.33'));
    expect(outline(route)).toEqual(['web0 v1.33']);
    expect(route.stages[0].clusters[0].upgrade).toEqual({ version: 'v1.33.13', via: [{ version: 'v1.32.13' }] });
    expect(route.machines).toBe(206);
  });

  test('takes the nearest Cluster API that supports the goal, and leaves a provider that still works with it', () => {
    const route = routeOf({ ...OLD, providers: [{ ...AWS, releases: NEW_AWS }] }, to('v1.35'));
    expect(outline(route)).toEqual(['mgmt cluster-api v1.12', 'web0 v1.35']);
    expect(route.stages[0]).toMatchObject({
      why: [{ message: 'Cluster API v1.10.12 supports Kubernetes up to v1.33, and the goal is v1.35.' }],
      pointOfNoReturn: expect.stringContaining('stores v1beta2 in place of v1beta1'),
      clusters: [{ upgrade: { providers: { 'cluster-api': 'v1.12.12', 'control-plane-kubeadm': 'v1.12.12' } } }],
    });
  });

  test('replaces 109 Machines in place of 309 where workers skip minors', () => {
    expect([false, true].map((skips) => routeOf(OLD, to('v1.34', { workersSkipMinors: skips })).machines)).toEqual([
      309, 109,
    ]);
  });

  test('leaves the hops of a chained upgrade to Cluster API, and lets no class skip that cannot', () => {
    const clusters = [true, false].map((canSkip) => ({ version: 'v1.31.2', hasClass: true, canSkip }));
    const { stages } = routeOf({ ...OLD, core: 'v1.13.5', clusters }, to('v1.33', { workersSkipMinors: true }));
    expect(stages[0].clusters.map(({ upgrade }) => upgrade)).toEqual([
      { version: 'v1.33.13', workersSkipMinors: true },
      { version: 'v1.33.13', via: [{ version: 'v1.32.13' }] },
    ]);
  });

  test('binds a cluster that manages itself by the stricter matrix', () => {
    const estate = (self) => ({ ...OLD, cores: ['v1.13.5', 'v1.14.0'], clusters: [{ version: 'v1.30.2', self }] });
    expect(outline(routeOf(estate(false), to('v1.36')))).toEqual(['mgmt cluster-api v1.13', 'web0 v1.36']);
    const route = routeOf({ ...estate(true), kubernetes: 'v1.30.2' }, to('v1.36'));
    expect(outline(route)).toEqual(['web0 v1.32', 'mgmt cluster-api v1.13', 'web0 v1.36']);
    expect(route.stages[0].why[0].message).toBe('Cluster API v1.13.5 supports no management cluster below v1.32.');
  });

  test('gives cert-manager a stage of its own where the management cluster would outrun it', () => {
    const estate = { core: 'v1.13.12', certManager: 'v1.16.3', clusters: [{ version: 'v1.32.2', self: true }] };
    const route = routeOf(estate, to('v1.35'));
    expect(route.stages.map(({ type }) => type)).toEqual(['ensureCertManager', 'upgradeWorkloadCluster']);
    const external = { ...estateOf(estate).certManager, managed: false, releases: [] };
    const [trip] = routeOf(estate, to('v1.35')).trips;
    expect(externalNeeds(trip)).toEqual([]);
    expect(codes(externalNeeds({ ...trip, estate: { ...trip.estate, certManager: external } }))).toEqual([
      'route/external-cert-manager',
    ]);
  });

  test('finishes the pools of a cluster whose control plane is there, and moves a patch only if the goal names one', () => {
    const clusters = [{ version: 'v1.33.4', pools: 'v1.31.4' }, { version: 'v1.33.4' }];
    expect(routeOf({ ...OLD, clusters }, to('v1.33')).stages[0].clusters).toMatchObject([
      { machines: 100, upgrade: { version: 'v1.33.4' } },
    ]);
    expect(routeOf({ ...OLD, clusters }, to('v1.33.6')).stages[0].clusters.map(({ machines }) => machines)).toEqual([
      103, 103,
    ]);
  });

  test('to a release of the providers moves clusters only as far as that needs', () => {
    const clusters = [{ version: 'v1.28.3' }, { version: 'v1.32.0' }];
    const route = routeOf({ ...OLD, clusters }, { providers: { 'cluster-api': 'v1.14.2' } });
    expect(outline(route).join('; ')).toMatch(/web0 v1.31; .*mgmt cluster-api v1.14$/);
    expect([route.machines, route.stages.length]).toEqual([309, 3]);
  });

  test('to a contract takes the first release that has it, and names a provider that has none', () => {
    const providers = [
      { ...AWS, releases: NEW_AWS },
      { ...AWS, name: 'infrastructure-old' },
    ];
    const route = routeOf({ ...OLD, providers }, { contract: 'latest' });
    expect(outline(route)).toEqual(['mgmt cluster-api v1.11 + infrastructure-aws v2.12']);
    expect(route.warnings).toMatchObject([{ code: 'route/no-contract', facts: { provider: 'infrastructure-old' } }]);
  });

  test('goes on in a management cluster that another one rolls, once that one can', () => {
    const root = { ...OLD, name: 'root', clusters: [{ version: 'v1.30.2', hosts: 'eu' }] };
    const eu = { ...OLD, name: 'eu', kubernetes: 'v1.30.2', clusters: [{ version: 'v1.31.4', name: 'shop' }] };
    const route = routeOf([eu, root], to('v1.35'));
    expect(outline(route)).toEqual([
      'root cluster-api v1.12',
      'web0 v1.31',
      'eu cluster-api v1.12',
      'web0 v1.35, shop v1.35',
    ]);
    expect(route.stages[1].clusters).toMatchObject([{ cluster: 'root', isManagement: true }]);
  });

  test('shares its stages among management clusters', () => {
    const estates = [
      { ...OLD, name: 'a' },
      { ...OLD, name: 'b', core: 'v1.13.12' },
      { ...OLD, name: 'c' },
    ];
    expect(
      routeOf(estates, to('v1.35')).stages.map(({ clusters }) => clusters.map(({ cluster }) => cluster).join()),
    ).toEqual(['a,c', 'a,b,c']);
  });
});

describe('past the end of v1beta1', () => {
  const row = { workload: 'v1.33', management: 'v1.35', newest: 'v1.37' };
  const tables = { ...SHIPPED, clusterApi: { ...SHIPPED.clusterApi, 'v1.16': row } };
  const estate = { core: 'v1.14.2', cores: [...CORES, 'v1.16.0'], tables, clusters: [{ version: 'v1.35.0' }] };
  const goal = { providers: { 'cluster-api': 'v1.16.0' } };

  test('a provider moves with the core, to its first release that fits', () => {
    const route = routeOf({ ...estate, providers: [{ ...AWS, releases: NEW_AWS }] }, goal);
    expect(outline(route)).toEqual(['mgmt cluster-api v1.16 + infrastructure-aws v2.12']);
    expect(codes(route.stages[0].why)).toEqual(['route/goal', 'route/contract']);
  });

  test('a provider with no such release blocks the route', () => {
    const { blockers } = routeOf({ ...estate, providers: [AWS] }, goal);
    expect(blockers).toMatchObject([{ code: 'route/no-fitting-release', facts: { provider: AWS.name } }]);
  });

  test('a release that the tables lack is no pass', () => {
    expect(codes(routeOf({ ...estate, tables: SHIPPED }, goal).blockers)).toEqual(['route/not-in-table']);
  });
});

test.each([
  ['route/management-too-old', { ...OLD, kubernetes: 'v1.30.0' }, to('v1.35'), /must run v1.31 or later.*runs v1.30.0/],
  [
    'route/core-too-old',
    { ...OLD, cores: ['v1.11.11'] },
    to('v1.35'),
    /needs Cluster API v1.12.1 or later.* is v1.11.11/,
  ],
  ['route/no-release-between', { ...OLD, cores: ['v1.14.0'] }, to('v1.35'), /3 minors at most/],
  ['route/unsupported', OLD, to('v1.45'), /supports Kubernetes v1.45/],
  ['route/no-such-release', OLD, { providers: { 'cluster-api': 'v1.12.99' } }, /no release v1.12.99/],
  ['route/no-contract', OLD, { contract: 'v2' }, /no release for the contract v2/],
  [
    'route/left-behind',
    { ...OLD, clusters: [{ version: 'v1.31.4' }, { version: 'v1.27.1', leftOut: true }] },
    to('v1.35'),
    /team\/web1 must run v1.29/,
  ],
  [
    'route/past-goal',
    { ...OLD, clusters: [{ version: 'v1.28.0' }] },
    to('v1.29', { providers: { 'cluster-api': 'v1.13.12' } }),
    /past the goal/,
  ],
  ['route/skew', { ...OLD, clusters: [{ version: 'v1.32.0', pools: 'v1.27.0' }] }, to('v1.33'), /further behind/],
])('with no route it names what blocks: %s', (code, estate, goal, message) => {
  const { blockers, stages } = routeOf(estate, goal);
  expect(blockers).toMatchObject([{ code, cluster: 'mgmt', message: expect.stringMatching(message) }]);
  expect(stages).toEqual([]);
});

describe('what the team must see to', () => {
  const lacking = { check: 'version', code: 'version/not-listed', message: 'No v1.35.', facts: {}, remedy: 'Add one.' };
  const estate = { ...OLD, providers: [AWS], clusters: [{ version: 'v1.28.3' }], cores: ['v1.13.5'] };
  const [offers] = estateOf(estate, to('v1.35')).offers;
  const route = routeOf({ ...estate, offers: [{ ...offers, 'v1.35': { ...offers['v1.35'], lacking } }] }, to('v1.35'));
  const questions = questionsOf(route.trips[0]);

  test('comes from one plan of the whole way, with a lacking version guessed only for that', () => {
    expect(outline(route)).toEqual(['web0 v1.30', 'mgmt cluster-api v1.13', 'web0 v1.35']);
    expect(route.stages[2].clusters[0].upgrade.version).toBe('v1.35');
    expect(questions.map(({ upgrade }) => [upgrade.type, upgrade.version, upgrade.via?.length])).toEqual([
      ['upgradeProviders', undefined, undefined],
      ['upgradeWorkloadCluster', 'v1.35.12', 6],
    ]);
  });

  test('leaves out what the order of the stages settles', () => {
    const checks = [
      failure('cluster-api-support/too-new', 'Too new.', ''),
      failure('pinned-image/kept', 'No image.', 'Name one.'),
      warning('edited/in-place', 'Edited.'),
    ];
    const { needs, warnings } = findingsOf(questions[1], { checks });
    expect([codes(needs), codes(warnings)]).toEqual([['version/not-listed', 'pinned-image/kept'], ['edited/in-place']]);
    expect(needs[1]).toMatchObject({ cluster: 'mgmt', namespace: 'team', name: 'web0', check: 'pinned-image' });
  });

  test('includes unfinished runs and stray Machines, also where the versions are at the goal', () => {
    const unfinished = [{ code: 'claim/held' }];
    const [trip] = routeOf({ ...OLD, unfinished, clusters: [{ version: 'v1.33.0', strays: 2 }] }, to('v1.33')).trips;
    expect([trip.runs, codes(standingNeeds(trip))]).toEqual([[], ['claim/held', 'stray-machines/behind']]);
  });

  test('includes what pawl cannot know', () => {
    const [trip] = route.trips;
    const now = new Date(SHIPPED.date);
    expect(codes(unknownsOf(trip, now))).toEqual(['route/management-stays', 'route/own-matrix']);
    expect(codes(unknownsOf({ ...trip, estate: { ...trip.estate, nodes: undefined } }, now))).toContain(
      'route/self-managed-unknown',
    );
  });
});

test('the fleet file has a canary for each different upgrade, and the management cluster last', () => {
  const clusters = [
    { version: 'v1.32.1', self: true, workers: 0 },
    { version: 'v1.32.1', workers: 9 },
    { version: 'v1.32.1', workers: 2, name: '1e3' },
    { version: 'v1.32.1', workers: 5 },
    { version: 'v1.31.1' },
  ];
  const text = fleetFileOf(routeOf({ ...OLD, name: 'no', clusters }, to('v1.34')));
  const [providers, kubernetes] = stagesOf(parseFleet(parseYaml(text, 'route.yaml'), 'the fleet'));
  expect(providers).toMatchObject({ upgrade: { type: 'upgradeProviders' }, waves: [{ clusters: ['no'] }] });
  expect(
    kubernetes.waves.map(({ name, canary, clusters, upgrade }) => [
      name,
      canary,
      clusters.map((each) => each.name).join(),
      upgrade?.via.length,
    ]),
  ).toEqual([
    ['canary-1', true, '1e3', undefined],
    ['canary-2', true, 'web4', 2],
    ['rest', undefined, 'web3,web1', undefined],
    ['management', undefined, 'web0', undefined],
  ]);
  expect(text).toContain('# Cluster API v1.10.12 supports Kubernetes up to v1.33, and the goal is v1.34.');
});

test('a route that no fleet could take is refused, and not written', () => {
  const clusters = Array.from({ length: 2001 }, (_, index) => ({ cluster: `m${index}` }));
  expect(() => fleetFileOf({ stages: [{ clusters }] })).toThrow(/too large for one fleet/);
});
