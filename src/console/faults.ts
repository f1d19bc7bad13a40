/** How an error is answered: as JSON to a program, and as a page to a person. */
import type { FastifyReply, FastifyRequest } from 'fastify';
import { type Cause, cause, messageOf, Refusal } from '../api/errors.js';
import { dig } from '../lib/json.js';
import { isTransient } from '../service/runs/index.js';
import { HEADERS } from './guard.js';
import { pageOfFault } from './pages.js';

/** By a refusal's code, else by its check. Any other refusal is answered with 400. */
const STATUSES: Record<string, number> = {
  'login/needed': 401,
  'login/bad-code': 401,
  token: 401,
  role: 403,
  origin: 403,
  'route/unknown': 404,
  'run/not-found': 404,
  run: 409,
  'plan-digest/not-shown': 409,
  'schedule/not-found': 404,
  'schedule/foreign': 404,
  'schedule/not-shown': 409,
  'schedule/run-open': 409,
  'input/not-json': 415,
  host: 421,
  error: 500,
  'login/provider-failed': 502,
  'history/incomplete': 502,
  'no-worker': 503,
  temporal: 503,
};

/** `log` is told of faults that are the console's own. */
export function faultHandler(pages: string, log: (text: string) => void) {
  return async (error: unknown, request: FastifyRequest, reply: FastifyReply) => {
    const causes = causesOf(error);
    const { code = '', check = '', remedy } = causes[0] ?? {};
    const status = STATUSES[code] ?? STATUSES[check] ?? Number(dig(error, 'statusCode') ?? 400);
    if (status === 500) log(`${request.method} ${request.routeOptions.url}: ${messageOf(error)}`);
    // A URL that cannot be decoded comes here before any hook.
    reply.code(status).headers(HEADERS);
    const message = causes.map((each) => each.message).join('\n');
    const isBrowsing = request.method === 'GET' && request.headers.accept?.includes('text/html');
    // Under a foreign host name, the page could not load its script.
    if (isBrowsing && check !== 'host') return reply.type('text/html').send(await pageOfFault(pages, causes));
    if (isBrowsing || (request.method === 'GET' && request.url.startsWith('/auth/')))
      return reply.type('text/plain').send(`${message}\n${remedy}\n`);
    return reply.send({ message, causes });
  };
}

function causesOf(error: unknown): Cause[] {
  if (error instanceof Refusal) return error.causes;
  if (dig(error, 'code') === 'FST_ERR_BAD_URL' || dig(error, 'code') === 'FST_ERR_MAX_PARAM_LENGTH')
    return [cause('input/bad-url', 'The address is damaged.', 'Check that the whole link was copied.')];
  if (Number(dig(error, 'statusCode')) < 500)
    return [cause('input/malformed', messageOf(error), 'Correct the request.')];
  if (isTransient(error))
    return [cause('temporal/no-answer', 'The Temporal server does not answer.', 'Try again once it is back.')];
  return [cause('error/unexpected', 'The console has failed.', 'Its log says why.')];
}
