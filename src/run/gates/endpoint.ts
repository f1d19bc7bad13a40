/** What HTTP and Prometheus gates share: where they call, and how an answer that is no success is judged. */
import type { IncomingMessage } from 'node:http';
import { filled, type HttpGate, type Placeholder, type PrometheusGate } from '../../config/gates.js';
import { dig } from '../../lib/json.js';
import { agentFor } from '../../lib/net/agent.js';
import { type Exchange, exchange } from '../../lib/net/exchange.js';
import { isTransient } from '../../lib/net/status.js';
import { loginOf, unescaped } from '../../lib/text/url.js';
import { type GateContext, gateRefusal } from './context.js';

export const ANSWER_MS = 30_000;
const LONGEST_BODY = 4 * 1024 * 1024;

export interface Endpoint {
  url: URL;
  headers: Record<string, string | undefined>;
}

/** One answer of a gate. `failing` may pass later, and `failed` will not. */
export type Reading = { state: 'passing' } | { state: 'failing' | 'failed'; says: string };

export function valueFor({ subject }: GateContext, placeholder: Placeholder): string {
  const value = subject[placeholder];
  if (value !== undefined) return value;
  throw gateRefusal(
    `The gate "${subject.gate}" uses {{${placeholder}}}, which has no value at ${subject.point} of this run.`,
    "Name another gate here, or take the placeholder out of the worker's configuration.",
  );
}

/** Also tells the redactor every credential in it, in case an answer quotes one. */
export function endpointOf(context: GateContext, gate: HttpGate | PrometheusGate): Endpoint {
  const { url: template = '', urlFromEnv, headersFromEnv = {} } = gate;
  const written = urlFromEnv
    ? secretIn(context, urlFromEnv)
    : filled(template, (placeholder) => encodeURIComponent(valueFor(context, placeholder)));
  if (!/^https?:\/\//i.test(written) || !URL.canParse(written)) {
    throw gateRefusal(
      `The variable ${urlFromEnv}, which the gate "${context.subject.gate}" reads, holds no http or https URL.`,
      "Correct it in the worker's environment.",
    );
  }
  const url = new URL(written);
  const parts = urlFromEnv ? [url.pathname + url.search, ...url.searchParams.values()] : [];
  for (const secret of [unescaped(url.password), ...parts]) context.redactor.add(secret);
  const headers = Object.entries(headersFromEnv).map(([name, variable]) => [
    name.toLowerCase(),
    secretIn(context, variable),
  ]);
  // A cache on the way must not answer with a verdict from before the change.
  return { url, headers: { 'cache-control': 'no-cache', authorization: loginOf(url), ...Object.fromEntries(headers) } };
}

function secretIn({ clusters, subject, redactor }: GateContext, variable: string): string {
  const value = clusters.env[variable]?.trim();
  if (!value || /[^ -~]/.test(value)) {
    throw gateRefusal(
      `The variable ${variable}, which the gate "${subject.gate}" reads, ${value ? 'is not one line of ASCII' : 'is not set'}.`,
      "Set it in the worker's environment.",
    );
  }
  redactor.add(value);
  // The token of `Bearer TOKEN`.
  redactor.add(value.slice(value.lastIndexOf(' ') + 1));
  return value;
}

/** One request. No redirect is followed: it could lead to a login page that answers 200. */
export async function call(
  { clusters, signal }: GateContext,
  { url, headers }: Endpoint,
  request: Pick<Exchange, 'method' | 'body'>,
  judge: (status: number, body: string) => Reading,
): Promise<Reading> {
  const agent = await agentFor(url, clusters.env);
  const over = new AbortController();
  const end = () => over.abort();
  const timer = setTimeout(end, ANSWER_MS);
  signal.addEventListener('abort', end);
  let answer: [status: number, body: string];
  try {
    const response = await exchange(url, { ...request, agent, headers, signal: over.signal });
    answer = [response.statusCode ?? 0, await startOf(response)];
  } catch (error) {
    signal.throwIfAborted();
    const why = over.signal.aborted ? `no answer in ${ANSWER_MS / 1000} s` : (dig(error, 'code') ?? 'no connection');
    return { state: 'failing', says: `${url.host} was not reached: ${why}` };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', end);
  }
  return judge(...answer);
}

export function readingOfFault({ url }: Endpoint, status: number, body: string): Reading {
  const says = `${url.host} answered HTTP ${status}${body.trim() && `: ${body}`}`;
  return { state: status === 202 || isTransient(status) ? 'failing' : 'failed', says };
}

async function startOf(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk;
    if (body.length > LONGEST_BODY) break;
  }
  return body;
}
