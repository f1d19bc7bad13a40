/** The console before providers that answer as the documentation of each says. */
import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Seals, secondsFromNow } from '../../src/console/sessions.js';
import { authority, certificateFor, proxyTo, serve } from '../releases/servers.js';
import { CLIENT, consoleBefore, fileWith } from './alone.js';
import { clientOf } from './support.js';

const STANDARD = ['openid', 'profile', 'email'];
const ACCESS_TOKEN = 'an-access-token';
const OPS = [{ role: 'operator', groups: ['ops'] }];
const json = (body, status = 200, more = {}) => ({
  status,
  body,
  headers: { 'content-type': 'application/json', ...more },
});
const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/** It has the `scopes`, lists what `listed` says, and takes the client's secret only by `method`. */
async function provider({ scopes = STANDARD, listed = {}, method = 'basic', claims = {}, info, refusal, host, tls }) {
  const asked = [];
  const server = await serve(({ path, body, headers }) => {
    if (path === '/.well-known/openid-configuration') {
      const [authorization_endpoint, token_endpoint, userinfo_endpoint] = ['authorize', 'token', 'userinfo'].map(
        (name) => `${issuer}${listed.under ?? ''}/${name}`,
      );
      return json({
        issuer,
        authorization_endpoint,
        token_endpoint,
        userinfo_endpoint,
        scopes_supported: scopes,
        ...listed,
      });
    }
    if (path.endsWith('/userinfo')) return info?.error ? json(info, 401) : json({ sub: 'kim', ...info });
    const form = new URLSearchParams(body);
    const sent = {
      // It undoes no escaping.
      basic: headers.authorization === `Basic ${btoa(`${CLIENT.id}:${CLIENT.secret}`)}`,
      post: form.get('client_secret') === CLIENT.secret && !headers.authorization,
      none: form.get('client_id') === CLIENT.id && !form.has('client_secret') && !headers.authorization,
    };
    if (!sent[method])
      return json({ error: 'invalid_client', error_description: 'Who are you?' }, 401, {
        'www-authenticate': 'Basic realm="a"',
      });
    if (refusal) return refusal;
    const groups = asked.at(-1).includes('groups') ? ['ops'] : undefined;
    const token = {
      iss: issuer,
      aud: CLIENT.id,
      sub: 'kim',
      iat: 1,
      exp: secondsFromNow(60_000),
      nonce: form.get('code'),
    };
    const id_token = `${part({ alg: 'RS256' })}.${part({ ...token, email: 'kim@example.com', groups, ...claims })}.a`;
    return json({ id_token, access_token: ACCESS_TOKEN, token_type: 'bearer' });
  }, tls);
  const issuer = host ? `https://${host}` : server.url;
  /** What a browser is sent back with. */
  const authorize = (query) => {
    asked.push(query.get('scope').split(' '));
    const isKnown = asked.at(-1).every((scope) => scopes.includes(scope));
    return { state: query.get('state'), ...(isKnown ? { code: query.get('nonce') } : { error: 'invalid_scope' }) };
  };
  return { ...server, issuer, asked, authorize };
}

async function logIn(idp, { oidc, roles = OPS, env, answer } = {}) {
  const { url, settings } = await consoleBefore({ issuer: idp.issuer, ...oidc }, roles, { env });
  let response = await fetch(`${url}/auth/login`, { redirect: 'manual' });
  const cookie = () => response.headers.getSetCookie().at(-1)?.split(';')[0] ?? '';
  while (response.headers.get('location')?.startsWith(idp.issuer)) {
    const query = new URLSearchParams({
      ...idp.authorize(new URL(response.headers.get('location')).searchParams),
      ...answer,
    });
    response = await fetch(`${url}/auth/callback?${query}`, { redirect: 'manual', headers: { cookie: cookie() } });
  }
  const { body } = await clientOf(url, cookie().split('=')[1]).send('/api/clusters');
  return {
    url,
    settings,
    response,
    cookie: cookie(),
    text: await response.text(),
    roles: body.clusters?.[0].roles,
    body,
  };
}

const OPERATOR = ['viewer', 'operator'];

describe('the scope groups', () => {
  const ALL = [...STANDARD, 'groups'];
  const always = { groups: ['ops'] };
  test.each([
    ['is not asked of Entra, which does not list it', { claims: always }, [STANDARD]],
    ['is asked of Dex, which lists it', { scopes: ALL }, [ALL]],
    ['is asked where none are listed', { scopes: ALL, listed: { scopes_supported: undefined } }, [ALL]],
    [
      "is asked of Okta's custom server",
      { scopes: ALL, listed: { scopes_supported: STANDARD, under: '/oauth2/a/v1' } },
      [ALL],
    ],
    [
      "is dropped where Keycloak's realm has it and the client does not",
      { listed: { scopes_supported: ALL }, claims: always },
      [ALL, STANDARD],
    ],
  ])('%s', async (_, options, asked) => {
    const idp = await provider(options);
    expect([(await logIn(idp)).roles, idp.asked]).toEqual([OPERATOR, asked]);
  });

  test('is not dropped where the configuration names it', async () => {
    const idp = await provider({});
    expect((await logIn(idp, { oidc: { scopes: ['groups'] } })).text).toMatch(/invalid_scope.*oidc.scopes/s);
    expect(idp.asked).toEqual([['openid', 'groups']]);
  });
});

describe('the client', () => {
  const methods = (...names) => ({
    token_endpoint_auth_methods_supported: names.map((each) => `client_secret_${each}`),
  });
  const claims = { groups: ['ops'] };
  test.each([
    ['basic', {}, {}],
    ['basic', methods('post', 'basic'), {}],
    ['post', methods('jwt', 'post'), {}],
    ['none', methods('basic'), { clientSecretFromEnv: undefined }],
  ])('logs in by %s with %j and %j', async (method, listed, oidc) => {
    expect((await logIn(await provider({ method, listed, claims }), { oidc })).roles).toEqual(OPERATOR);
  });

  test('that is registered for another method is told the setting, which works', async () => {
    const idp = await provider({ method: 'post', listed: methods('basic', 'post'), claims });
    expect((await logIn(idp)).text).toMatch(/Who are you\? \(invalid_client\).*oidc.clientAuthentication/s);
    expect((await logIn(idp, { oidc: { clientAuthentication: 'client_secret_post' } })).roles).toEqual(OPERATOR);
  });
});

describe('a failure', () => {
  const error_description = `AADSTS50105: not assigned.\r\nSecret: ${CLIENT.secret}`;
  const shown = 'AADSTS50105: not assigned. Secret: [redacted] (access_denied)';
  const denied = { error: 'access_denied', error_description };

  test.each([
    ['the redirect', {}, denied],
    ['the token endpoint', { refusal: json(denied, 400) }, {}],
    ['a token endpoint that is down', { refusal: json(denied, 503, { 'retry-after': '1' }) }, {}],
  ])("has the provider's words from %s", async (_, options, answer) => {
    const { text, roles } = await logIn(await provider(options), { answer });
    expect([text, roles]).toEqual([expect.stringContaining(shown), undefined]);
  });

  test('does not show the code or the token that the provider quotes', async () => {
    const quoting = (text) => ({ error: 'invalid', error_description: `Not valid: ${text}` });
    const code = await logIn(await provider({ refusal: json(quoting('a-code'), 400) }), { answer: { code: 'a-code' } });
    const token = await logIn(await provider({ info: quoting(ACCESS_TOKEN) }));
    for (const { text } of [code, token]) expect(text).toContain('Not valid: [redacted] (invalid)');
  });

  test('shows no words from a link that is not the answer to this login', async () => {
    const { text } = await logIn(await provider({}), { answer: { ...denied, state: 'other' } });
    expect(text).toContain('not begun in this browser');
    expect(text).not.toContain('AADSTS');
  });

  test('names the issuer that the provider calls itself, or the claim that is wrong', async () => {
    const renamed = await provider({ listed: { issuer: 'https://idp.test/v2.0' } });
    expect((await logIn(renamed)).text).toMatch(/calls itself https:..idp.test.v2.0.*oidc.issuer/s);
    expect((await logIn(await provider({ claims: { exp: 1 } }))).text).toContain('expiration time');
  });
});

test('discovery, tokens and user info go through HTTPS_PROXY, and trust SSL_CERT_FILE', async () => {
  const idp = await provider({ host: 'idp.test', tls: await certificateFor('idp.test'), info: { groups: 'ops' } });
  const env = { HTTPS_PROXY: (await proxyTo(idp.port)).url };
  expect((await logIn(idp, { env })).text).toContain('SSL_CERT_FILE');
  expect((await logIn(idp, { env: { ...env, SSL_CERT_FILE: fileWith(authority.cert) } })).roles).toEqual(OPERATOR);
  expect(idp.requests.map(({ path }) => path)).toEqual(['/.well-known/openid-configuration', '/token', '/userinfo']);
});

test('an outage on another task queue is not over because the usual worker answers', async () => {
  const { url, cookie } = await logIn(await provider({ claims: { groups: ['ops'] } }));
  const ready = async (query) => (await clientOf(url, cookie.split('=')[1]).send(`/api/ready${query}`)).status;
  expect(await Promise.all(['', '?taskQueue=pawl', '?taskQueue=edge'].map(ready))).toEqual([200, 200, 503]);
});

describe('a session', () => {
  const guids = (length) => Array.from({ length }, () => randomUUID());

  test('fits into a cookie with 200 groups that all have a role, and the longest of names', async () => {
    const groups = guids(200);
    const claims = { groups, email: `${'k'.repeat(242)}@example.com`, email_verified: true };
    const roles = [
      { role: 'viewer', groups },
      { role: 'operator', groups: groups.slice(-1) },
      { role: 'approver', groups: guids(1) },
    ];
    const session = await logIn(await provider({ claims }), { roles });
    expect(session.cookie.length).toBeLessThan(4096);
    expect(session.roles).toEqual(OPERATOR);
  });

  test('that a browser would drop is refused', async () => {
    const groups = guids(400);
    const { text } = await logIn(await provider({ claims: { groups } }), { roles: [{ role: 'viewer', groups }] });
    expect(text).toContain('Name fewer groups');
  });

  test("says why Entra's overage gives no role, and app roles are a way out", async () => {
    const idp = await provider({ claims: { _claim_names: { groups: 'src1' }, roles: ['ops'] } });
    const [{ message, remedy }] = (await logIn(idp)).body.causes;
    expect([message, remedy]).toEqual([
      expect.stringContaining('too many'),
      expect.stringMatching(/^In Entra.*groupsClaim to roles/),
    ]);
    expect((await logIn(idp, { oidc: { groupsClaim: 'roles' } })).roles).toEqual(OPERATOR);
  });

  test('of an earlier release keeps its groups', async () => {
    const { url, settings } = await consoleBefore({ issuer: 'http://127.0.0.1' }, OPS);
    const old = await new Seals(settings.key).seal(
      'session',
      { sub: 'a', name: 'a', groups: ['ops'] },
      secondsFromNow(60_000),
    );
    expect((await clientOf(url, old).ask('/api/clusters')).clusters[0].roles).toEqual(OPERATOR);
  });
});
