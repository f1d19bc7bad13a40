/** Dex and Keycloak on loopback, each set up as the guide to logging in says. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, spawnTethered } from '../../src/lib/tools/process.js';
import type { IdentityOptions } from '../identity.js';
import { waitUntilUp } from '../wait.js';
import { programOf } from './programs.js';

export const DEX = 'dex:v2.45.1';
export const KEYCLOAK = 'keycloak:26.7.3';

/** Everyone's. */
export const PASSWORD = 'lab password';
const PASSWORD_IN_BCRYPT = '$2b$10$3ce15Bxnu9egQqlK2qSbquXiK7Ksv7IDdODKIt5Gc9I9voXPz55aK';

interface Options extends IdentityOptions {
  client: { id: string; secret: string };
  /** Those whose address is not verified. */
  unverified: string[];
  dir: string;
}

function accountsOf({ people, unverified }: Options) {
  return Object.entries(people).map(([username, groups]) => ({
    username,
    groups,
    email: `${username}@example.com`,
    emailVerified: !unverified.includes(username),
  }));
}

async function start(name: string, program: string, args: string[], issuer: string, env = {}) {
  const server = spawnTethered(program, args, { env });
  const discover = () => fetch(`${issuer}/.well-known/openid-configuration`).catch(() => undefined);
  await waitUntilUp(name, server, async () => (await discover())?.ok ?? false);
  return server;
}

export async function startDex(options: Options) {
  const { client, redirectUri, dir } = options;
  const address = `127.0.0.1:${await freePort()}`;
  const issuer = `http://${address}/dex`;
  const config = {
    issuer,
    web: { http: address },
    storage: { type: 'memory' },
    oauth2: { skipApprovalScreen: true },
    staticClients: [{ ...client, name: 'pawl', redirectURIs: [redirectUri] }],
    enablePasswordDB: true,
    staticPasswords: accountsOf(options).map((each) => ({ ...each, userID: each.username, hash: PASSWORD_IN_BCRYPT })),
  };
  writeFileSync(join(dir, 'dex.json'), JSON.stringify(config));
  const server = await start('Dex', programOf(DEX) ?? '', ['serve', join(dir, 'dex.json')], issuer);
  return { issuer, stop: server.kill };
}

/** The realm has a scope `groups` for another client, so discovery lists one that this client is refused. */
export async function startKeycloak(options: Options) {
  const { client, people, redirectUri } = options;
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const server = await start(
    'Keycloak',
    join(programOf(KEYCLOAK) ?? '', 'bin', 'kc.sh'),
    ['start-dev', '--db=dev-mem', '--http-host=127.0.0.1', `--http-port=${port}`],
    `${url}/realms/master`,
    { KC_BOOTSTRAP_ADMIN_USERNAME: 'admin', KC_BOOTSTRAP_ADMIN_PASSWORD: PASSWORD },
  );
  const body = new URLSearchParams({
    grant_type: 'password',
    client_id: 'admin-cli',
    username: 'admin',
    password: PASSWORD,
  });
  const login = await fetch(`${url}/realms/master/protocol/openid-connect/token`, { method: 'POST', body });
  const { access_token: token } = (await login.json()) as { access_token: string };
  const create = async (path: string, object: object) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const answer = await fetch(`${url}/admin/${path}`, { method: 'POST', headers, body: JSON.stringify(object) });
    if (!answer.ok) throw new Error(`Keycloak answered ${path} with ${await answer.text()}`);
  };
  const mapper = {
    name: 'groups',
    protocol: 'openid-connect',
    protocolMapper: 'oidc-group-membership-mapper',
    config: { 'claim.name': 'groups', 'full.path': 'false', 'id.token.claim': 'true' },
  };
  await create('realms', {
    realm: 'team',
    enabled: true,
    groups: [...new Set(Object.values(people).flat())].map((name) => ({ name })),
    clients: [{ clientId: client.id, secret: client.secret, redirectUris: [redirectUri], protocolMappers: [mapper] }],
    users: accountsOf(options).map((each) => ({
      ...each,
      enabled: true,
      firstName: each.username,
      lastName: 'Lab',
      credentials: [{ type: 'password', value: PASSWORD }],
    })),
  });
  await create('realms/team/client-scopes', { name: 'groups', protocol: 'openid-connect' });
  return { issuer: `${url}/realms/team`, stop: server.kill };
}
