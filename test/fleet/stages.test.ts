import { describe, expect, test, vi } from 'vitest';
import { cause } from '../../src/api/errors.js';
import { SHIPPED } from '../../src/config/shipped-tables.js';
import { mayBeCured } from '../../src/fleet/earlier.js';
import { fleetWorkflowIdOf, parseFleet } from '../../src/fleet/input.js';
import { keyOfMember } from '../../src/fleet/state.js';
import { surveyMember } from '../../src/fleet/survey.js';
import { resolveWaves, upgradesOfWaves } from '../../src/fleet/waves.js';
import { operationOf } from '../../src/upgrades/loaded.js';

const KNOWN = ['eu', 'us'].map((name) => ({ name, labels: {} }));
const PROVIDERS = { type: 'upgradeProviders', contract: 'current' };
const to = (version) => ({ type: 'upgradeWorkloadCluster', version });
const BOTH = { upgrade: PROVIDERS, waves: [['eu'], { labels: {} }] };
const resolve = (input, found?) => resolveWaves(parseFleet(input, 'the fleet'), KNOWN, found);

describe('stages', () => {
  test('each have their own canary, pacing and versions, and the budget counts a cluster once', () => {
    const stages = [BOTH, { ...BOTH, name: 'again', soak: '2m' }];
    const { waves, settings } = resolve({ stages, soak: '1m', failureBudget: '50%' });
    expect(waves.map(({ name, canary, soakMs, versionsKeptBy }) => [name, canary, soakMs, versionsKeptBy])).toEqual([
      ['stage-1/wave-1', true, 60_000, 0],
      ['stage-1/wave-2', false, 60_000, 0],
      ['again/wave-1', true, 120_000, 2],
      ['again/wave-2', false, 120_000, 2],
    ]);
    expect(settings.failureBudget).toBe(1);
  });

  test('each select workload clusters for themselves', () => {
    const stages = ['v1.33', 'v1.34'].map((version) => ({ upgrade: to(version), waves: [{ workloadLabels: {} }] }));
    expect(resolve({ stages }).search.selectors.map(({ wave }) => wave)).toEqual(['stage-1/wave-1', 'stage-2/wave-1']);
    const { waves } = resolve({ stages }, [['eu', 'a', 'web', 0, 1]]);
    expect(waves.map(({ members }) => members.map(keyOfMember))).toEqual([['eu/a/web'], ['eu/a/web']]);
  });

  test("keep the fleet's time zone and blackouts", () => {
    const open = [{ start: '22:00', end: '04:00' }];
    const window = { timeZone: 'Asia/Tokyo', blackouts: ['2027-12-24'] };
    const fleet = parseFleet({ window, stages: [BOTH, { ...BOTH, window: { open } }] }, 'it');
    expect(upgradesOfWaves(fleet).map((each) => each.window)).toEqual([
      window,
      window,
      { ...window, open },
      { ...window, open },
    ]);
  });

  test('are part of what a repeated command finds its run by', () => {
    const ids = [[BOTH], [BOTH, BOTH]].map((stages) => fleetWorkflowIdOf(parseFleet({ stages }, 'it')));
    expect(ids[0]).not.toBe(ids[1]);
  });

  const many = Array.from({ length: 2000 }, (_, index) => ({ cluster: 'eu', namespace: 'a', name: `w${index}` }));
  test.each([
    [{ stages: [BOTH], ...BOTH }, 'at "waves": with "stages", give it in each stage'],
    [{ upgrade: PROVIDERS }, 'lacks "waves"'],
    [{ ...BOTH, window: {} }, 'at "window": without "stages", give it in "upgrade"'],
    [{ stages: [{ ...BOTH, upgrade: { ...PROVIDERS, window: {} } }] }, 'the "window" of the stage itself'],
    [{ stages: [{ ...BOTH, name: 'stage-2' }, BOTH] }, 'Two stages have the name "stage-2"'],
    [{ stages: [{ ...BOTH, waves: [['eu'], ['eu']] }] }, 'and again in "stage-1/wave-2"'],
    [{ stages: Array(3).fill({ upgrade: to('v1.33'), waves: [many] }) }, 'add up to 6000'],
  ])('are refused where the file is wrong: %#', (input, message) => {
    expect(() => resolve(input)).toThrow(message);
  });
});

describe('a cause of refusal in a later stage', () => {
  const core = (version) => ({ management: [{ name: 'cluster-api', version }] });
  const own = { own: [{ name: 'kubernetes', version: 'v1.33.1' }] };
  const [WORKLOAD, MANAGEMENT] = ['upgradeWorkloadCluster', 'upgradeProviders'];

  test.each([
    [WORKLOAD, 'cluster-api-support/too-new', { minor: 'v1.35' }, core('v1.13.5'), true],
    [WORKLOAD, 'cluster-api-support/too-new', { minor: 'v1.35' }, core('v1.11.1'), false],
    [WORKLOAD, 'cluster-api-support/too-new', { minor: 'v1.35' }, { management: [] }, true],
    [WORKLOAD, 'cluster-api-support/too-new', { minor: 'v1.35' }, own, false],
    [WORKLOAD, 'hops/missing-minor', { minors: ['v1.32', 'v1.33'] }, own, true],
    [WORKLOAD, 'hops/missing-minor', { minors: ['v1.33', 'v1.34'] }, own, false],
    [WORKLOAD, 'pinned-image/kept', {}, core('v1.13.5'), false],
    [WORKLOAD, 'cert-manager-support/too-new', {}, { management: [] }, true],
    [WORKLOAD, 'released/never', {}, own, false],
    [MANAGEMENT, 'kubernetes-version/too-old', {}, { host: true }, true],
    [MANAGEMENT, 'kubernetes-version/too-old', {}, { workloads: true }, false],
    [MANAGEMENT, 'workload-support/too-old', {}, { workloads: true }, true],
    [MANAGEMENT, 'workload-support/too-old', {}, { own: [] }, false],
    [MANAGEMENT, 'contract/incompatible', {}, { own: [] }, true],
    [MANAGEMENT, 'version/no-release', {}, { own: [] }, false],
    [MANAGEMENT, 'variables/missing', {}, { own: [] }, false],
  ])('of %s, %s with %j, may be cured by %j: %s', (type, code, facts, ahead, expected) => {
    expect(mayBeCured(operationOf(type), cause(code, { message: '', facts }, ''), ahead, SHIPPED)).toBe(expected);
  });
});

describe('a cluster whose plan for a stage changes nothing', () => {
  const scope = 'workload.shop.web';

  /** `open` is the version of a run that has its lock. */
  async function stateOf(version, { open = undefined, phase = 'blocked', ahead = {} }) {
    const [type, address] = ['upgradeWorkloadCluster', { cluster: 'eu', namespace: 'shop', name: 'web' }];
    const lock = { run: 'r', type, scope, epoch: 1, attempt: [], position: { mode: 'upgrade' }, view: { phase } };
    const data = { format: '2', [`claim.${scope}`]: JSON.stringify({ ...lock, input: { ...address, version: open } }) };
    const kube = { get: async ({ name }) => (open && name.endsWith(scope) ? { metadata: { name }, data } : undefined) };
    const plan = { changes: false, checks: [], digest: 'd' };
    const narrow = async (_, asked) => ({ exact: { request: { ...asked, version: 'v1.33.1' }, plan } });
    const operation = { ...operationOf(type), narrow, readOwnerRules: undefined };
    const request = { address, upgrade: to(version), versions: [], staged: true, ahead };
    return (await surveyMember(operation, { kube, uid: 'u' }, request)).state;
  }

  test.each([
    [{}, 'upToDate'],
    [{ open: 'v1.35.0' }, 'upToDate'],
    [{ open: 'v1.35' }, 'upToDate'],
    [{ open: 'v1.33.1' }, 'refused'],
    [{ open: 'stable' }, 'refused'],
    [{ open: 'v1.33.1', phase: 'running' }, 'held'],
  ])("has finished it, unless the open run is that stage's own: %j", async (options, expected) => {
    expect(await stateOf('v1.33', options)).toBe(expected);
  });

  test('may still get the newest patch of the minor to which an earlier stage takes it', async () => {
    const ahead = { own: [{ name: 'kubernetes', version: 'v1.34.0' }] };
    expect([await stateOf('latest-patch', { ahead }), await stateOf('latest-patch', {})]).toEqual([
      'later',
      'upToDate',
    ]);
  });
});

test.each([
  [5, undefined],
  [3600, 'round'],
])("a cluster whose last run ended %i s ago is planned from its round's reads: %s", async (agoS, expected) => {
  const [type, scope] = ['upgradeWorkloadCluster', 'workload.shop.web'];
  const finishedAt = new Date(Date.now() - agoS * 1000).toISOString();
  const data = { format: '2', finished: JSON.stringify([{ run: 'r', type, scope, outcome: 'done', finishedAt }]) };
  const kube = {
    get: async ({ name }) => ({ metadata: { name, uid: 'u' }, data: name.endsWith(scope) ? data : { format: '2' } }),
  };
  const plan = vi.fn(async () => Promise.reject(new Error('planned')));
  const address = { cluster: 'eu', namespace: 'shop', name: 'web' };
  const request = { address, upgrade: to('v1.33'), versions: [] };
  await expect(surveyMember({ ...operationOf(type), plan }, { kube, round: 'round' }, request)).rejects.toThrow(
    'planned',
  );
  expect(plan.mock.calls[0][0].round).toBe(expected);
});
