/** What must not pass for a goal that is met, and what today's plans may neither hide nor make up. */
import { describe, expect, test } from 'vitest';
import { routeLines } from '../../../src/cli/render/route.js';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { findingsOf, questionsOf } from '../../../src/fleet/route/needs.js';
import { fewOf } from '../../../src/fleet/route/read.js';
import { findRoute } from '../../../src/fleet/route/route.js';
import { failure, warning } from '../../../src/run/checks.js';
import { checkWorkloadSupport } from '../../../src/upgrades/providers/checks/support.js';
import { candidatesOf } from '../../../src/upgrades/providers/estate.js';
import { checkVendor } from '../../../src/upgrades/workload/checks/versions.js';
import { checkMigration } from '../../../src/upgrades/workload/coredns/migration.js';
import { Offers } from '../../../src/upgrades/workload/estate.js';
import { routeOf as hopsOf } from '../../../src/upgrades/workload/plan/route.js';
import { estateOf, outline, routeOf } from './support.js';

const to = (kubernetesVersion, more) => ({ kubernetesVersion, ...more });
const OLD = { core: 'v1.10.12', kubernetes: 'v1.33.4', clusters: [{ version: 'v1.31.4' }] };
const codes = (all) => all.map(({ code }) => code);

/** With `change` to each estate as it is read, and plans that find nothing. */
function find(estate, goal, change = (read) => read, names = ['mgmt']) {
  const previews = async ({ upgrades }) => upgrades.map(() => ({ checks: [] }));
  const reader = { estate: async () => change(estateOf(estate, goal)), previews, atOnce: 1 };
  return findRoute(reader, names, goal);
}

const withProvider = (index, fields) => (estate) => ({
  ...estate,
  providers: estate.providers.with(index, { ...estate.providers[index], ...fields }),
});

test('each cluster gets its own findings where the previews come a few at a time', async () => {
  const [goal, clusters] = [to('v1.32'), Array(5).fill({ version: 'v1.31.4' })];
  const estate = estateOf({ ...OLD, clusters }, goal);
  const previews = async ({ upgrades }) =>
    upgrades.slice(0, 2).map(({ input }) => ({ checks: [failure('paused/cluster', String(input.name), '')] }));
  const { needs } = await findRoute({ estate: async () => estate, previews, atOnce: 1 }, ['mgmt'], goal);
  const paused = needs.filter(({ code }) => code === 'paused/cluster');
  expect(paused.map(({ name, message }) => [name, message])).toEqual(estate.workloads.map(({ name }) => [name, name]));
});

describe('the goal is not met', () => {
  const refused = (code) => ({ causes: [{ code }] });

  test('where nothing is selected, or the cluster has no Cluster API', async () => {
    await expect(find(OLD, to('v1.35'), undefined, [])).rejects.toMatchObject(refused('route/nothing-selected'));
    const plain = (estate) => ({ ...estate, providers: [], workloads: [] });
    await expect(find(OLD, to('v1.35'), plain)).rejects.toMatchObject(refused('route/no-cluster-api'));
  });

  test.each([
    ['latest', 0],
    ['v1beta2', 0],
    ['v1beta2', 2],
  ])('where the contract is to be %s, and the repository of provider %i is out of reach', async (contract, index) => {
    const estate = { ...OLD, core: 'v1.13.12', providers: [{ name: 'aws', version: 'v2.12.0', contract: 'v1beta2' }] };
    const down = withProvider(index, { contract: undefined, releases: [], fault: 'It is down.' });
    const { blockers } = await find(estate, { contract }, down);
    expect(blockers).toMatchObject([{ code: 'route/contract-unknown', remedy: 'It is down.' }]);
  });

  test('where the core provider has the contract, and one that follows it was left behind', async () => {
    const releases = [{ version: 'v1.11.12', contract: 'v1beta2' }];
    const behind = withProvider(1, { version: 'v1.10.12', contract: 'v1beta1', releases });
    const { stages } = await find({ ...OLD, core: 'v1.11.12' }, { contract: 'v1beta2' }, behind);
    expect(stages.map(({ clusters }) => clusters[0].upgrade)).toEqual([
      { providers: { 'control-plane-kubeadm': 'v1.11.12' } },
    ]);
  });

  test('while a cluster that it is about cannot be read', async () => {
    const fault = { message: 'It has no control plane object.', remedy: 'Check it.', workload: 'team/odd' };
    const met = async (leftOut) => {
      const route = await find({ ...OLD, unreadable: [{ ...fault, leftOut }] }, to('v1.31'));
      return [codes(route.needs), codes(route.unknowns), routeLines(route, {}).join().includes('the goal is met')];
    };
    expect(await met(false)).toEqual([['route/unreadable'], [], false]);
    expect(await met(true)).toEqual([[], ['route/unreadable'], true]);
  });
});

test('a control plane that takes a minor alone has arrived at any patch of it', () => {
  const clusters = [{ version: 'v1.33' }, { version: 'v1.32' }];
  expect(outline(routeOf({ ...OLD, clusters }, to('v1.33.4')))).toEqual(['web1 v1.33']);
});

test('no route leads to a Cluster API that is too old for a cluster which the installed one supports', () => {
  const estate = (next) => ({ core: 'v1.12.12', cores: [next], clusters: [{ version: 'v1.36.1' }] });
  const route = (next) => routeOf(estate(next), { providers: { 'cluster-api': next } });
  const plan = checkWorkloadSupport(SHIPPED, { from: 'v1.12.12', to: 'v1.13.0' }, [['web', 'v1.36.1']]);
  expect(plan).toMatchObject([{ level: 'fail' }]);
  expect(codes(route('v1.13.0').blockers)).toEqual(['route/too-new']);
  expect(outline(route('v1.13.1'))).toEqual(['mgmt cluster-api v1.13']);
});

test('a provider that follows the core takes the release that is named for that, where it has it', () => {
  const listed = ['v1.11.9', 'v1.12.3', 'v1.12.12', 'v1.13.0-rc.1'];
  const newest = (...goals) => candidatesOf('v1.10.12', listed, ...goals).map(([first]) => first);
  expect(newest(undefined, 'v1.12.3')).toEqual(['v1.11.9', 'v1.12.3']);
  expect(newest(undefined, 'v1.13.0-rc.1').at(-1)).toBe('v1.13.0-rc.1');
  expect(newest(undefined, 'v1.12.4').at(-1)).toBe('v1.12.12');
  expect(newest('v1.12.12', 'v1.12.3').at(-1)).toBe('v1.12.12');
});

test.each([
  ['v1.32.0-rc.1', 'v1.33.13'],
  ['v1.32.0-rc1+k3s1', 'v1.33.13+k3s1'],
  ['v1.32.4+rke2r1', 'v1.33.13+rke2r1'],
])('the likely version after %s is %s', async (from, version) => {
  const session = { settings: { tables: SHIPPED, workloads: { versions: [] } }, clusters: { env: {} } };
  const offers = new Offers({ session, signal: new AbortController().signal }, 'v1.33');
  await offers.indexFor({ from, running: [from], ofClass: [] });
  expect(offers.all).toMatchObject([{ 'v1.33': { version } }]);
});

test('it warns where a stage would install cert-manager', async () => {
  const missing = (estate) => ({ ...estate, certManager: { managed: false, isMissing: true, releases: [] } });
  expect(codes((await find(OLD, to('v1.35'), missing)).warnings)).toEqual(['route/installs-cert-manager']);
  expect((await find(OLD, to('v1.33'), missing)).warnings).toEqual([]);
});

describe("today's plans", () => {
  const questions = (estate, goal) => questionsOf(routeOf(estate, goal).trips[0]);
  const found = (question, ...checks) => Object.values(findingsOf(question, { checks })).map(codes);

  test('let pools catch up first, as the route does', () => {
    const [{ upgrade }] = questions({ ...OLD, clusters: [{ version: 'v1.32.4', pools: 'v1.29.1' }] }, to('v1.33'));
    expect(hopsOf(upgrade, 'v1.32.4').route.map(({ version }) => version)).toEqual(['v1.32.4', 'v1.33.13']);
  });

  test.each([
    ['v1.10.10', 'coredns/target-not-supported'],
    ['v1.10.12', 'coredns/not-in-table'],
  ])('do not hold against %s a CoreDNS that the new Cluster API can migrate', (core, code) => {
    const [, workload] = questions(OLD, to('v1.35'));
    const today = checkMigration('v1.11.3', 'v1.14.2', core);
    expect(codes(today)).toEqual([code]);
    expect(found(workload, ...today)).toEqual([[], []]);
    expect(found({ ...workload, under: ['v1.10.12', ...workload.under] }, ...today)).toEqual([[], codes(today)]);
    expect(found(questions(OLD, to('v1.33'))[0], ...today)).toEqual([codes(today), []]);
  });

  test("still refuse the goal's own version where an earlier one is guessed", () => {
    const lacking = { code: 'version/vendor-build' };
    const offers = [{ 'v1.32': { version: 'v1.32.13+k3s1', lacking }, 'v1.33': { version: 'v1.33.4' } }];
    const [workload] = questions({ ...OLD, offers, clusters: [{ version: 'v1.31.4+k3s1' }] }, to('v1.33.4'));
    const controlPlane = { object: {}, version: 'v1.31.4+k3s1', machines: [] };
    expect(found(workload, ...checkVendor(controlPlane, ['v1.33.4']))[0]).toEqual([lacking.code, 'vendor/differs']);
  });

  test('keep what they cannot tell, and the warnings of later stages', () => {
    const [first, later] = questions(OLD, { providers: { 'cluster-api': 'v1.14.2' } });
    const warnings = ['cert-manager-support/not-in-table', 'api-versions/written'];
    const ofFirst = ['kubernetes-version/too-new', 'cert-manager-jump/skips-minors'];
    const checks = [
      failure('workload-support/too-old', 'No.', ''),
      failure('workload-support/core-down', 'No.', ''),
      ...[...warnings, ...ofFirst].map((code) => warning(code, 'Mind.')),
    ];
    expect(found(first, ...checks)).toEqual([['workload-support/core-down'], [...warnings, ...ofFirst]]);
    expect(found(later, ...checks)).toEqual([['workload-support/core-down'], warnings]);
  });

  test('show every kind of fault, however many there are of one, and say that there are more', () => {
    const many = Array.from({ length: 45 }, (_, index) => failure('pinned-image/kept', `Pool ${index}.`, ''));
    const shown = fewOf([...many, failure('skew/too-far-behind', 'Behind.', '')]);
    expect(codes(shown)).toContain('skew/too-far-behind');
    expect(shown.at(-1)).toMatchObject({ code: 'route/more', level: 'fail', facts: { count: 6 } });
  });
});
