import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { messageOf } from '../api/errors.js';
import { dig, parseJson } from '../lib/json.js';
import { exchange } from '../lib/net/exchange.js';
import { isSuccess, isTransient, retryAfterMsOf } from '../lib/net/status.js';
import type { ClusterAccess } from './access.js';
import { hasStatus, KubeError, UnreachableError } from './errors.js';

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Path segments, each escaped on the way out. */
  path: string[];
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** What the request is about, for messages. */
  subject: string;
  /** Asks which kinds there are, so that a 404 says "none". */
  isDiscovery?: boolean;
  /** The answer is wanted as it came, and is not JSON. */
  asText?: boolean;
  /** For a watch in the background: how long it may be silent. It keeps no process alive. */
  silenceMs?: number;
  signal?: AbortSignal | undefined;
}

const ATTEMPTS = 3;
const LONGEST_QUOTE = 1000;
const LONGEST_RETRY_AFTER_MS = 5_000;
// Everyone may read /readyz, so a denial means that the roles are not loaded yet.
const STILL_STARTING = /cannot get path \W*readyz|\[-\](informer-sync|autoregister-completion|poststarthook\/)/;

/** Sends one request as plain JSON. Only reads are sent again here: a write must check its lock again first. */
export async function send(access: ClusterAccess, request: Request): Promise<unknown> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await sendOnce(access, request);
    } catch (error) {
      if (mayBeFromStartup(error, request) && (await isStarting(access, request.signal))) {
        throw new UnreachableError(`${messageOf(error)} The API server is still starting.`);
      }
      const delay = attempt < ATTEMPTS ? retryDelay(error, request, attempt) : undefined;
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal: request.signal });
    }
  }
}

/** An API server takes requests before it has loaded its roles and CRDs, and meanwhile answers 403 or 404. */
export async function isStarting(access: ClusterAccess, signal: AbortSignal | undefined): Promise<boolean> {
  const { content } = await roundTrip(access, { method: 'GET', path: ['readyz'], subject: 'its readiness', signal });
  return STILL_STARTING.test(content);
}

function mayBeFromStartup(error: unknown, request: Request): boolean {
  return hasStatus(error, 403) || (hasStatus(error, 404) && Boolean(request.isDiscovery));
}

function retryDelay(error: unknown, request: Request, attempt: number): number | undefined {
  if (hasStatus(error, 401)) return attempt === 1 ? 0 : undefined;
  if (request.method !== 'GET' && request.query?.dryRun === undefined) return undefined;
  // The server may have finished starting between its answer and the question whether it has.
  if (mayBeFromStartup(error, request)) return attempt === 1 ? 0 : undefined;
  if (error instanceof KubeError && isTransient(error.status) && error.retryAfterMs !== undefined) {
    return error.retryAfterMs <= LONGEST_RETRY_AFTER_MS ? error.retryAfterMs : undefined;
  }
  return error instanceof UnreachableError || hasStatus(error, 429) ? 100 * attempt : undefined;
}

async function sendOnce(access: ClusterAccess, request: Request): Promise<unknown> {
  const { response, content } = await roundTrip(access, request);
  const status = response.statusCode ?? 0;
  if (status === 401) access.invalidate();
  const parsed = parseJson(content);
  if (!isSuccess(status)) throw errorOf(request, response, parsed, content);
  if (request.asText) return content;
  if (parsed !== undefined) return parsed;
  throw new UnreachableError(`${new URL(access.server).origin} does not answer like a Kubernetes API server.`);
}

/** The lines of an answer that goes on, such as a watch's, once it has begun. There is no second try. */
export async function follow(access: ClusterAccess, request: Request): Promise<AsyncIterable<string>> {
  const { agent, headers } = await access.credentials(request.signal);
  const { method, accept, signal, silenceMs: timeoutMs } = request;
  const url = urlOf(access.server, request);
  const response = await exchange(url, { agent, method, headers: { ...headers, accept }, signal, timeoutMs });
  if (response.statusCode === 200 && timeoutMs) response.socket.unref();
  if (response.statusCode === 200) return linesOf(response);
  const content = await read(response);
  throw errorOf(request, response, parseJson(content), content);
}

function linesOf(response: IncomingMessage): AsyncIterable<string> {
  // A connection that breaks after its reader has left must not end the process.
  const lines = createInterface({ input: response })
    .on('error', () => {})
    [Symbol.asyncIterator]();
  return (async function* () {
    try {
      yield* lines;
    } finally {
      response.destroy();
    }
  })();
}

async function roundTrip(access: ClusterAccess, request: Request) {
  const { agent, headers } = await access.credentials(request.signal);
  const url = urlOf(access.server, request);
  const { method, body, contentType: type = 'application/json', accept = 'application/json', signal } = request;
  try {
    const response = await exchange(url, {
      agent,
      method,
      headers: { ...headers, accept, 'accept-encoding': 'gzip' },
      body: body === undefined ? undefined : { type, text: JSON.stringify(body) },
      signal,
    });
    return { response, content: await read(response) };
  } catch (error) {
    signal?.throwIfAborted();
    const reason = messageOf(error) || String(dig(error, 'code'));
    throw new UnreachableError(`Cannot reach the API server at ${url.origin}: ${reason}.`);
  }
}

function read(response: IncomingMessage): Promise<string> {
  if (response.headers['content-encoding'] !== 'gzip') return text(response);
  const gunzip = createGunzip();
  response.on('error', (error) => gunzip.destroy(error));
  return text(response.pipe(gunzip));
}

function urlOf(server: string, { path, query = {}, subject }: Request): URL {
  // Escaping leaves dots alone, and a URL would resolve them into another path.
  const bad = path.find((segment) => segment === '' || segment === '.' || segment === '..');
  if (bad !== undefined) throw new KubeError(`${subject}: "${bad}" is not a valid name.`, 400, subject);
  const url = new URL(server);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${path.map(encodeURIComponent).join('/')}`;
  for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);
  return url;
}

const VERBS = { GET: 'read', POST: 'create', PUT: 'update', PATCH: 'update', DELETE: 'delete' } as const;

function errorOf(request: Request, response: IncomingMessage, parsed: unknown, content: string): KubeError {
  const status = response.statusCode ?? 0;
  // Quoted whole or not at all, since redaction cannot recognise half a secret.
  const quoted = content.length <= LONGEST_QUOTE && content.trim();
  const message = String(dig(parsed, 'message') ?? (quoted || response.statusMessage));
  return new KubeError(
    `Cannot ${VERBS[request.method]} ${request.subject}: ${message.replace(/\.?\s*$/, '')} (HTTP ${status}).`,
    status,
    request.subject,
    retryAfterMsOf(response),
  );
}
