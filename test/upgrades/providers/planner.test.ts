import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openCrd } from '../../../lab/samples/parts.js';
import { PROVIDER_TYPES } from '../../../src/config/provider-types.js';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { minorsBetween, parse } from '../../../src/lib/kubernetes-versions.js';
import { compareVersions } from '../../../src/lib/versions.js';
import { defaultCertManagerVersion } from '../../../src/upgrades/providers/cert-manager/default-version.js';
import { judgeIssuers } from '../../../src/upgrades/providers/cert-manager/issuers.js';
import { chooseVersion } from '../../../src/upgrades/providers/cert-manager/plan.js';
import { checkKubernetesVersion } from '../../../src/upgrades/providers/checks/platform.js';
import { inventoryOf } from '../../../src/upgrades/providers/inventory.js';
import { contractPlans, listAvailable } from '../../../src/upgrades/providers/plan/contracts.js';
import { alignRoutes, findRoute } from '../../../src/upgrades/providers/plan/route.js';

const CONTRACTS = ['v1alpha4', 'v1alpha4', 'v1beta1', 'v1beta1', 'v1beta2', 'v1beta2', 'v1'];
const contractOf = (version) => CONTRACTS[parse(version).minor];
const provider = (label, version) => ({
  label,
  name: label,
  type: label === 'core' ? 'CoreProvider' : 'AddonProvider',
  namespace: label,
  version,
});

/** Repositories in which minor N follows CONTRACTS[N]. */
function repositories(versions, { unreleased = [], dates = {} } = {}) {
  return {
    warnings: [],
    sourceOf: ({ label }) => label,
    versions: async ({ label }) => versions[label],
    publishedAt: async (_, version) => dates[version],
    releaseSeries: async (_, version) =>
      unreleased.includes(version)
        ? undefined
        : CONTRACTS.slice(0, parse(version).minor + 1).map((contract, minor) => ({ major: 1, minor, contract })),
  };
}

async function plansFor(installed, versions, options, policy) {
  const inventory = Object.entries(installed).map(([label, version]) => provider(label, version));
  return contractPlans(SHIPPED, await listAvailable(repositories(versions, options), inventory, policy));
}
const brief = (plans) =>
  plans.map(({ contract, providers, obstacle }) => [
    contract,
    ...providers.map(({ next }) => next),
    ...(obstacle ? ['blocked'] : []),
  ]);

describe('plans by contract', () => {
  test('a provider that is current and compatible never hides one; an incompatible one holds it back', async () => {
    const plans = await plansFor(
      { core: 'v1.2.0', addon: 'v1.3.0' },
      { core: ['v1.2.0', 'v1.3.1', 'v1.5.0', 'v1.6.0'], addon: ['v1.3.0'] },
    );
    expect(brief(plans)).toEqual([
      ['v1beta1', 'v1.3.1', undefined],
      ['v1beta2', 'v1.5.0', undefined],
      ['v1', 'v1.6.0', undefined, 'blocked'],
    ]);
  });

  test('a policy bounds the reach and the age, and an undated release counts as old', async () => {
    const versions = { core: ['v1.2.1', 'v1.2.2', 'v1.3.0', 'v2.2.0'] };
    const dates = { 'v1.2.2': new Date().toISOString() };
    expect(brief(await plansFor({ core: 'v1.2.0' }, versions, { dates }, { upTo: 'patch', minAge: '7d' }))).toEqual([
      ['v1beta1', 'v1.2.1'],
    ]);
    expect(brief(await plansFor({ core: 'v1.2.0' }, versions, { dates }, { upTo: 'minor' }))).toEqual([
      ['v1beta1', 'v1.3.0'],
    ]);
  });

  test('each next version is the highest stable, released one that fits the contract', async () => {
    const stable = fc.tuple(fc.nat(6), fc.nat(2)).map(([minor, patch]) => `v1.${minor}.${patch}`);
    const tags = fc.uniqueArray(
      fc.oneof(
        stable,
        stable,
        stable.map((each) => `${each}-rc.1`),
      ),
      { maxLength: 12 },
    );
    const property = fc.asyncProperty(
      stable,
      stable,
      tags,
      tags,
      fc.array(stable, { maxLength: 3 }),
      async (core, addon, coreTags, addonTags, unreleased) => {
        fc.pre(!unreleased.includes(core));
        const best = (from, all, fits) =>
          all
            .filter(
              (each) =>
                !each.includes('-') &&
                !unreleased.includes(each) &&
                compareVersions(each, from) > 0 &&
                fits(contractOf(each)),
            )
            .sort(compareVersions)
            .at(-1);
        const plans = await plansFor({ core, addon }, { core: coreTags, addon: addonTags }, { unreleased });
        const reachable = [...new Set(CONTRACTS)].filter(
          (each) => each === contractOf(core) || best(core, coreTags, (own) => own === each),
        );
        expect(plans.map(({ contract }) => contract)).toEqual(reachable);
        for (const { contract, providers } of plans) {
          expect(providers.map(({ next }) => next)).toEqual([
            best(core, coreTags, (own) => own === contract),
            best(addon, addonTags, (own) => own === contract || (contract === 'v1beta2' && own === 'v1beta1')),
          ]);
        }
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 300 });
  });
});

describe('routes', () => {
  /** Every `period` minors a release stores a new version, and keeps only the one before it. */
  const crdAt = (version, period) => {
    const newest = Math.floor(parse(version).minor / period) + 1;
    return openCrd({ group: 'example.com', kind: 'Thing', versions: [`v${newest - 1}`, `v${newest}`] });
  };

  test('every hop is within three minors and can read what the last one stored, and a route is found wherever one exists', async () => {
    const minors = fc.uniqueArray(fc.nat(14), { minLength: 2 }).map((all) => all.sort((a, b) => a - b));
    const property = fc.asyncProperty(minors, fc.integer({ min: 1, max: 5 }), async (all, period) => {
      const versions = all.map((minor) => `v1.${minor}.0`);
      const [from, to] = [versions[0], versions.at(-1)];
      const isSafe = (a, b) =>
        minorsBetween(a, b) <= 3 &&
        crdAt(b, period).spec.versions.some(({ name }) => name === crdAt(a, period).spec.versions[1].name);
      const allSafe = (path) => path.slice(1).every((version, index) => isSafe(path[index], version));
      const route = await findRoute({
        name: 'core',
        from,
        to,
        mostMinors: 3,
        crds: [crdAt(from, period)],
        versions: async () => versions,
        crdsOf: async (each) => [crdAt(each, period)],
      });
      expect(route.versions.at(-1)).toBe(to);
      expect(route.checks.length === 0).toBe(allSafe(versions));
      expect(allSafe([from, ...route.versions])).toBe(allSafe(versions));
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
  });

  test('the shorter ones end with the hop that ends the old contract', () => {
    expect(alignRoutes([['a1', 'a2', 'a3'], ['b1'], ['c1', 'c2']], 1)).toEqual([
      ['a1', 'c1'],
      ['a2', 'b1', 'c2'],
      ['a3'],
    ]);
  });

  test('end together', () => {
    expect(alignRoutes([['a1', 'a2', 'a3'], ['b1'], ['c1', 'c2']])).toEqual([['a1'], ['a2', 'c1'], ['a3', 'b1', 'c2']]);
  });
});

test('the inventory has all seven types, in provider order', () => {
  const records = PROVIDER_TYPES.map(({ type }) => ({
    apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
    kind: 'Provider',
    metadata: { name: 'any', namespace: type },
    type,
    providerName: type === 'CoreProvider' ? 'cluster-api' : 'x',
    version: 'v1.0.0',
  }));
  expect(inventoryOf(records.reverse()).map(({ label }) => label)).toEqual([
    ...[
      'cluster-api',
      'bootstrap-x',
      'control-plane-x',
      'infrastructure-x',
      'ipam-x',
      'runtime-extension-x',
      'addon-x',
    ],
  ]);
});

test.each([
  ['v1.30.0-eks-a737599', 'v1.11.3', 'pass'],
  ['v1.34.1+k3s1', 'v1.11.3', 'pass'],
  ['v1.29.9-gke.1', 'v1.11.3', 'fail'],
  ['v1.35.0', 'v1.11.3', 'warn'],
  ['v1.34.0', 'v1.99.0', 'unknown'],
  ['unreadable', 'v1.11.3', 'unknown'],
  ['v1.38.0', 'v1.14.9', 'warn'],
  ['v1.37.0', 'v1.14.2', 'pass'],
  ['v1.36.0', 'v1.12.0', 'warn'],
  ['v1.36.0', 'v1.12.8', 'pass'],
])('Kubernetes %s under Cluster API %s: %s', (server, core, level) =>
  expect(checkKubernetesVersion(SHIPPED, server, core).level).toBe(level),
);

describe("cert-manager's version", () => {
  test.each([
    ['v1.7.1', 'v1.14.4'],
    ['v1.10.10', 'v1.19.1'],
    ['v1.11.0-rc.0', 'v1.18.2'],
    ['v1.11.11', 'v1.20.2'],
    ['v1.15.0', 'v1.21.1'],
    [undefined, 'v1.21.1'],
  ])('for core %s is %s', (core, expected) => expect(defaultCertManagerVersion(core)).toBe(expected));

  test.each([
    [undefined, 'v1.20.2'],
    [{ upTo: 'patch' }, 'v1.16.5'],
    [{ upTo: 'patch', certManager: 'minor' }, 'v1.20.2'],
    [{ upTo: 'minor', certManager: 'none' }, 'v1.16.3'],
  ])('under the policy %j is %s', async (policy, expected) => {
    const releases = {
      config: { certManager: {} },
      versions: async () => ['v1.16.3', 'v1.16.5', 'v1.20.2'],
    };
    expect(await chooseVersion(releases, 'v1.16.3', 'v1.11.11', { policy })).toBe(expected);
  });
});

test.each([
  [{ status: 'True', observedGeneration: 2 }, 'done'],
  [{ status: 'True' }, 'done'],
  [{ status: 'True', observedGeneration: 1 }, 'waiting'],
  [{ status: 'False', reason: 'Pending', observedGeneration: 2 }, 'waiting'],
  [{ status: 'False', reason: 'Failed', observedGeneration: 1 }, 'waiting'],
  [{ status: 'False', reason: 'Failed', observedGeneration: 2 }, 'blocked'],
])('an issuer of generation 2 that says %j: %s', (condition, state) => {
  const issuer = {
    apiVersion: 'cert-manager.io/v1',
    kind: 'Issuer',
    metadata: { name: 'a', generation: 2 },
    status: { conditions: [{ type: 'Ready', ...condition }] },
  };
  expect(judgeIssuers([issuer], []).state).toBe(state);
});
