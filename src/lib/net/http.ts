import { type IncomingHttpHeaders, STATUS_CODES } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig, parseJson } from '../json.js';
import { MAX_TEXT_BYTES, readLimited, tooLarge } from '../text/decode.js';
import type { Environment } from '../text/environment.js';
import { loginOf, withoutCredentials } from '../text/url.js';
import { agentFor } from './agent.js';
import { type Exchange, exchange } from './exchange.js';
import { isDenied, isRedirect, isServerFault, isTransient, retryAfterMsOf } from './status.js';

export interface HttpOptions extends Pick<Exchange, 'signal' | 'timeoutMs'> {
  /** Gives the proxies and the certificate authorities. */
  env: Environment;
  /** In PEM: the only authority to trust, in place of the environment's. */
  authority?: string | undefined;
  /** `authorization` is never sent on to another origin. */
  headers?: Record<string, string | undefined>;
  /** Makes the request a POST of this form. */
  form?: Record<string, string>;
  /** 32 MiB by default. */
  maxBytes?: number;
}

export interface HttpResponse {
  /** The URL that answered, after redirects. */
  url: URL;
  /** The URL that was asked for, without credentials. */
  source: string;
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** A fault of a source that may pass, so that trying again later can help. */
export class SourceError extends Error {
  override readonly name = 'SourceError';

  constructor(
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

const ATTEMPTS = 3;
const MAX_REDIRECTS = 10;

export const NAME_AUTHORITY = 'Name its certificate authority in SSL_CERT_FILE.';

export function isUntrusted(error: unknown): boolean {
  return /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/.test(String(dig(error, 'code')));
}

/** A whole file. Any answer but 200 is an error. */
export async function download(url: string | URL, options: HttpOptions): Promise<Buffer> {
  return bodyOf(await request(url, options));
}

/** Follows redirects, and tries again shortly after a network fault or a 5xx that asks for no wait. Any status is returned. */
export async function request(url: string | URL, options: HttpOptions): Promise<HttpResponse> {
  const source = withoutCredentials(url);
  if (!URL.canParse(String(url)) || !/^https?:/i.test(String(url))) {
    throw refusal('source/not-http', say`${{ source }} is not an HTTP or HTTPS URL.`, 'Correct it.');
  }
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await follow(new URL(url), source, options);
      if (!isServerFault(response.status) || retryAfterMsOf(response) || attempt === ATTEMPTS) return response;
    } catch (error) {
      options.signal?.throwIfAborted();
      if (error instanceof Refusal) throw error;
      const code = String(dig(error, 'code') ?? '');
      const text = say`Cannot fetch ${{ source }}: ${messageOf(error) || code}.`;
      if (isUntrusted(error)) throw refusal('source/untrusted-certificate', text, NAME_AUTHORITY);
      if (attempt === ATTEMPTS || code === 'ETIMEDOUT') throw new SourceError(text.message);
    }
    await sleep(100 * attempt ** 2, undefined, { signal: options.signal });
  }
}

/** The body of a 200. Otherwise it throws: a `SourceError` where waiting can help, and else a `Refusal`. */
export function bodyOf(response: HttpResponse, credential = 'the credentials'): Buffer {
  const { status, source } = response;
  if (status === 200) return response.body;
  const text = say`Cannot fetch ${{ source }}: HTTP ${{ status }}${` ${STATUS_CODES[status] ?? ''}`.trimEnd()}.`;
  if (isTransient(status)) throw new SourceError(text.message, retryAfterMsOf(response));
  if (isDenied(status)) throw refusal('source/denied', text, `Check ${credential}.`);
  throw refusal('source/http-status', text, 'Check the URL.');
}

export function jsonOf(response: HttpResponse, credential?: string): unknown {
  const json = parseJson(bodyOf(response, credential).toString());
  if (json !== undefined) return json;
  throw new SourceError(`${response.source} did not answer with JSON. A proxy or a login page may be in the way.`);
}

/** The items of a page that must be a JSON array. */
export function itemsOf<Item>(page: HttpResponse, credential?: string): Item[] {
  const items = jsonOf(page, credential);
  if (Array.isArray(items)) return items;
  throw new SourceError(`${page.source} did not answer with a list.`);
}

/** The pages of a listing that gives `Link` headers. It stays on one origin, since `get` adds credentials. */
export async function* pagesOf(first: URL, get: (url: URL) => Promise<HttpResponse>): AsyncGenerator<HttpResponse> {
  for (let url = first, page = 1; ; page++) {
    const response = await get(url);
    yield response;
    const next = /<([^>]*)>[^,<]*;\s*rel="?next\b/.exec(String(response.headers.link ?? ''))?.[1];
    if (!next) return;
    if (page === 200) throw new SourceError(`The listing at ${response.source} does not end.`);
    const { pathname, search } = new URL(next, response.url);
    url = Object.assign(new URL(first), { pathname, search });
  }
}

/** One request, with no second try and no redirect, and its whole answer. */
export async function requestOnce(
  url: URL,
  options: Omit<HttpOptions, 'form'> & Pick<Exchange, 'method' | 'body'>,
  source = withoutCredentials(url),
): Promise<HttpResponse> {
  const { method, body, signal, timeoutMs, maxBytes = MAX_TEXT_BYTES } = options;
  const agent = await agentFor(url, options.env, options.authority);
  const incoming = await exchange(url, { agent, method, headers: options.headers, body, signal, timeoutMs });
  const { statusCode: status = 0, headers } = incoming;
  if (Number(headers['content-length']) > maxBytes) {
    incoming.destroy();
    throw tooLarge(source, maxBytes);
  }
  return { url, source, status, headers, body: await readLimited(incoming, source, maxBytes) };
}

async function follow(url: URL, source: string, { form, ...options }: HttpOptions): Promise<HttpResponse> {
  let authorization = options.headers?.authorization ?? loginOf(url);
  let body = form && { type: 'application/x-www-form-urlencoded', text: String(new URLSearchParams(form)) };
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const headers = { ...options.headers, authorization };
    const response = await requestOnce(url, { ...options, method: body ? 'POST' : 'GET', headers, body }, source);
    if (!isRedirect(response.status) || !response.headers.location) return response;
    const next = new URL(response.headers.location, url);
    if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
      const text = say`${{ source }} redirects to ${{ origin: next.origin }}, which is not HTTPS.`;
      throw refusal('source/insecure-redirect', text, 'Use a source that stays on HTTPS.');
    }
    if (next.origin !== url.origin) [authorization, body] = [undefined, undefined];
    url = next;
  }
  const text = say`${{ source }} redirects more than ${MAX_REDIRECTS} times.`;
  throw refusal('source/redirect-loop', text, 'Check the URL.');
}
