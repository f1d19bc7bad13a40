import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { shortfallOf, whyNotCounted } from '../../src/api/approval.js';
import { loadWorkerConfig } from '../../src/config/worker-config.js';
import { Access } from '../../src/console/access.js';
import { loadSettings } from '../../src/console/config.js';
import { Seals, secondsFromNow } from '../../src/console/sessions.js';
import { verifiedRequester } from '../../src/run/approvals.js';
import { digestOfRequest, sign } from '../../src/run/statement.js';
import { inputOf, TARGETS } from '../../web/src/planning/targets.js';
import { keyPair } from './keys.js';

const ANNA = { sub: 'anna', name: 'anna', groups: ['sre'] };
const { key, pem, publicPem } = keyPair();

test('rules are met only by enough different, verified people of their groups, and an approval counts only if it helps', () => {
  const groups = fc.subarray(['sre', 'security']);
  const person = fc.record({ subject: fc.constantFrom('a', 'b', 'c', 'd'), verified: fc.boolean(), groups });
  const rule = fc.record({
    count: fc.integer({ min: 1, max: 3 }),
    groups: groups.map((some) => (some.length > 0 ? some : undefined)),
    notRequester: fc.boolean(),
  });
  const property = fc.property(
    fc.array(rule, { minLength: 1, maxLength: 2 }),
    fc.array(person),
    person,
    (rules, people, requester) => {
      const isMet = ({ count, groups: wanted, notRequester }) => {
        const left = people
          .filter((each) => each.verified && (wanted?.some((group) => each.groups.includes(group)) ?? true))
          .filter(({ subject }) => !notRequester || (requester.verified && subject !== requester.subject));
        return new Set(left.map(({ subject }) => subject)).size >= count;
      };
      const counted = [];
      for (const each of people) if (!whyNotCounted(rules, counted, requester, each)) counted.push(each);
      expect(shortfallOf(rules, people, requester) === undefined).toBe(rules.every(isMet));
      expect(shortfallOf(rules, counted, requester)).toBe(shortfallOf(rules, people, requester));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a signed request holds for its input and for ten minutes, and a schedule's for that schedule's runs", async () => {
  const input = { cluster: 'prod', contract: 'v1beta2' };
  const requesterOf = async ({ standing, type = 'upgradeProviders', minutes = 0, more, scheduled = true }) => {
    const act = { act: 'request', request: digestOfRequest('upgradeProviders', input), standing };
    const signed = { ...input, ...more, signed: { request: await sign(key, ANNA, act) } };
    const startedAt = new Date(Date.now() + minutes * 60_000).toISOString();
    const link = { publicKeys: [keyPair().publicPem, publicPem] };
    return (await verifiedRequester(link, type, signed, startedAt, async () => scheduled))?.name;
  };
  for (const good of [{}, { minutes: 9 }, { minutes: 99_999, standing: true }])
    expect(await requesterOf(good)).toBe('anna');
  for (const bad of [{ minutes: 11 }, { type: 'rollbackUpgrade' }, { more: { waive: ['gitops'] }, standing: true }])
    expect(await requesterOf(bad)).toBeUndefined();
  expect(await requesterOf({ standing: true, scheduled: false })).toBeUndefined();
});

test('a seal opens only with its key, as its kind, and until it ends', async () => {
  const seal = (ms) => new Seals(key).seal('session', ANNA, secondsFromNow(ms));
  expect(await new Seals(key).open('session', await seal(60_000))).toMatchObject(ANNA);
  expect(await new Seals(key).open('code', await seal(60_000))).toBeUndefined();
  expect(await new Seals(key).open('session', await seal(-2000))).toBeUndefined();
  expect(await new Seals(keyPair().key).open('session', await seal(60_000))).toBeUndefined();
});

test('a role for some labels covers no other cluster, no unknown one, and no fleet that reaches further', () => {
  const clusters = [{ name: 'dev', labels: { env: 'dev' } }, { name: 'prod' }];
  const access = new Access(ANNA, [{ role: 'operator', groups: ['sre'], labels: { env: 'dev' } }], { clusters });
  expect(access.clusters).toMatchObject([{ name: 'dev', roles: ['viewer', 'operator'] }]);
  for (const names of [['prod'], ['other'], ['dev', 'prod'], []]) expect(access.may('viewer', names)).toBe(false);
});

describe('configuration', () => {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-console-'));
  afterAll(() => rmSync(dir, { recursive: true }));
  const written = (name, text) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  };
  const TEAM = {
    version: 1,
    url: 'https://pawl.example.com',
    signingKey: written('key.pem', pem),
    oidc: { issuer: 'https://login.example.com', clientId: 'pawl' },
    roles: [{ role: 'viewer', groups: ['staff'] }],
  };

  test.each([
    [{ roles: [] }, /needs url, signingKey and roles/],
    [{ roles: [{ role: 'viewer' }] }, /needs groups, emails or domains/],
    [{ roles: [{ role: 'operator', domains: ['example.com'] }] }, /only for the role viewer/],
    [{ roles: [{ role: 'viewer', emails: ['*@example.com'] }] }, /a whole address/],
    [{ oidc: { ...TEAM.oidc, clientAuthentication: 'client_secret_post' } }, /clientSecretFromEnv/],
    [{ oidc: { ...TEAM.oidc, issuer: 'https://login.microsoftonline.com/common/v2.0' } }, /your tenant's id/],
    [{ oidc: undefined }, /need oidc/],
    [{ url: 'http://pawl.example.com' }, /expected https/],
    [{ url: 'https://example.com/pawl' }, /no path/],
    [{ signingKey: written('public.pem', publicPem) }, /not an Ed25519 private key/],
    [{ oidc: { ...TEAM.oidc, clientSecretFromEnv: 'SECRET' } }, /SECRET.* is not set/],
  ])("the console's with %j is refused", async (change, cause) => {
    await expect(loadSettings(written('console.json', JSON.stringify({ ...TEAM, ...change })), {})).rejects.toThrow(
      cause,
    );
  });

  test("may name all of Entra's tenants only where roles go by groups' object ids", async () => {
    const roles = [{ role: 'viewer', groups: ['0f8fad5b-d9cb-469f-a165-70867728950e'] }];
    const load = (tenant, groupsClaim) => {
      const oidc = { ...TEAM.oidc, issuer: `https://login.microsoftonline.com/${tenant}/v2.0`, groupsClaim };
      return loadSettings(written('entra.json', JSON.stringify({ ...TEAM, oidc, roles })), {});
    };
    await expect(load('organizations', 'groups')).resolves.toMatchObject({ roles });
    await expect(load('organizations', 'roles')).rejects.toThrow(/your tenant's id/);
    await expect(load('7c9e6679-7425-40de-944b-e07fc1f90ae7', 'roles')).resolves.toMatchObject({ roles });
  });

  test('is read as Windows saves it, with a number for a group', async () => {
    const lines = Object.entries({ ...TEAM, roles: [{ role: 'viewer', groups: [1001] }] }).map(
      ([name, value]) => `${name}: ${JSON.stringify(value)}`,
    );
    written('crlf.pem', `\uFEFF${pem.replaceAll('\n', '\r\n')}`);
    const text = `\uFEFF${lines.join('\r\n').replace('key.pem', 'crlf.pem')}`;
    const settings = await loadSettings(written('windows.yaml', Buffer.from(text, 'utf16le')), {});
    expect([settings.roles[0].groups, settings.key.equals(key)]).toEqual([['1001'], true]);
  });

  test.each([
    ['rules with no key', { approvals: [{}] }, /publicKeys/],
    ['a private key', { console: { publicKeys: [pem] } }, /expected an Ed25519 public key/],
  ])("the worker's is refused for %s", async (_, more, cause) => {
    const path = written('pawl.json', JSON.stringify({ version: 1, clusters: { prod: {} }, ...more }));
    await expect(loadWorkerConfig({ path, env: {} })).rejects.toThrow(cause);
  });
});

test("a form becomes a workflow's input, also for a cluster with a slash in its name", () => {
  const input = (type, row, form) =>
    inputOf(
      TARGETS.find((each) => each.type === type),
      row,
      form,
    );
  expect(input('upgradeWorkloadCluster', 'eu/prod/shop/web', { waive: 'a, b' })).toEqual({
    cluster: 'eu/prod',
    namespace: 'shop',
    name: 'web',
    version: 'latest-patch',
    waive: ['a', 'b'],
  });
  expect(input('upgradeWorkloadCluster', 'a/b/c', { repair: 'yes' })).toMatchObject({
    version: 'latest-patch',
    repair: true,
  });
  expect(input('upgradeWorkloadCluster', 'a/b/c', { class: 'v2', repair: '' })).toEqual({
    cluster: 'a',
    namespace: 'b',
    name: 'c',
    class: 'v2',
  });
  expect(input('upgradeProviders', 'a/b/c', { providers: 'cluster-api:v1.11.1' })).toEqual({
    cluster: 'a/b/c',
    providers: { 'cluster-api': 'v1.11.1' },
  });
});
