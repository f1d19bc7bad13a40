import { describe, expect, test } from 'vitest';
import { parseInput } from '../../src/api/parse.js';
import { hasLabels } from '../../src/api/selector.js';
import { fleetWithFlags, runWithFlags } from '../../src/cli/schedule/input.js';
import { childStatusOf } from '../../src/fleet/child-status.js';
import { fleetWorkflowIdOf, upgradeFleetSchema } from '../../src/fleet/input.js';
import { keyOfMember } from '../../src/fleet/state.js';
import { resolveWaves, upgradesOfWaves } from '../../src/fleet/waves.js';
import { FleetVersions } from '../../src/upgrades/fleet-versions.js';
import { narrow, notesIfAhead, withExactVersions } from '../../src/upgrades/workload/fleet.js';

const KNOWN = [
  { name: 'us', labels: { env: 'prod' } },
  { name: 'eu', labels: { env: 'prod' } },
  { name: 'asia', labels: { env: 'prod' } },
  { name: 'test', labels: { env: 'test' } },
];
const PROD = { labels: { env: 'prod' } };
const WORKLOAD = { type: 'upgradeWorkloadCluster', version: 'v1.33.4' };

const inputOf = (input) => parseInput(upgradeFleetSchema, { upgrade: { type: 'ensureCertManager' }, ...input }, 'it');
const resolve = (input, known = KNOWN) => resolveWaves(inputOf(input), known);
const membersOf = (input) => resolve(input).waves.map(({ members }) => members.map(keyOfMember));

describe('waves', () => {
  test('take clusters by label in the order of their names, but none that another wave names', () => {
    expect(membersOf({ waves: [{ ...PROD, limit: 1 }, { labels: {}, except: ['test'] }, ['asia']] })).toEqual([
      ['eu'],
      ['us'],
      ['asia'],
    ]);
  });

  test("inherit the fleet's pacing, and a budget in per cent rounds down", () => {
    const waves = [['test'], { ...PROD, concurrency: 3, soak: '0' }];
    const fleet = resolve({ waves, soak: '1m', failureBudget: '49%' });
    expect(fleet.waves).toMatchObject([
      { canary: true, concurrency: 1, soakMs: 60_000 },
      { canary: false, concurrency: 3, soakMs: 0 },
    ]);
    expect(fleet.settings.failureBudget).toBe(1);
  });

  test('name workload clusters one by one, or the same one in each cluster', () => {
    const waves = [[{ cluster: 'eu', namespace: 'a', name: 'api' }], ['eu']];
    const upgrade = { ...WORKLOAD, namespace: 'b', name: 'web' };
    expect(membersOf({ waves, upgrade })).toEqual([['eu/a/api'], ['eu/b/web']]);
  });

  test.each([
    [{ waves: [['eu'], ['eu']] }, 'and again in "wave-2"'],
    [{ waves: [{ labels: { env: 'prd' } }] }, 'No cluster has the labels env=prd'],
    [{ waves: [{ labels: { env: 'test' } }, ['test']] }, 'Wave "wave-1" is empty'],
    [{ waves: [{ labels: { env: 'test' }, except: ['test'] }] }, 'leaves out every cluster'],
    [{ waves: [{ ...PROD, except: ['asai'] }] }, 'knows no cluster "asai"'],
    [{ waves: [{ ...PROD, concurency: 2 }] }, 'Did you mean "concurrency"?'],
    [{ waves: [{ ...PROD, concurrency: 500 }] }, 'waves.0.concurrency'],
    [{ waves: [{ ...PROD, soak: 5 }] }, 'waves.0.soak'],
    [{ waves: [{ name: 'first' }] }, 'give "clusters" or "labels"'],
    [{ waves: [[7]] }, 'in quotes'],
    [{ waves: [['eu']], upgrade: WORKLOAD }, 'does not say which workload cluster'],
    [{ waves: [[{ cluster: 'eu', namespace: 'a', name: 'b' }]] }, 'which ensureCertManager does not take'],
    [{ waves: [['eu']], upgrade: { type: 'upgradeProviders' } }, 'it has no target'],
    [{ waves: [['eu']], upgrade: { type: 'upgradeProvider' } }, 'upgradeProviders'],
    [{ waves: [['eu']], upgrade: { type: 'ensureCertManager', cluster: 'eu' } }, 'unknown key "upgrade.cluster"'],
  ])('%j is refused', (input, message) => {
    expect(() => resolve(input)).toThrow(message);
  });

  test('are refused beyond what one payload can carry', () => {
    const known = Array.from({ length: 2001 }, (_, index) => ({ name: `c${index}`, labels: {} }));
    expect(() => resolve({ waves: [{ labels: {} }] }, known)).toThrow('Split it');
  });

  test("and the upgrade make a fleet's id, whoever asks", () => {
    const idOf = (input) => fleetWorkflowIdOf(inputOf({ waves: [['eu']], ...input }));
    expect(idOf({ requestedBy: 'ada', reason: 'because' })).toBe(idOf({}));
    expect(new Set([idOf({}), idOf({ planOnly: true }), idOf({ waves: [['us']] })]).size).toBe(3);
  });
});

describe('waves of workload clusters', () => {
  const CLUSTERS = {
    'eu/b/shop': { env: 'prod' },
    'eu/a/web': { env: 'prod' },
    'us/a/web': { env: 'prod' },
    'us/a/trial': { env: 'staging' },
    'test/a/web': { env: 'staging' },
  };
  const [STAGING, LIVE] = ['staging', 'prod'].map((env) => ({ workloadLabels: { env } }));

  /** As the workflow does: resolve, list where the answer says to, and resolve again. */
  function select(written) {
    const input = inputOf({ upgrade: WORKLOAD, ...written });
    const { selectors, clusters } = resolveWaves(input, KNOWN).search;
    const found = Object.entries(CLUSTERS).flatMap(([key, labels]) => {
      const indices = selectors.flatMap((each, index) => (hasLabels(labels, each.labels) ? index : []));
      const isSearched = clusters.some(({ cluster }) => key.startsWith(`${cluster}/`));
      return isSearched && indices.length > 0 ? [[...key.split('/'), ...indices]] : [];
    });
    return resolveWaves(input, KNOWN, found);
  }
  const keysOf = (...waves) => select({ waves }).waves.map(({ members }) => members.map(keyOfMember));

  test('take them from every management cluster, each once', () => {
    expect(keysOf(STAGING, { ...LIVE, limit: 1 }, { workloadLabels: {} })).toEqual([
      ['test/a/web', 'us/a/trial'],
      ['eu/a/web'],
      ['eu/b/shop', 'us/a/web'],
    ]);
  });

  test('look only where "clusters" and "labels" say, and leave out what is excepted or named later', () => {
    const named = [{ cluster: 'eu', namespace: 'a', name: 'web' }];
    expect(keysOf({ ...STAGING, ...PROD }, { ...LIVE, clusters: ['eu'] }, named)).toEqual([
      ['us/a/trial'],
      ['eu/b/shop'],
      ['eu/a/web'],
    ]);
    expect(keysOf({ ...LIVE, except: ['us', 'eu/b/shop'] })).toEqual([['eu/a/web']]);
  });

  test('follow providers, with a canary and versions for each type of upgrade', () => {
    const upgrade = { type: 'upgradeProviders', contract: 'current' };
    const waves = [{ clusters: ['test'], upgrade }, { ...PROD, upgrade }, STAGING, LIVE];
    expect(select({ waves }).waves.map(({ canary, versionsKeptBy }) => [canary, versionsKeptBy])).toEqual([
      [true, 0],
      [false, 0],
      [true, undefined],
      [false, undefined],
    ]);
  });

  test("have their own hours, in the fleet's time zone and with its blackouts", () => {
    const open = [{ days: ['tue'], start: '09:00', end: '16:00' }];
    const window = { timeZone: 'Europe/Berlin', blackouts: ['2027-12-24'] };
    const upgrade = { type: 'ensureCertManager' };
    const waves = [{ ...PROD, upgrade }, { ...STAGING, window: { open, blackouts: ['2027-01-01'] } }, LIVE];
    const resolved = select({ waves, upgrade: { ...WORKLOAD, window } });
    expect(resolved.waves.map((wave) => wave.upgrade?.window)).toEqual([
      window,
      { ...window, open, blackouts: ['2027-12-24', '2027-01-01'] },
      undefined,
    ]);
  });

  test.each([
    [{ workloadLabels: { env: 'prd' } }, 'No workload cluster has the labels env=prd'],
    [{ ...LIVE, except: ['eu/b/shoq'] }, 'Did you mean "eu/b/shop"?'],
    [{ ...LIVE, except: ['shop'] }, 'knows no cluster "shop"'],
    [{ ...LIVE, clusters: ['eu'], except: ['eu'] }, 'leaves out every cluster'],
    [{ ...LIVE, upgrade: { type: 'ensureCertManager' } }, 'which ensureCertManager does not take'],
    [{ ...LIVE, upgrade: { ...WORKLOAD, window: {} } }, 'the "window" of the wave itself'],
    [{ ...LIVE, upgrade: { ...WORKLOAD, version: 'next-minor' } }, 'name the minor'],
    [{ ...LIVE, window: { timeZone: 'Berlin' } }, 'expected a time zone'],
  ])('%j is refused', (wave, message) => {
    expect(() => select({ waves: [wave] })).toThrow(message);
  });
});

describe("a schedule's flags", () => {
  const open = [{ start: '09:00', end: '16:00' }];

  test('give their time zone to the windows of waves, and --on-failure to every upgrade', () => {
    const waves = [['eu'], { ...PROD, window: { open }, upgrade: { type: 'ensureCertManager' } }];
    const flags = { timeZone: 'Asia/Tokyo', onFailure: 'rollback' };
    const [first, second] = upgradesOfWaves(inputOf(fleetWithFlags({ waves, upgrade: WORKLOAD }, flags)));
    expect(first.onFailure).toBe('rollback');
    expect(second).toMatchObject({ onFailure: 'rollback', window: { timeZone: 'Asia/Tokyo', open } });
  });

  test("add a blackout to a file's window, and leave its hours in their zone", () => {
    const window = { timeZone: 'Europe/Berlin', open, blackouts: ['2027-01-01'] };
    expect(runWithFlags({ window }, { blackout: ['2027-12-24'], timeZone: 'Asia/Tokyo' })).toEqual({
      window: { ...window, blackouts: ['2027-01-01', '2027-12-24'] },
    });
    expect(runWithFlags({ cluster: 'eu' }, { timeZone: 'Asia/Tokyo' })).toEqual({ cluster: 'eu' });
  });
});

describe('with v1.11.1 settled, a later cluster', () => {
  test.each([
    ['gets it, though a newer release is out', 'any', 'v1.10.0', 'v1.11.2', 'v1.11.1', []],
    ['gets it, though its own plan failed', 'any', 'v1.10.0', undefined, 'v1.11.1', []],
    ['that is ahead stays', 'any', 'v1.12.0', 'v1.12.1', 'v1.12.0', []],
    ['on that minor gets it as its patch', 'patch', 'v1.11.0', 'v1.11.2', 'v1.11.1', []],
    ['on another minor settles the patch of its own', 'patch', 'v1.10.0', 'v1.10.1', 'v1.10.1', ['v1.10.1']],
    ['is not carried beyond its own contract', 'own', 'v1.9.0', 'v1.10.1', 'v1.10.1', ['v1.10.1']],
  ])('%s', (_, reach, installed, own, chosen, settles) => {
    const chooser = new FleetVersions([{ name: 'core', version: 'v1.11.1' }]);
    expect(chooser.choose({ name: 'core', installed, own }, reach)).toBe(chosen);
    expect(chooser.resolved.map(({ version }) => version)).toEqual(settles);
  });
});

describe('with Kubernetes v1.32.4 settled, a later workload cluster', () => {
  const settle = (request, versions, listed?) => {
    const details = { to: versions.at(-1), hops: versions.map((version) => ({ version })) };
    const fleet = new FleetVersions([{ name: 'kubernetes', version: 'v1.32.4' }]);
    const answer = withExactVersions(request, details, fleet, listed);
    return { ...answer, notes: fleet.notes, resolved: fleet.resolved.map(({ version }) => version) };
  };
  const PATCH = { version: 'latest-patch' };

  test('gets it, though a newer patch is out', () => {
    expect(settle(PATCH, ['v1.32.5'])).toEqual({
      request: { version: 'v1.32.4' },
      resolved: [],
      notes: [],
      isOwn: false,
    });
  });

  test.each(['v1.31.9', 'v1.32.5+k0s.0'])('settles %s, of another minor or distribution, and says so', (version) => {
    const notes = [`It is the first to get kubernetes ${version}; earlier clusters get v1.32.4.`];
    expect(settle(PATCH, [version])).toEqual({ request: { version }, resolved: [version], notes, isOwn: true });
  });

  test("takes it as a hop, beside the request's own", () => {
    const via = [{ version: 'v1.31.2', image: 'own' }];
    expect(settle({ version: 'v1.33', via }, ['v1.31.2', 'v1.32.5', 'v1.33.1'])).toMatchObject({
      request: { version: 'v1.33.1', via: [...via, { version: 'v1.32.4' }] },
      resolved: ['v1.33.1'],
    });
  });

  test('settles nothing where it is ahead of the version list', () => {
    expect(settle(PATCH, ['v1.31.9'], [{ version: 'v1.31.5' }]).resolved).toEqual([]);
  });
});

test('a result that tells of rolled Machines halts a fleet, and no warning does', () => {
  const warning = 'Machines began to roll unexpectedly. Created or deleted during the run: 1 in default/web.';
  const result = { outcome: 'done', run: 'providers-1', message: 'Done.', warnings: ['Another.', warning] };
  expect(childStatusOf({ ...result, rolledMachines: [{ cluster: 'default/web', count: 1 }] }).haltReason).toBe(warning);
  expect(childStatusOf(result).haltReason).toBeUndefined();
});

test.each([
  ['v1.35.0', ["It is on its way to v1.35.0, past the fleet's v1.33.4."]],
  ['v1.34.0', ["It is on its way to v1.34.0, past the fleet's v1.33.4."]],
  ['v1.33.4', []],
])('a fleet does not lower the version of a Cluster that is on its way to %s', async (headingFor, notes) => {
  const details = { from: 'v1.33.4', to: 'v1.33.4', headingFor, hops: [] };
  const context = {
    plan: async () => ({ details, checks: [] }),
    settled: [],
    session: { settings: { workloads: {} } },
  };
  const narrowed = await narrow(context, { version: 'v1.33.4' });
  expect([narrowed.notes, 'exact' in narrowed]).toEqual([notes, notes.length === 0]);
});

test('a cluster that is past the target names the pools that are not', () => {
  const notes = (target, ...versions) =>
    notesIfAhead(
      versions.map((version, index) => ({ name: `group-${index}`, version })),
      target,
    );
  expect(notes('v1.33', 'v1.33.4', 'v1.31.0')).toBeUndefined();
  expect(notes('v1.32', 'v1.33.4', 'v1.32.0')).toHaveLength(1);
  expect(notes('v1.32.5', 'v1.33.4', 'v1.32.5', 'v1.31.0')[1]).toBe(
    'Below v1.32.5 until an upgrade to v1.33.4: group-2 (v1.31.0).',
  );
});
