/** The `oidc` auth-provider. client-node's own cannot renew a token, and would not save one. */
import { chown, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { decodeJwt } from 'jose/jwt/decode';
import { LRUCache } from 'lru-cache';
import * as oidc from 'openid-client';
import pMemoize from 'p-memoize';
import { messageOf, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { fetchWith } from '../../lib/net/fetch.js';
import { bodyOf, SourceError } from '../../lib/net/http.js';
import { isTransient } from '../../lib/net/status.js';
import { readTextFile } from '../../lib/text/decode.js';
import type { Environment } from '../../lib/text/environment.js';
import { urlWith, withoutCredentials } from '../../lib/text/url.js';

/** The auth-provider's `config`. */
type Settings = Record<string, string | undefined>;

const EXPIRY_MARGIN_MS = 10_000;
const LOG_IN = 'Log in again, so that the kubeconfig has a valid id-token or refresh-token.';
const TOKEN_FIELD = /\b((?:id|refresh)-token)(["']?\s*:\s*)(["']?)([^\s"',}]+)\3/g;

/** The ID token. As in kubectl, one that has expired is replaced: in `settings`, and in the kubeconfig at `file`. */
export async function oidcToken(settings: Settings, file: string | undefined, env: Environment) {
  if (hasExpired(settings['id-token'])) Object.assign(settings, await sharedRefresh(settings, file, env));
  return settings['id-token'];
}

function hasExpired(token = ''): boolean {
  try {
    return (decodeJwt(token).exp ?? 0) * 1000 < Date.now() + EXPIRY_MARGIN_MS;
  } catch {
    return true;
  }
}

/** Contexts that share a user share the answer, because a refresh token may work only once. */
const sharedRefresh = pMemoize(refresh, {
  cacheKey: ([settings]) => JSON.stringify(settings),
  cache: new LRUCache<string, Settings>({ max: 100, ttl: 60_000 }),
});

async function refresh(settings: Settings, file: string | undefined, env: Environment): Promise<Settings> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id, 'client-secret': secret, 'refresh-token': token } = settings;
  if (!URL.canParse(issuer) || !id || !token) {
    const text = 'The OIDC token has expired, and renewing it needs idp-issuer-url, client-id and refresh-token.';
    throw refusal('kubeconfig/oidc-expired', text, LOG_IN);
  }
  const options = {
    [oidc.customFetch]: await fetchFor(settings, env),
    execute: /^http:/i.test(issuer) ? [oidc.allowInsecureRequests] : [],
  };
  const renew = async (login: oidc.ClientAuth) => {
    const metadata = urlWith(issuer, '.well-known', 'openid-configuration');
    return oidc.refreshTokenGrant(await oidc.discovery(metadata, id, undefined, login, options), token);
  };
  const refused = (why: string) =>
    refusal(
      'kubeconfig/oidc-refused',
      say`${{ issuer: withoutCredentials(issuer) }} gave no new OIDC token: ${why}.`,
      LOG_IN,
    );
  // An issuer takes the client's secret in one of two places, and kubectl tries them in this order.
  const renewal = secret
    ? renew(oidc.ClientSecretBasic(secret)).catch((error) =>
        isBadAnswer(error) ? Promise.reject(error) : renew(oidc.ClientSecretPost(secret)),
      )
    : renew(oidc.None());
  const answer = await renewal.catch((error: Error) => {
    if (error.cause instanceof Refusal || error.cause instanceof SourceError) throw error.cause;
    if (error instanceof oidc.ClientError && error.code === 'OAUTH_RESPONSE_IS_NOT_JSON')
      throw new SourceError(`${withoutCredentials(issuer)} did not answer with JSON. A proxy may be in the way.`);
    throw refused(error instanceof oidc.ResponseBodyError ? error.error : messageOf(error));
  });
  if (!answer.id_token) throw refused('its answer has no id_token');
  const tokens = { 'id-token': answer.id_token, 'refresh-token': answer.refresh_token ?? token };
  // A worker's kubeconfig is often read-only. The new tokens then last as long as the process.
  if (file) await writeBack(file, settings, tokens).catch(() => {});
  return tokens;
}

/** A 200 that fails the library's checks. The refresh token may be spent, and an issuer takes its reuse for theft. */
function isBadAnswer(error: unknown): boolean {
  return error instanceof oidc.ClientError && Boolean(error.code) && error.code !== 'OAUTH_RESPONSE_IS_NOT_CONFORM';
}

async function fetchFor(settings: Settings, env: Environment): Promise<oidc.CustomFetch> {
  const { 'idp-certificate-authority-data': data, 'idp-certificate-authority': path } = settings;
  const authority = data
    ? Buffer.from(data, 'base64').toString()
    : path && (await readTextFile(path, "the issuer's authority"));
  // Only the token endpoint's own refusal is for openid-client to read.
  return fetchWith({ env, authority }, (response, { form }) =>
    form && !isTransient(response.status) ? response.body : bodyOf(response),
  );
}

/** Changes the tokens and nothing else, in one rename, so that a full disk cannot cost the user their kubeconfig. */
async function writeBack(file: string, old: Settings, tokens: Settings): Promise<void> {
  const path = await realpath(file);
  const info = await stat(path);
  if (!info.isFile()) return;
  const text = (await readTextFile(path, 'the kubeconfig')).replace(TOKEN_FIELD, (field, key, colon, _quote, value) =>
    value === old[key] ? `${key}${colon}${JSON.stringify(tokens[key])}` : field,
  );
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(temporary, text, { mode: info.mode, flag: 'wx' });
    if (process.getuid?.() === 0) await chown(temporary, info.uid, info.gid);
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
