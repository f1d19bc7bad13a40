import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startIdentityProvider } from '../../lab/identity.js';
import { waitFor } from '../../lab/wait.js';
import { Workloads } from '../../lab/workload/index.js';
import { loadSettings } from '../../src/console/config.js';
import { startConsole } from '../../src/console/server.js';
import { freePort } from '../../src/lib/tools/process.js';
import { runsOn } from '../../src/service/runs/index.js';
import { plainServer } from '../../src/service/temporal/server.js';
import { startWebhook } from '../service/servers.js';
import { startHarness } from '../support/harness.js';
import { keyPair } from './keys.js';

export const PEOPLE = {
  olga: ['ops'],
  anna: ['sre'],
  ben: ['ops', 'sre'],
  lars: ['leads'],
  vera: ['staff'],
  dora: ['developers'],
  nils: ['sales'],
};

const ROLES = [
  { role: 'viewer', groups: ['staff'] },
  { role: 'operator', groups: ['ops'] },
  { role: 'approver', groups: ['sre', 'leads'] },
  { role: 'operator', groups: ['developers'], labels: { env: 'dev' } },
  { role: 'approver', groups: ['developers'], labels: { env: 'dev' } },
];

export const PATCH = { version: 'v1.33.1' };

/** A folder that stands for the built pages, for tests that open none. */
export function blankPages(dir) {
  const pages = join(dir, 'pages');
  mkdirSync(join(pages, 'assets'), { recursive: true });
  writeFileSync(join(pages, 'index.html'), '<!doctype html><title>pawl</title>');
  return pages;
}

/**
 * A console with OIDC before a worker. The lab has two names there: `lab` is production and needs the approval of one of
 * sre, and `dev` needs none.
 */
export async function startTeam({
  pagesIn = blankPages,
  worker = () => ({}),
  install = undefined,
  env = {},
  labOptions = {},
  startLab = undefined,
} = {}) {
  const [harness, webhook] = await Promise.all([startHarness(labOptions, startLab), startWebhook()]);
  const { lab, temporal, taskQueue } = harness;
  const workloads = new Workloads(lab, 'v1beta2');
  const { key, pem, publicPem } = keyPair();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const workerConfig = [
    { labels: { env: 'prod' } },
    {
      clusters: { dev: { kubeconfig: lab.kubeconfig, labels: { env: 'dev' } } },
      console: { url, publicKeys: [publicPem] },
      approvals: [{ labels: { env: 'prod' }, groups: ['sre'] }],
      notifications: { url: webhook.url },
      ...worker(lab),
    },
    env,
  ];
  const [identity, pages, , firstWorker] = await Promise.all([
    startIdentityProvider({ people: PEOPLE, redirectUri: `${url}/auth/callback` }),
    pagesIn(lab.dir),
    install?.(lab) ?? workloads.installCrds(),
    harness.startWorker(...workerConfig),
  ]);

  const file = join(lab.dir, 'console.json');
  const oidc = { issuer: identity.issuer, clientId: identity.clientId, clientSecretFromEnv: 'SECRET' };
  writeFileSync(join(lab.dir, 'key.pem'), pem);
  const temporalUi = 'http://127.0.0.1:8080';
  writeFileSync(file, JSON.stringify({ version: 1, url, temporalUi, signingKey: 'key.pem', oidc, roles: ROLES }));
  const faults = [];
  const options = {
    runs: runsOn({ mode: 'client', server: plainServer(temporal.address), taskQueue }),
    settings: await loadSettings(file, { SECRET: identity.clientSecret }),
    listen: `127.0.0.1:${port}`,
    log: (text) => faults.push(text),
    pages,
  };
  let server = await startConsole(options);

  let count = 0;
  const sessions = {};
  return {
    ...harness,
    url,
    key,
    identity,
    webhook,
    options,
    firstWorker,
    /** The arguments that start another such worker. */
    workerConfig,
    /** What the console has logged. */
    faults,
    routes: server.routes,
    as: (name) => (sessions[name] ??= logIn(url, name)),
    async restartConsole() {
      await server.close();
      server = await startConsole({ ...options, runs: runsOn(options.runs.target) });
    },
    async web(more = {}) {
      const web = await workloads.create({ namespace: `team-${++count}`, version: 'v1.33.0', image: false, ...more });
      return Object.assign(web, { input: { cluster: 'lab', namespace: web.namespace, name: web.name, ...PATCH } });
    },
    async stop() {
      await server.close();
      workloads.stop();
      identity.stop();
      webhook.close();
      await harness.stop();
    },
  };
}

/** Follows a login's redirects, as a browser does. Gives the last answer, and the cookies by then. */
export async function followLogin(url, name, path = '/auth/login') {
  const jar = new Map();
  for (let next = new URL(path, url); ; ) {
    if (next.pathname.startsWith('/interaction/')) next.searchParams.set('name', name);
    const cookie = [...jar].map((pair) => pair.join('=')).join('; ');
    const response = await fetch(next, { redirect: 'manual', headers: { cookie } });
    for (const each of response.headers.getSetCookie()) jar.set(...each.split(';')[0].split(/=(.*)/, 2));
    if (next.pathname === '/auth/callback' || !response.headers.has('location')) return { response, jar };
    next = new URL(response.headers.get('location'), next);
  }
}

async function logIn(url, name) {
  const { jar } = await followLogin(url, name);
  const cookies = [...jar].flatMap(([cookie, value]) =>
    cookie.startsWith('pawl-session') ? { name: cookie, value } : [],
  );
  return Object.assign(clientOf(url, cookies[0].value), { cookies });
}

export function clientOf(url, token = undefined) {
  const send = async (path, body, headers = {}) => {
    const response = await fetch(url + path, {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  };
  /** The body of an answer that is a success. Any other is thrown. */
  const ask = async (path, body) => {
    const { status, body: answer } = await send(path, body);
    if (status >= 300) throw new Error(`${status}: ${answer.message}`);
    return answer;
  };
  const client = {
    token,
    send,
    ask,
    /** Plans, and starts that plan. */
    async start(input, type = 'upgradeWorkloadCluster') {
      const { plan } = await ask('/api/plans', { type, input });
      return ask('/api/runs', { type, input: { ...input, planDigest: plan.digest } });
    },
    until: (run, phase) =>
      waitFor(
        `${run} to be ${phase}`,
        async () => {
          const page = await ask(`/api/runs/${run}`);
          if (page.status.phase === 'finished' && phase !== 'finished') throw new Error(page.status.result.message);
          return page.status.phase === phase && page;
        },
        { intervalMs: 200 },
      ),
    async approve(run) {
      const { digest } = await client.until(run, 'awaitingApproval');
      return (await ask(`/api/runs/${run}/approve`, { digest })).message;
    },
  };
  return client;
}
