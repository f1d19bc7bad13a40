import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { shortfallOf, whyNotCounted } from '../../src/api/approval.js';
import { LONGEST_STATEMENT } from '../../src/api/limits.js';
import { Access } from '../../src/console/access.js';
import { needsUserInfo, userOf } from '../../src/console/claims.js';
import { actOf } from '../../src/console/offers.js';
import { personOf, sign, verify } from '../../src/run/statement.js';
import { keyPair } from './keys.js';

const READING = { nameClaim: 'email', groupsClaim: 'groups' };
const TOKEN = { iss: 'https://login.example.com', sub: 'id' };
const GOOGLE = { iss: 'https://accounts.google.com', email_verified: true };
const ROLES = [
  { role: 'viewer', domains: ['Example.com'], labels: {} },
  { role: 'operator', groups: ['ops', '1001'], labels: {} },
  { role: 'approver', emails: ['Kim@example.com', 'kim@gmail.com'], labels: {} },
];

const read = (token, info = {}, reading = {}, roles = ROLES) =>
  userOf({ ...TOKEN, ...token }, info, { ...READING, ...reading }, roles);
const accessOf = (user) => new Access(user, ROLES, { clusters: [{ name: 'prod' }] });

test.each([
  ['a list', { groups: ['sales', 'ops', 1001, { ops: true }] }, {}, {}, ['ops', '1001']],
  ['the user info', {}, { groups: ['ops'] }, {}, ['ops']],
  ['the ID token before the user info', { groups: [] }, { groups: ['ops'] }, {}, []],
  ['one string', { groups: 'ops' }, {}, {}, ['ops']],
  ['one string, which is not split unasked', { groups: 'former ops,ops' }, {}, {}, []],
  ['one string with a separator', { groups: 'sales, ops' }, {}, { groupsSeparator: ',' }, ['ops']],
  [
    'a nested claim',
    { a: { b: 1 } },
    { a: { 'my.client': { c: ['ops'] } } },
    { groupsClaim: 'a.my.client.c' },
    ['ops'],
  ],
  ['a claim that is a URL', { 'https://a.example/g': ['ops'] }, {}, { groupsClaim: 'https://a.example/g' }, ['ops']],
])('groups come from %s', (_, token, info, reading, groups) => {
  expect(read(token, info, reading).groups).toEqual(groups);
});

describe('an address', () => {
  const email = 'kim@example.com';
  const both = ['viewer', 'approver'];
  test.each([
    ['that is verified', { email: 'KIM@Example.com', email_verified: true }, {}, both],
    ['that is verified in a string', { email, email_verified: 'true' }, {}, both],
    ['that only the user info calls verified', { email }, { email, email_verified: true }, both],
    ['of a colleague', { email: 'lee@example.com', email_verified: true }, {}, ['viewer']],
    ['that is not verified', { email, email_verified: false }, { email, email_verified: true }, []],
    ['that a string calls not verified', { email, email_verified: 'false' }, {}, []],
    ['beside another that is verified', { email }, { email: 'eve@example.org', email_verified: true }, []],
    ['beside a word about none', { email }, { email_verified: true }, []],
    ['from Entra', { email, preferred_username: email, xms_edov: true }, { email }, []],
    ['that only looks the same', { email: '\u212Aim@example.com', email_verified: true }, {}, ['viewer']],
    ['at a subdomain', { email: 'kim@x.example.com', email_verified: true }, {}, []],
    ['with two domains', { email: 'kim@example.com@example.org', email_verified: true }, {}, []],
    ["of an organisation's Google account", { ...GOOGLE, email, hd: 'example.com' }, {}, both],
    ['of a private Google account', { ...GOOGLE, email }, { email, email_verified: true }, []],
    ['of another organisation at Google', { ...GOOGLE, email: 'lee@example.com', hd: 'example.org' }, {}, []],
    ['at Gmail', { ...GOOGLE, email: 'kim@gmail.com' }, {}, both],
  ])('%s: %j and %j give %j', (_, token, info, roles) => {
    expect(accessOf(read(token, info)).clusters.flatMap((each) => each.roles)).toEqual(roles);
  });

  test('that the provider denies is not the name either', () => {
    const names = [{}, { email_verified: 'false' }, { xms_edov: false }].map((more) => read({ email, ...more }).name);
    expect(names).toEqual([email, 'id', 'id']);
  });
});

test('the user info is asked only for what the roles need and the ID token lacks', () => {
  const [byDomain, byGroup] = ROLES.map((each) => [each]);
  const asks = (more, roles) => needsUserInfo({ ...TOKEN, email: 'a@b', ...more }, READING, roles);
  expect([asks({}, byDomain), asks({}, byGroup)]).toEqual([true, true]);
  expect([asks({ email_verified: true }, byDomain), asks({ groups: [] }, byGroup)]).toEqual([false, false]);
});

test.each([
  [{ _claim_names: { groups: 'src1' } }, /too many.*Groups assigned to the application.*app roles/s],
  [{ hasgroups: true }, /too many/],
  [{}, /sent no groups.*oidc.groupsClaim/s],
  [{ groups: [], email: 'kim@example.com' }, /operator for this. The identity provider vouches for no e-mail address/],
])('a missing role says what was missing from %j', (token, why) => {
  expect(() => accessOf(read(token)).require('operator', ['prod'])).toThrow(why);
});

describe('a statement', () => {
  const { key, publicPem } = keyPair();
  const link = { publicKeys: [publicPem] };
  const act = { act: 'approve', run: 'run', plan: 'plan' };
  const signedBy = async (user) => (await verify(link, await sign(key, user, act), 'approve')).by;
  const account = (sub, email) => read({ sub, email, email_verified: true });

  test('makes one person of two accounts with one address, and two of those with no groups or address', async () => {
    const accounts = [account('a', 'kim@example.com'), account('b', 'KIM@example.com'), account('c'), account('d')];
    const [kim, kimAgain, lee, max] = await Promise.all(accounts.map(signedBy));
    const rules = [{ count: 2, notRequester: true }];
    expect(whyNotCounted(rules, [], kim, kimAgain)).toContain('asked for this run');
    expect(whyNotCounted(rules, [kim], lee, kimAgain)).toContain('has approved already');
    expect(shortfallOf(rules, [kim, kimAgain], lee)).toContain('1 more');
    expect(shortfallOf(rules, [lee, max], kim)).toBeUndefined();
    expect(whyNotCounted([{ ...rules[0], groups: ['ops'] }], [], lee, kim)).toContain('none of the groups');

    const wave = await sign(
      key,
      accounts[1],
      actOf({ type: 'upgradeFleet', run: 'fleet', clusters: [], requester: kim }, 'approve'),
    );
    const { act, by } = await verify(link, wave, 'approveWave');
    expect(whyNotCounted(rules, [], personOf(act.requester), by)).toContain('asked for this run');
  });

  test('of an earlier release, with no address, still verifies', async () => {
    const old = new SignJWT({ sub: 'a', name: 'kim', groups: ['ops'], ...act }).setIssuedAt();
    const statement = await old.setProtectedHeader({ alg: 'EdDSA', typ: 'pawl-statement+jwt' }).sign(key);
    expect((await verify(link, statement, 'approve')).by).toMatchObject({ verified: true, subject: 'a' });
  });

  test("of someone in 200 groups is short enough, and keeps an approver's", async () => {
    const groups = Array.from({ length: 200 }, () => randomUUID());
    const roles = [
      { role: 'viewer', groups },
      { role: 'approver', groups: groups.slice(-1) },
    ];
    const by = await signedBy(read({ groups }, {}, {}, roles));
    expect(by.statement.length).toBeLessThanOrEqual(LONGEST_STATEMENT);
    expect(by.groups).toContain(groups.at(-1));
  });
});
