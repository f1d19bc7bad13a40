import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startIdentityProvider } from '../../lab/identity.js';
import { DEX, KEYCLOAK, PASSWORD, startDex, startKeycloak } from '../../lab/real/identity.js';
import { programOf } from '../../lab/real/programs.js';
import { freePort } from '../../src/lib/tools/process.js';
import { authority, certificateFor, proxyTo, serve } from '../releases/servers.js';
import { runCli, startCli } from '../support/cli.js';
import { CLIENT, consoleBefore, fileWith } from './alone.js';
import { buildPages, CHROMIUM, expectAccessible, newTab, startBrowser } from './browser.js';
import { clientOf } from './support.js';

const PEOPLE = { olga: ['ops', 'sales'], anna: [], eve: [] };
const ROLES = [
  { role: 'operator', groups: ['ops'] },
  { role: 'approver', emails: ['anna@example.com', 'eve@example.com'] },
];

const dir = mkdtempSync(join(tmpdir(), 'pawl-login-'));
afterAll(() => rmSync(dir, { recursive: true }));

test('pawl login goes through HTTPS_PROXY, and says that it needs SSL_CERT_FILE', async () => {
  const body = { token: 'a', name: 'olga', expiresAt: 'later' };
  const server = await serve(() => ({ body }), await certificateFor('pawl.test'));
  const env = {
    PAWL_HOME: join(dir, 'proxied'),
    HTTPS_PROXY: (await proxyTo(server.port)).url,
    NO_PROXY: 'other.test',
  };
  const logIn = async (more) => (await runCli(['login', 'https://pawl.test'], { env: { ...env, ...more } })).text;
  expect(await logIn({})).toContain('SSL_CERT_FILE');
  expect(await logIn({ SSL_CERT_FILE: fileWith(authority.cert) })).toContain('Logged in as olga');
});

describe.skipIf(!CHROMIUM)('in a browser (skipped where chromium is not on PATH)', { timeout: 300_000 }, () => {
  let pages;
  let browser;

  beforeAll(async () => {
    [pages, browser] = await Promise.all([buildPages(dir), startBrowser()]);
  });
  afterAll(() => browser?.close());

  async function consoleWith(start) {
    const port = await freePort();
    const redirectUri = `http://127.0.0.1:${port}/auth/callback`;
    const provider = await start({ people: PEOPLE, unverified: ['eve'], client: CLIENT, redirectUri, dir });
    onTestFinished(provider.stop);
    const { issuer, clientId = CLIENT.id, clientSecret = CLIENT.secret } = provider;
    return (await consoleBefore({ issuer, clientId }, ROLES, { port, pages, env: { SECRET: clientSecret } })).url;
  }

  async function atProvider(url) {
    const page = await newTab(browser);
    await page.goto(url);
    await page.getByRole('link', { name: 'Log in' }).click();
    return page;
  }

  test("a failed login is a page that has the provider's words as text, and leads to another try", async () => {
    const url = await consoleWith(startIdentityProvider);
    const page = await newTab(browser);
    const begun = await page.request.get(`${url}/auth/login`, { maxRedirects: 0 });
    const state = new URL(begun.headers().location).searchParams.get('state');
    const words = '<img src=x onerror="throw 1"> & <b>not assigned</b>';
    await page.goto(
      `${url}/auth/callback?${new URLSearchParams({ state, error: 'access_denied', error_description: words })}`,
    );
    await page.getByRole('alert').getByText(words).waitFor();
    await expectAccessible(page);
    await page.getByRole('link', { name: 'Log in again' }).click();
    await page.getByLabel('Name').fill('olga');
    await page.keyboard.press('Enter');
    await page.getByText('olga@example.com').first().waitFor({ state: 'attached' });
  });

  for (const [program, start] of [
    [DEX, startDex],
    [KEYCLOAK, startKeycloak],
  ]) {
    const name = program.replace(':', '@');
    test.skipIf(!programOf(program))(`through ${name} (skipped where PAWL_LAB_PROGRAMS lacks it)`, async () => {
      const url = await consoleWith(start);
      const logIn = async (person, link = `${url}/login/${'a'.repeat(43)}`) => {
        const page = await atProvider(link);
        await page.locator('#login, #username').fill(`${person}@example.com`);
        await page.locator('#password').fill(PASSWORD);
        await page.keyboard.press('Enter');
        await page.getByRole('button', { name: 'Show the code' }).click();
        return page;
      };
      const clustersOf = async (person) => (await (await logIn(person)).request.get(`${url}/api/clusters`)).json();
      expect((await clustersOf('anna')).clusters[0].roles).toEqual(['viewer', 'approver']);
      expect((await clustersOf('eve')).message).toContain('vouches for no e-mail address');

      const home = join(dir, name);
      const command = startCli(['login', url], { env: { PAWL_HOME: home }, typed: true });
      await command.says(/\/login\/[\w-]{43}/);
      const page = await logIn('olga', /http\S+/.exec(command.output.stderr)[0]);
      command.type(`${await page.getByLabel('Paste this code').inputValue()}\n`);
      expect((await command.ended).text).toContain('Logged in as olga@example.com');
      const { token } = JSON.parse(readFileSync(join(home, 'login.json'), 'utf8'));
      expect((await clientOf(url, token).ask('/api/clusters')).clusters[0].roles).toEqual(['viewer', 'operator']);
    });
  }
});
