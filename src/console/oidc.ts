/** The authorization code flow, with PKCE. The provider's tokens are used once, here, and kept nowhere. */
import * as oidc from 'openid-client';
import pMemoize from 'p-memoize';
import { messageOf, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { Signer } from '../run/statement.js';
import type { OidcConfig } from './config.js';

export interface PendingLogin {
  state: string;
  nonce: string;
  verifier: string;
}

export class IdentityProvider {
  /** On first use, so that the console starts while the provider is away. */
  private readonly discover = pMemoize(() => {
    const { issuer, clientId } = this.config;
    const authentication = this.secret ? oidc.ClientSecretBasic(this.secret) : oidc.None();
    // The configuration admits plain HTTP only on loopback.
    const execute = issuer.startsWith('http:') ? [oidc.allowInsecureRequests] : [];
    return oidc.discovery(new URL(issuer), clientId, undefined, authentication, { execute });
  });

  constructor(
    private readonly config: OidcConfig,
    private readonly secret: string | undefined,
    private readonly callback: URL,
  ) {}

  async begin(): Promise<{ url: URL; pending: PendingLogin }> {
    const pending = { state: oidc.randomState(), nonce: oidc.randomNonce(), verifier: oidc.randomPKCECodeVerifier() };
    const url = oidc.buildAuthorizationUrl(await this.discover().catch(failed), {
      redirect_uri: this.callback.href,
      scope: this.config.scopes.join(' '),
      state: pending.state,
      nonce: pending.nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(pending.verifier),
      code_challenge_method: 'S256',
    });
    return { url, pending };
  }

  /** `search` is the query of the provider's redirect. */
  finish(search: string, pending: PendingLogin): Promise<Signer> {
    return this.personBehind(Object.assign(new URL(this.callback), { search }), pending).catch(failed);
  }

  private async personBehind(redirect: URL, { state, nonce, verifier }: PendingLogin): Promise<Signer> {
    const { nameClaim, groupsClaim } = this.config;
    const server = await this.discover();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await oidc.authorizationCodeGrant(server, redirect, checks);
    const identity = tokens.claims() as oidc.IDToken;
    // Providers differ in what they put into the ID token, and what only into their user info.
    const lacks = !identity[nameClaim] || !identity[groupsClaim];
    const more =
      lacks &&
      server.serverMetadata().userinfo_endpoint &&
      (await oidc.fetchUserInfo(server, tokens.access_token, identity.sub));
    const claims: Record<string, unknown> = { ...more, ...identity };
    // An address that anyone could have typed must not stand in an audit as theirs.
    const name = nameClaim === 'email' && claims.email_verified === false ? undefined : claims[nameClaim];
    const groups = [claims[groupsClaim] ?? []].flat().filter((each) => typeof each === 'string');
    return { sub: identity.sub, name: String(name ?? identity.sub).slice(0, 200), groups };
  }
}

function failed(error: unknown): never {
  const detail = (error as { error?: unknown }).error;
  const message = say`The login at the identity provider failed: ${{ error: messageOf(error) }}${detail ? ` (${detail})` : ''}.`;
  throw refusal(
    'login/provider-failed',
    message,
    "Try again. If it fails again, check oidc in the console's configuration.",
  );
}
