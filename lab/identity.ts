/** A real OpenID provider on loopback. Its login page asks only for a name. */
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import Provider from 'oidc-provider';

const LOGIN_PAGE = '<!doctype html><title>Log in</title><form><label>Name <input name="name"></label></form>';
const LASTS_SECONDS = 3600;

export interface IdentityOptions {
  /** Each person's groups, by name. Their address is `NAME@example.com`. */
  people: Record<string, string[]>;
  redirectUri: string;
}

export async function startIdentityProvider({ people, redirectUri }: IdentityOptions) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const [clientId, clientSecret] = ['pawl', randomBytes(16).toString('hex')];
  const provider = new Provider(issuer, {
    clients: [{ client_id: clientId, client_secret: clientSecret, redirect_uris: [redirectUri] }],
    jwks: { keys: [generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' })] },
    cookies: { keys: [clientSecret] },
    claims: { openid: ['sub'], profile: ['name'], email: ['email', 'email_verified'], groups: ['groups'] },
    // The provider's own pages load fonts from the internet.
    features: { devInteractions: { enabled: false } },
    ttl: Object.fromEntries(
      ['AccessToken', 'Grant', 'IdToken', 'Interaction', 'Session'].map((each) => [each, LASTS_SECONDS]),
    ),
    findAccount: (_, name) => ({
      accountId: name,
      claims: () => ({ sub: name, name, email: `${name}@example.com`, email_verified: true, groups: people[name] }),
    }),
  });
  const serve = provider.callback();

  server.on('request', async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', issuer);
    if (!pathname.startsWith('/interaction/')) return serve(request, response);
    const accountId = searchParams.get('name');
    if (accountId === null) return response.writeHead(200, { 'content-type': 'text/html' }).end(LOGIN_PAGE);
    if (!Object.hasOwn(people, accountId))
      return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId });
    grant.addOIDCScope('openid profile email groups');
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  return { issuer, clientId, clientSecret, stop: () => server.close().closeAllConnections() };
}
