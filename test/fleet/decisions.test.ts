import { describe, expect, test } from 'vitest';
import { parseInput } from '../../src/api/parse.js';
import { fleetWorkflowIdOf, upgradeFleetSchema } from '../../src/fleet/input.js';
import { childStatusOf, keyOfMember } from '../../src/fleet/state.js';
import { resolveWaves } from '../../src/fleet/waves.js';
import { Chooser } from '../../src/upgrades/providers/fleet-versions.js';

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

describe('with v1.11.1 settled, a later cluster', () => {
  test.each([
    ['gets it, though a newer release is out', 'any', 'v1.10.0', 'v1.11.2', 'v1.11.1', []],
    ['gets it, though its own plan failed', 'any', 'v1.10.0', undefined, 'v1.11.1', []],
    ['that is ahead stays', 'any', 'v1.12.0', 'v1.12.1', 'v1.12.0', []],
    ['on that minor gets it as its patch', 'patch', 'v1.11.0', 'v1.11.2', 'v1.11.1', []],
    ['on another minor settles the patch of its own', 'patch', 'v1.10.0', 'v1.10.1', 'v1.10.1', ['v1.10.1']],
    ['is not carried beyond its own contract', 'own', 'v1.9.0', 'v1.10.1', 'v1.10.1', ['v1.10.1']],
  ])('%s', (_, reach, installed, own, chosen, settles) => {
    const chooser = new Chooser([{ name: 'core', version: 'v1.11.1' }]);
    expect(chooser.choose({ name: 'core', installed, own }, reach)).toBe(chosen);
    expect(chooser.resolved.map(({ version }) => version)).toEqual(settles);
  });
});

test('a result of release 0.1.0, which tells of rolled Machines only in a warning, still halts a fleet', () => {
  const warning = 'Machines began to roll unasked; created or deleted during the run: 1 in default/web.';
  const result = { outcome: 'done', run: 'providers-1', message: 'Done.' };
  expect(childStatusOf({ ...result, warnings: ['Another.', warning] }).surprise).toBe(warning);
  expect(childStatusOf({ ...result, warnings: ['Another.'] }).surprise).toBeUndefined();
});
