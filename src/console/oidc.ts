/** The authorization code flow, with PKCE. The provider's tokens are used once, here, and kept nowhere. */
import * as oidc from 'openid-client';
import { messageOf, Refusal, refusal } from '../api/errors.js';
import { say, type Text } from '../api/reasons.js';
import { dig, parseJson } from '../lib/json.js';
import { keptFor } from '../lib/kept.js';
import { fetchWith, type Sent } from '../lib/net/fetch.js';
import { bodyOf, type HttpResponse, SourceError } from '../lib/net/http.js';
import { basicAuthorization } from '../lib/text/url.js';
import { groupsIn, type IdToken, needsUserInfo, type User, userOf } from './claims.js';
import type { OidcConfig, Settings } from './config.js';

export interface PendingLogin {
  state: string;
  nonce: string;
  verifier: string;
  /** The scope `groups` was asked for, though the configuration does not name it. */
  guessed?: boolean;
}

const DISCOVERY_FRESH_MS = 60_000;
const LONGEST_DESCRIPTION = 600;
const SCOPES = ['openid', 'profile', 'email'];
/** Such a server lists a scope of its own only if that is marked as public. */
const OKTA_CUSTOM_SERVER = /\/oauth2\/[^/]+\/v1\/authorize$/;

const TRY_AGAIN = "Try again. If it fails again, check oidc in the console's configuration.";
const CHECK_CLIENT =
  "Check oidc.clientId and its secret in the console's configuration, and set oidc.clientAuthentication to the method that the client is registered with.";
/** By the provider's `error`. */
const REMEDIES = new Map([
  ['access_denied', 'If you did not cancel it, ask to be let into this application at the identity provider.'],
  ['invalid_scope', "Set oidc.scopes in the console's configuration to those that the client may ask for."],
  ['invalid_client', CHECK_CLIENT],
  ['unauthorized_client', CHECK_CLIENT],
]);

export class IdentityProvider {
  /** On first use, so that the console starts while the provider is away. */
  private readonly discover = keptFor(DISCOVERY_FRESH_MS, () => {
    const { issuer, clientId } = this.config;
    return oidc.discovery(new URL(issuer), clientId, undefined, this.authenticate, {
      [oidc.customFetch]: fetchWith({ env: this.settings.env }, (response, sent) => this.contentOf(response, sent)),
      // The configuration admits plain HTTP only on loopback.
      execute: issuer.startsWith('http:') ? [oidc.allowInsecureRequests] : [],
    });
  });

  constructor(
    private readonly config: OidcConfig,
    private readonly settings: Pick<Settings, 'clientSecret' | 'roles' | 'env'>,
    private readonly callback: URL,
  ) {}

  async begin({ mayGuess = true } = {}): Promise<{ url: URL; pending: PendingLogin }> {
    const server = await this.discover().catch(failed);
    const { scopes } = this.config;
    const guessed =
      mayGuess && !scopes && groupsIn(this.settings.roles).length > 0 && mayKnowGroups(server.serverMetadata());
    const [state, nonce, verifier] = [oidc.randomState(), oidc.randomNonce(), oidc.randomPKCECodeVerifier()];
    const url = oidc.buildAuthorizationUrl(server, {
      redirect_uri: this.callback.href,
      scope: [...new Set(['openid', ...(scopes ?? SCOPES), ...(guessed ? ['groups'] : [])])].join(' '),
      state,
      nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    });
    return { url, pending: { state, nonce, verifier, guessed } };
  }

  /** `answer` is the query of the provider's redirect. Undefined where it has refused a scope that was only guessed. */
  async finish(answer: URLSearchParams, pending: PendingLogin): Promise<User | undefined> {
    const error = answer.get('error');
    if (error === 'invalid_scope' && pending.guessed) return undefined;
    if (error) throw this.refused(error, answer.get('error_description'));
    return this.personBehind(Object.assign(new URL(this.callback), { search: answer }), pending).catch(failed);
  }

  private async personBehind(redirect: URL, { state, nonce, verifier }: PendingLogin): Promise<User> {
    const { roles } = this.settings;
    const server = await this.discover();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await oidc.authorizationCodeGrant(server, redirect, checks);
    const token = tokens.claims() as IdToken;
    const asks = server.serverMetadata().userinfo_endpoint && needsUserInfo(token, this.config, roles);
    const info = asks ? await oidc.fetchUserInfo(server, tokens.access_token, token.sub) : {};
    return userOf(token, info, this.config, roles);
  }

  private readonly authenticate: oidc.ClientAuth = (server, client, body, headers) => {
    const secret = this.settings.clientSecret;
    if (!secret) return oidc.None()(server, client, body, headers);
    if ((this.config.clientAuthentication ?? methodOf(server)) === 'client_secret_post')
      return oidc.ClientSecretPost(secret)(server, client, body, headers);
    // The library also escapes "-", "." and "_", which most ids have, and not every provider undoes that.
    headers.set('authorization', basicAuthorization(encodeURIComponent(client.client_id), encodeURIComponent(secret)));
  };

  /** The library would drop the provider's own words for some statuses and endpoints. */
  private contentOf(response: HttpResponse, { form, headers }: Sent): Buffer {
    const answer = response.status === 200 ? undefined : parseJson(response.body.toString());
    const error = dig(answer, 'error');
    if (typeof error !== 'string') return bodyOf(response);
    // Some providers quote the code or the token that they refuse.
    const sent = [form?.code, form?.code_verifier, headers.authorization?.replace(/^\S+ /, '')];
    throw this.refused(error, dig(answer, 'error_description'), sent);
  }

  private refused(error: string, description: unknown, sent: (string | undefined)[] = []): Refusal {
    const { clientSecret = '' } = this.settings;
    const secrets = [...sent, clientSecret, encodeURIComponent(clientSecret)].flatMap((each) => each || []);
    const shown = (text: string) =>
      secrets
        .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text)
        .replace(/\s+/g, ' ')
        .slice(0, LONGEST_DESCRIPTION);
    const why =
      typeof description === 'string' && description
        ? say`${{ description: shown(description) }} (${{ error: shown(error) }})`
        : say`${{ error: shown(error) }}`;
    return loginFailure(why, REMEDIES.get(error));
  }
}

/** Entra and Google end the login on a page of their own for a scope that they do not list. */
function mayKnowGroups({ scopes_supported: listed, authorization_endpoint: endpoint = '' }: oidc.ServerMetadata) {
  return !listed || listed.includes('groups') || OKTA_CUSTOM_SERVER.test(endpoint);
}

/** Where a provider has both, a client is registered for the header unless it has said otherwise. */
function methodOf({ token_endpoint_auth_methods_supported: listed = [] }: oidc.ServerMetadata) {
  const takesOnlyPost = listed.includes('client_secret_post') && !listed.includes('client_secret_basic');
  return takesOnlyPost ? 'client_secret_post' : 'client_secret_basic';
}

function loginFailure(why: Text, remedy = TRY_AGAIN): Refusal {
  return refusal('login/provider-failed', say`The login at the identity provider failed: ${why}`, remedy);
}

/** The library wraps what its `fetch` throws, and its own message for a failed check names no claim. */
function failed(error: unknown): never {
  const cause = dig(error, 'cause');
  if (cause instanceof Refusal) {
    const [first] = cause.causes;
    if (first?.code === 'login/provider-failed') throw cause;
    throw loginFailure(first ?? '', first?.check === 'source' && first.facts.status ? TRY_AGAIN : first?.remedy);
  }
  if (cause instanceof SourceError)
    throw loginFailure(cause.message, 'Try again. If it fails again, check oidc.issuer, HTTPS_PROXY and NO_PROXY.');
  const issuer = dig(cause, 'body', 'issuer');
  if (typeof issuer === 'string')
    throw loginFailure(
      say`it calls itself ${{ issuer }}.`,
      "Write that as oidc.issuer in the console's configuration.",
    );
  throw loginFailure(say`${{ error: messageOf(cause instanceof Error ? cause : error) }}.`);
}
