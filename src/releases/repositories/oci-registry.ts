import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig } from '../../kube/objects.js';
import { type HttpResponse, jsonOf, request, SourceError } from '../../lib/net/http.js';
import { basicAuthorization, loginOf } from '../../lib/text/url.js';
import type { SourceContext } from './repository.js';

export const OCI_CREDENTIAL = 'OCI_USERNAME and OCI_PASSWORD, OCI_ACCESS_TOKEN or OCI_REFRESH_TOKEN';

/** Reads from one repository of a registry, answering its Basic or Bearer challenge. */
export class Registry {
  private authorization: string | undefined;
  private readonly login: string | undefined;

  constructor(
    source: URL,
    private readonly repository: string,
    private readonly context: SourceContext,
  ) {
    const { ociUsername, ociPassword = '' } = context.tokens;
    this.login = loginOf(source) ?? (ociUsername && basicAuthorization(ociUsername, ociPassword));
  }

  async get(url: URL, accept?: string): Promise<HttpResponse> {
    const { env, signal } = this.context;
    const send = () => request(url, { env, signal, headers: { accept, authorization: this.authorization } });
    const response = await send();
    // A challenge from a redirect's target, such as a blob store, gets no credentials.
    if (response.status !== 401 || response.url.origin !== url.origin) return response;
    const challenge = String(response.headers['www-authenticate'] ?? '');
    this.authorization = /^bearer\s/i.test(challenge) ? `Bearer ${await this.token(challenge, url)}` : this.login;
    return this.authorization ? send() : response;
  }

  private async token(challenge: string, registry: URL): Promise<string> {
    const { env, signal, tokens } = this.context;
    if (tokens.ociAccessToken) return tokens.ociAccessToken;
    const parameter = (name: string) =>
      new RegExp(`[\\s,]${name}=(?:"([^"]*)"|([^\\s,]*))`, 'i').exec(challenge)?.slice(1).join('');
    const realm = parameter('realm') ?? '';
    if (!URL.canParse(realm) || ![registry.protocol, 'https:'].includes(new URL(realm).protocol)) {
      const text = say`${{ registry: registry.origin }} names no HTTPS token service.`;
      throw refusal('source/token-service', text, "Check the registry's settings.");
    }
    const url = new URL(realm);
    const service = parameter('service');
    const query = { ...(service && { service }), scope: `repository:${this.repository}:pull` };
    const form = tokens.ociRefreshToken
      ? { ...query, grant_type: 'refresh_token', refresh_token: tokens.ociRefreshToken, client_id: 'pawl' }
      : undefined;
    if (!form) for (const [key, value] of Object.entries(query)) url.searchParams.set(key, value);
    const headers = { authorization: form ? undefined : this.login };
    const answer = jsonOf(await request(url, { env, signal, headers, form }), OCI_CREDENTIAL);
    const token = dig(answer, 'token') || dig(answer, 'access_token');
    if (typeof token !== 'string') throw new SourceError(`${url.origin} gave no token for ${registry.origin}.`);
    this.context.hide(token);
    return token;
  }
}
