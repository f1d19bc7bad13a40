import { chown, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import pMemoize from 'p-memoize';
import { dig } from '../../lib/json.js';
import { jsonOf, request } from '../../lib/net/http.js';
import { readTextFile } from '../../lib/text/decode.js';
import type { Environment } from '../../lib/text/environment.js';
import { basicAuthorization, urlWith } from '../../lib/text/url.js';
import { kubeconfigRefusal } from './files.js';

/** The `config` of an `oidc` auth-provider. */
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
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  return Number(/"exp"\s*:\s*([\d.e+]+)/.exec(claims)?.[1] ?? 0) * 1000 < Date.now() + EXPIRY_MARGIN_MS;
}

/** Contexts that share a user share the answer, because a refresh token may work only once. */
const sharedRefresh = pMemoize(refresh, {
  cacheKey: ([settings]) => JSON.stringify(settings),
  cache: new LRUCache<string, Settings>({ max: 100, ttl: 60_000 }),
});

async function refresh(settings: Settings, file: string | undefined, env: Environment): Promise<Settings> {
  const { 'idp-issuer-url': issuer = '', 'client-id': id, 'client-secret': secret, 'refresh-token': token } = settings;
  if (!URL.canParse(issuer) || !id || !token) {
    throw kubeconfigRefusal(
      'The OIDC token has expired, and renewing it takes idp-issuer-url, client-id and refresh-token.',
      LOG_IN,
    );
  }
  const options = { env, authority: await authorityOf(settings) };
  const metadata = jsonOf(await request(urlWith(issuer, '.well-known', 'openid-configuration'), options));
  const endpoint = String(dig(metadata, 'token_endpoint'));
  const form = { grant_type: 'refresh_token', refresh_token: token };
  // An issuer takes the client's login in one of two places, and kubectl tries them in this order.
  const authorization = basicAuthorization(encodeURIComponent(id), encodeURIComponent(secret ?? ''));
  let response = await request(endpoint, { ...options, form, headers: { authorization } });
  if (response.status !== 200) {
    response = await request(endpoint, {
      ...options,
      form: { ...form, client_id: id, ...(secret && { client_secret: secret }) },
    });
  }
  const answer = [400, 401].includes(response.status) ? undefined : jsonOf(response);
  const idToken = dig(answer, 'id_token');
  if (typeof idToken !== 'string')
    throw kubeconfigRefusal(`${response.source} gave no new OIDC token (HTTP ${response.status}).`, LOG_IN);
  const tokens = { 'id-token': idToken, 'refresh-token': String(dig(answer, 'refresh_token') || token) };
  // A worker's kubeconfig is often read-only. The new tokens then last as long as the process.
  if (file) await writeBack(file, settings, tokens).catch(() => {});
  return tokens;
}

async function authorityOf(settings: Settings): Promise<string | undefined> {
  const { 'idp-certificate-authority-data': data, 'idp-certificate-authority': path } = settings;
  return data
    ? Buffer.from(data, 'base64').toString()
    : (path && (await readTextFile(path, "the issuer's authority"))) || undefined;
}

/** Changes the tokens and nothing else, in one rename, so that a full disk cannot cost the user their kubeconfig. */
async function writeBack(file: string, old: Settings, tokens: Settings): Promise<void> {
  const path = await realpath(file);
  const info = await stat(path);
  if (!info.isFile()) return;
  const text = (await readTextFile(path, 'the kubeconfig')).replace(TOKEN_FIELD, (field, key, colon, _quote, value) =>
    value === old[key] ? `${key}${colon}${JSON.stringify(tokens[key])}` : field,
  );
  const draft = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(draft, text, { mode: info.mode, flag: 'wx' });
    if (process.getuid?.() === 0) await chown(draft, info.uid, info.gid);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
