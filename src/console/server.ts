/** The console's composition root. It has no state, and reaches runs and clusters only through `Runs`. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import cookie from '@fastify/cookie';
import Fastify, { type FastifyRequest } from 'fastify';
import { Refusal, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import type { ClusterList } from '../api/report.js';
import { keptFor } from '../lib/kept.js';
import { inPackage } from '../lib/package.js';
import { isLoopback } from '../lib/text/url.js';
import { parseListen, whyNotListening } from '../service/listen.js';
import { noWorker, type Runs } from '../service/runs/index.js';
import { Access } from './access.js';
import type { Me, Role } from './api.js';
import type { Settings } from './config.js';
import { faultHandler } from './faults.js';
import { addGuard } from './guard.js';
import { Logins } from './login.js';
import { servePages } from './pages.js';
import { addClusterRoutes } from './routes/clusters.js';
import { addFleetRoutes } from './routes/fleets.js';
import { addRequestRoutes } from './routes/requests.js';
import { addRunRoutes } from './routes/runs.js';
import { addScheduleRoutes } from './routes/schedules.js';

const PAGES = inPackage('dist/web/');

const CLUSTERS_FRESH_MS = 30_000;
const CLUSTERS_WAIT_MS = 2000;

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

  const answerFault = faultHandler(pages, log);
  const app = Fastify({
    forceCloseConnections: true,
    frameworkErrors: answerFault,
    routerOptions: { maxParamLength: 1000 },
  });
  const routes: string[] = [];
  app.addHook('onRoute', ({ method, url }) => void routes.push(`${method} ${url}`));
  addGuard(app, settings.url);
  await app.register(cookie);
  // No route under /api/ can forget the login.
  app.addHook('onRequest', async (request) => {
    if (request.routeOptions.url?.startsWith('/api/')) await logins.userOf(request);
  });
  app.setErrorHandler(answerFault);
  logins.addRoutes(app);
  app.get('/healthz', async () => 'ok\n');
  app.get(
    '/api/me',
    async (request): Promise<Me> => ({ name: (await logins.userOf(request)).name, verified: Boolean(settings.oidc) }),
  );
  // A page asks this until an outage is over.
  app.get<{ Querystring: { taskQueue?: unknown } }>('/api/ready', async (request) => {
    await accessOf(request, 'viewer');
    const { taskQueue } = request.query;
    if (typeof taskQueue === 'string' && !(await runs.hasWorker(taskQueue))) throw new Refusal(noWorker(taskQueue));
    await runs.clusters();
    return { ready: true };
  });
  for (const add of [addClusterRoutes, addFleetRoutes, addRequestRoutes, addRunRoutes, addScheduleRoutes])
    add(app, { runs, settings, accessOf });
  await servePages(app, pages);

  await app.listen({ host, port: address.port }).catch((error: unknown) => {
    const message = say`The console cannot listen on "${{ listen }}": ${whyNotListening(error)}.`;
    throw refusal('console/cannot-listen', message, 'Give another host:port in --listen.');
  });
  const { port } = app.server.address() as AddressInfo;
  const url = new URL(settings.url ?? `${origin}:${port}`).origin;
  return { url, entrance: settings.oidc ? url : `${url}/auth/login?token=${token}`, routes, close: () => app.close() };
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
