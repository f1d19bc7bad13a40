/** An HTTP gate, and what a Prometheus gate shares with it: where it calls, and how a failed answer is judged. */
import type { IncomingMessage } from 'node:http';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { filled, type HttpGate, type Placeholder, type PrometheusGate } from '../../config/gates.js';
import { dig } from '../../lib/json.js';
import { agentFor } from '../../lib/net/agent.js';
import { type Exchange, exchange } from '../../lib/net/exchange.js';
import { isSuccess, isTransient } from '../../lib/net/status.js';
import { loginOf, unescaped } from '../../lib/text/url.js';
import { type GateContext, gateOf } from './context.js';

export const ANSWER_MS = 30_000;
const LONGEST_BODY = 4 * 1024 * 1024;

export interface Endpoint {
  url: URL;
  headers: Record<string, string | undefined>;
}

/** One answer of a gate. `failing` may pass later, and `failed` will not. */
export type Reading = { state: 'passing' } | { state: 'failing' | 'failed'; says: string };

export function valueFor(context: GateContext, placeholder: Placeholder): string {
  const { subject } = context;
  const value = subject[placeholder];
  if (value !== undefined) return value;
  throw refusal(
    'gate/placeholder-unset',
    say`The ${gateOf(context)} uses {{${{ placeholder }}}}, which has no value at ${{ point: subject.point }} of this run.`,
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
    const text = say`The variable ${{ variable: urlFromEnv }}, which the ${gateOf(context)} reads, holds no http or https URL.`;
    throw refusal('gate/not-a-url', text, "Correct it in the worker's environment.");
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

function secretIn(context: GateContext, variable: string): string {
  const { clusters, redactor } = context;
  const value = clusters.env[variable]?.trim();
  const which = say`The variable ${{ variable }}, which the ${gateOf(context)} reads,`;
  const remedy = "Set it in the worker's environment.";
  if (!value) throw refusal('gate/variable-unset', say`${which} is not set.`, remedy);
  if (/[^ -~]/.test(value)) throw refusal('gate/variable-malformed', say`${which} is not one line of ASCII.`, remedy);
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
  const late = AbortSignal.timeout(ANSWER_MS);
  let answer: [status: number, body: string];
  try {
    const response = await exchange(url, { ...request, agent, headers, signal: AbortSignal.any([signal, late]) });
    answer = [response.statusCode ?? 0, await startOf(response)];
  } catch (error) {
    signal.throwIfAborted();
    const why = late.aborted ? `no answer in ${ANSWER_MS / 1000} s` : (dig(error, 'code') ?? 'no connection');
    return { state: 'failing', says: `${url.host} was not reached: ${why}` };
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

/** Checks the definition, and gives the way to ask it. 202 says that the check has begun and has no verdict yet. */
export function httpReader(context: GateContext, gate: HttpGate): () => Promise<Reading> {
  const endpoint = endpointOf(context, gate);
  const { method } = gate;
  const body = method === 'POST' ? { type: 'application/json', text: JSON.stringify(context.subject) } : undefined;
  return () =>
    call(context, endpoint, { method, body }, (status, answer) =>
      isSuccess(status) && status !== 202 ? { state: 'passing' } : readingOfFault(endpoint, status, answer),
    );
}
