/** The console's composition root. It has no state, and reaches runs and clusters only through `Runs`. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import cookie from '@fastify/cookie';
import staticFiles from '@fastify/static';
import Fastify, { type FastifyInstance, type FastifyRequest } from 'fastify';
import { type Cause, cause, messageOf, Refusal, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { ClusterList } from '../api/report.js';
import { dig } from '../lib/json.js';
import { keptFor } from '../lib/kept.js';
import { isLoopback } from '../lib/text/url.js';
import { parseListen, whyNotListening } from '../service/listen.js';
import { isTransient, type Runs } from '../service/runs/index.js';
import { Access } from './access.js';
import type { Me, Role } from './api.js';
import type { Settings } from './config.js';
import { addGuard } from './guard.js';
import { Logins } from './login.js';
import { addClusterRoutes } from './routes/clusters.js';
import { addRequestRoutes } from './routes/requests.js';
import { addRunRoutes } from './routes/runs.js';

/** The same from src/ and from dist/. */
const PAGES = fileURLToPath(new URL('../../dist/web/', import.meta.url));

const CLUSTERS_FRESH_MS = 30_000;
const CLUSTERS_WAIT_MS = 2000;

/** By a refusal's code, else by its check. Any other refusal is answered with 400. */
const STATUSES: Record<string, number> = {
  'login/needed': 401,
  'login/bad-code': 401,
  token: 401,
  role: 403,
  origin: 403,
  route: 404,
  'run/not-found': 404,
  run: 409,
  'plan-digest/not-shown': 409,
  'input/not-json': 415,
  host: 421,
  error: 500,
  'login/provider-failed': 502,
  'history/incomplete': 502,
  'no-worker': 503,
  temporal: 503,
};

export interface ConsoleOptions {
  runs: Runs;
  settings: Settings;
  /** `host:port`. */
  listen: string;
  /** Told of faults that are the console's own. */
  log(text: string): void;
  /** The folder of the built pages. */
  pages?: string;
}

export async function startConsole({ runs, settings, listen, log, pages = PAGES }: ConsoleOptions) {
  const address = parseListen(listen);
  if (!address) throw refusal('console/bad-address', say`"${{ listen }}" is not host:port.`, 'Correct --listen.');
  const { host = '::' } = address;
  const origin = `http://${host.includes(':') ? `[${host}]` : host}`;
  if (!settings.oidc && !isLoopback(new URL(origin))) {
    const remedy = 'Configure oidc, or listen on 127.0.0.1.';
    throw refusal(
      'console/not-loopback',
      say`Without OIDC the console listens only on loopback, not on "${{ listen }}".`,
      remedy,
    );
  }
  if (!existsSync(join(pages, 'index.html')))
    throw refusal('console/not-built', 'The pages are not built.', 'Run: npm run build');

  const token = randomBytes(24).toString('base64url');
  const logins = new Logins(settings, token);
  const clusters = keptClusters(runs);
  const accessOf = async (request: FastifyRequest, role: Role) =>
    new Access(await logins.userOf(request), settings.oidc && settings.roles, await clusters()).requireAnywhere(role);

  const app = Fastify({ forceCloseConnections: true, routerOptions: { maxParamLength: 1000 } });
  const routes: string[] = [];
  app.addHook('onRoute', ({ method, url }) => void routes.push(`${method} ${url}`));
  addGuard(app, settings.url);
  await app.register(cookie);
  // No route under /api/ can forget the login.
  app.addHook('onRequest', async (request) => {
    if (request.routeOptions.url?.startsWith('/api/')) await logins.userOf(request);
  });
  answerErrors(app, log);
  logins.addRoutes(app);
  app.get('/healthz', async () => 'ok\n');
  app.get(
    '/api/me',
    async (request): Promise<Me> => ({ name: (await logins.userOf(request)).name, verified: Boolean(settings.oidc) }),
  );
  for (const add of [addClusterRoutes, addRequestRoutes, addRunRoutes]) add(app, { runs, settings, accessOf });
  await servePages(app, pages);

  await app.listen({ host, port: address.port }).catch((error: unknown) => {
    const message = say`The console cannot listen on "${{ listen }}": ${whyNotListening(error)}.`;
    throw refusal('console/cannot-listen', message, 'Give another host:port in --listen.');
  });
  const { port } = app.server.address() as AddressInfo;
  const url = new URL(settings.url ?? `${origin}:${port}`).origin;
  return { url, entrance: settings.oidc ? url : `${url}/auth/login?token=${token}`, routes, close: () => app.close() };
}

/** The pages hold no data, so they need no login. Every view has a URL, and all get the same document. */
async function servePages(app: FastifyInstance, root: string): Promise<void> {
  await app.register(staticFiles, {
    root: join(root, 'assets'),
    prefix: '/assets/',
    immutable: true,
    maxAge: '1y',
    index: false,
  });
  app.setNotFoundHandler((request, reply) => {
    if (request.method === 'GET' && !/^\/(api|auth|assets)\//.test(request.url))
      return reply.sendFile('index.html', root, { cacheControl: false });
    throw refusal('route/unknown', 'There is no such route.', 'See the reference of the console.');
  });
}

function answerErrors(app: FastifyInstance, log: ConsoleOptions['log']): void {
  app.setErrorHandler((error, request, reply) => {
    const causes = causesOf(error);
    const { code = '', check = '' } = causes[0] ?? {};
    const status = STATUSES[code] ?? STATUSES[check] ?? Number(dig(error, 'statusCode') ?? 400);
    if (status === 500) log(`${request.method} ${request.routeOptions.url}: ${messageOf(error)}`);
    const message = causes.map((cause) => cause.message).join('\n');
    // A browser comes to these by itself, and shows the answer as it is.
    if (request.method === 'GET' && request.url.startsWith('/auth/'))
      return reply.code(status).type('text/plain').send(`${message}\n${causes[0]?.remedy}\n`);
    return reply.code(status).send({ message, causes });
  });
}

function causesOf(error: unknown): Cause[] {
  if (error instanceof Refusal) return error.causes;
  if (Number(dig(error, 'statusCode')) < 500)
    return [cause('input/malformed', messageOf(error), 'Correct the request.')];
  if (isTransient(error))
    return [cause('temporal/no-answer', 'The Temporal server does not answer.', 'Try again once it is back.')];
  return [cause('error/unexpected', 'The console has failed.', 'Its log says why.')];
}

/** While no worker answers, the last list serves, so that what needs none goes on working. */
function keptClusters(runs: Runs): () => Promise<ClusterList> {
  const list = keptFor(CLUSTERS_FRESH_MS, () => runs.clusters());
  let last: ClusterList | undefined;
  return () => {
    const [kept, fresh] = [last, list().then((each) => (last = each))];
    return kept ? Promise.race([fresh.catch(() => kept), sleep(CLUSTERS_WAIT_MS, kept, { ref: false })]) : fresh;
  };
}
