import { once } from 'node:events';
import { request } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../../src/console/config.js';
import { startConsole } from '../../src/console/server.js';
import { runsOn } from '../../src/service/runs/index.js';
import { scheduleOn } from './schedules.js';
import { clientOf, followLogin, PATCH, startTeam } from './support.js';

let team;
let web;
let waiting;

beforeAll(async () => {
  team = await startTeam();
  web = await team.web();
  const olga = await team.as('olga');
  const { run } = await olga.start(web.input);
  waiting = { run, ...(await olga.until(run, 'awaitingApproval')) };
  await scheduleOn(team, 'yearly', 'upgradeWorkloadCluster', web.input);
});

afterAll(async () => {
  await team?.stop();
  expect(team.faults).toEqual([]);
});

/** Every route that the server has under /api/, with a request about the run that waits on production. */
function apiRequests() {
  const routes = team.routes.map((each) => each.split(' '));
  const requests = routes
    .filter(([method, route]) => method !== 'HEAD' && route.startsWith('/api/'))
    .map(([method, route]) => {
      const toStart = { type: 'upgradeWorkloadCluster', input: { ...web.input, planDigest: waiting.digest } };
      // This names no cluster, and would search them all.
      const fleet = { waves: [{ workloadLabels: {} }], upgrade: { type: toStart.type, ...PATCH } };
      const bodies = {
        ':run': { digest: waiting.digest },
        '/fleets': { input: fleet },
        '/route': { goal: { contract: 'latest' } },
      };
      const body = Object.entries(bodies).find(([part]) => route.includes(part))?.[1] ?? toStart;
      const path = route.replace(':run', waiting.run).replace(':cluster', 'lab').replace(':schedule', 'yearly');
      return { route: `${method} ${route}`, path, body: method === 'POST' ? body : undefined };
    });
  expect(requests.length).toBeGreaterThan(20);
  return requests;
}

/** Those that do not answer with this status. */
async function routesWithout(status, client, isTried = () => true) {
  const others = [];
  for (const { route, path, body } of apiRequests().filter(({ route }) => isTried(route))) {
    if ((await client.send(path, body)).status !== status) others.push(route);
  }
  return others;
}

const isPost = (route) => route.startsWith('POST');
const isApproval = (route) => route.includes('/approve');

describe('every route', () => {
  test('refuses a request with no login, or with one that the console has not sealed', async () => {
    const { token } = await team.as('ben');
    for (const forged of [undefined, 'nonsense', `${token.slice(0, -4)}AAAA`])
      expect(await routesWithout(401, clientOf(team.url, forged))).toEqual([]);
    expect((await clientOf(team.url).send('/auth/code', { challenge: 'a'.repeat(43) })).status).toBe(401);
  });

  test('refuses too low a role, and the run stays as it was', async () => {
    expect(await routesWithout(403, await team.as('nils'))).toEqual(['GET /api/me']);
    expect(await routesWithout(403, await team.as('vera'), isPost)).toEqual([]);
    expect(await routesWithout(200, await team.as('vera'), (route) => !isPost(route))).toEqual([]);
    expect(await routesWithout(403, await team.as('olga'), isApproval)).toEqual([]);
    expect(await routesWithout(403, await team.as('anna'), (route) => isPost(route) && !isApproval(route))).toEqual([]);
    const { status } = await (await team.as('vera')).ask(`/api/runs/${waiting.run}`);
    expect(status).toMatchObject({ phase: 'awaitingApproval' });
    expect([status.controls, status.approvals]).toEqual([undefined, undefined]);
  });

  test('refuses a role that is for other clusters, and lists leave those out', async () => {
    const dora = await team.as('dora');
    expect(await routesWithout(403, dora, (route) => isPost(route) || route.includes(':'))).toEqual([]);
    expect((await dora.ask('/api/clusters')).clusters.map(({ name }) => name)).toEqual(['dev']);
    expect([await dora.ask('/api/runs'), await dora.ask('/api/approvals')]).toEqual([
      { runs: [] },
      { runs: [], faults: [] },
    ]);
    expect(await dora.ask('/api/schedules')).toEqual({ schedules: [] });
    expect((await dora.send('/api/history?cluster=lab')).status).toBe(403);
    const misspelt = { input: { waves: [['labb']], upgrade: { type: 'ensureCertManager' } } };
    expect((await dora.send('/api/fleets/plans', misspelt)).status).toBe(403);
    const { body } = await (await team.as('olga')).send('/api/fleets/plans', misspelt);
    expect(body.causes[0].code).toBe('waves/unknown-cluster');
  });

  test("gives a run's request without its signature", async () => {
    const { input } = await (await team.as('vera')).ask(`/api/runs/${waiting.run}/request`);
    expect(input).toMatchObject({ name: 'web', requestedBy: 'olga@example.com' });
    expect(input).not.toHaveProperty('signed');
  });

  test('refuses a request from another site', async () => {
    const ben = await team.as('ben');
    for (const headers of [{ origin: 'http://127.0.0.1:1' }, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }]) {
      const foreign = { send: (path, body) => ben.send(path, body, headers) };
      expect(await routesWithout(403, foreign)).toEqual([]);
    }
    const asForm = { send: (path, body) => ben.send(path, body, { 'content-type': 'text/plain' }) };
    expect(await routesWithout(415, asForm, isPost)).toEqual([]);
  });
});

async function statusUnder(host, url) {
  const [response] = await once(request(url, { headers: { host } }).end(), 'response');
  return response.resume().statusCode;
}

test('answers only to its own host name, and has every view under a strict policy', async () => {
  expect(await statusUnder('pawl.example.com', `${team.url}/clusters`)).toBe(421);
  expect(await statusUnder('pawl.example.com', `${team.url}/healthz`)).toBe(200);
  const { status, headers } = await clientOf(team.url).send('/runs/any');
  expect(status).toBe(200);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/);
});

test('says what is wrong with a request', async () => {
  const [olga, anna] = [await team.as('olga'), await team.as('anna')];
  const type = 'upgradeWorkloadCluster';
  await expect(olga.ask('/api/runs', { type, input: web.input })).rejects.toThrow('400: The input names no plan');
  await expect(olga.ask('/api/plans', { type, input: { ...web.input, version: 'new' } })).rejects.toThrow(
    /400.*version/s,
  );
  await expect(olga.ask('/api/plans', { type, input: { ...web.input, cluster: 'lob' } })).rejects.toThrow(/400.*lob/s);
  await expect(olga.ask('/api/runs/none')).rejects.toThrow('404: Temporal has no run');
  await expect(olga.ask('/api/history?since=ever')).rejects.toThrow(/400.*since/s);
  await expect(olga.ask(`/api/runs/${waiting.run}/resume`, {})).rejects.toThrow('409');
  await expect(anna.ask(`/api/runs/${waiting.run}/approve`, {})).rejects.toThrow('400: The approval names no plan');
  await expect(anna.ask(`/api/runs/${waiting.run}/approve`, { digest: '0'.repeat(12) })).rejects.toThrow('409');
});

describe('a login', () => {
  test('leads back to the view, but never to another site', async () => {
    const landing = async (to) =>
      (await followLogin(team.url, 'vera', `/auth/login?${new URLSearchParams({ to })}`)).response.headers;
    expect((await landing('/runs/a?b=c')).get('location')).toBe('/runs/a?b=c');
    for (const to of ['//example.com', '/\\example.com', 'https://example.com', '/\t/example.com'])
      expect((await landing(to)).get('location')).toBe('/');
    expect((await landing('/')).getSetCookie().at(-1)).toMatch(/HttpOnly; SameSite=Lax/);
  });

  test('that the provider denies, or that this browser has not begun, gives no session', async () => {
    const denied = await followLogin(team.url, 'stranger');
    expect(await denied.response.text()).toContain('access_denied');
    const unasked = await followLogin(team.url, 'vera', '/auth/callback?code=a&state=b');
    expect(unasked.response.status).toBe(400);
    expect([...denied.jar.keys(), ...unasked.jar.keys()].join()).not.toContain('pawl-session');
  });

  test('outlasts a restart of the console, which finds the run again', async () => {
    const vera = await team.as('vera');
    await team.restartConsole();
    await expect.poll(() => vera.ask('/api/me')).toEqual({ name: 'vera@example.com', verified: true });
    expect((await vera.ask(`/api/runs/${waiting.run}`)).digest).toBe(waiting.digest);
  });
});

describe('without OIDC', () => {
  const start = async (listen, more = {}) =>
    startConsole({ ...team.options, ...more, settings: await loadSettings('', {}), listen });

  test('it listens only on loopback', async () => {
    for (const listen of ['0.0.0.0:0', '[::]:0', ':0'])
      await expect(start(listen)).rejects.toThrow(/loopback|host:port/);
  });

  test('it says so when no worker answers', async () => {
    const runs = runsOn({ ...team.options.runs.target, taskQueue: 'nobody' });
    const { url, entrance, close } = await start('127.0.0.1:0', { runs });
    onTestFinished(close);
    const { status, body } = await clientOf(url, new URL(entrance).searchParams.get('token')).send('/api/clusters');
    expect([status, body.causes[0].remedy]).toEqual([503, expect.stringContaining('pawl worker')]);
    expect(body.causes).toMatchObject([{ code: 'no-worker/queue-unserved', facts: { taskQueue: 'nobody' } }]);
  });

  test("it needs its token, and cannot approve in a verified person's place", async () => {
    const { url, entrance, close } = await start('127.0.0.1:0');
    onTestFinished(close);
    for (const token of [undefined, 'guess', (await team.as('ben')).token])
      expect(await routesWithout(401, clientOf(url, token))).toEqual([]);
    expect(await statusUnder('pawl.example.com', entrance)).toBe(421);
    const local = clientOf(url, new URL(entrance).searchParams.get('token'));
    expect(await local.ask('/api/me')).toMatchObject({ verified: false });
    await expect(local.approve(waiting.run)).rejects.toThrow('The approval is not signed');
  });
});
