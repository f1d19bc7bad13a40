/** The faults of a watch, which a real API server does not have on demand. `activities/sleep.slow.test.ts` has the real one. */
import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { describe, expect, it } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { Pace } from '../../../src/activities/pace.js';
import { KubeClient } from '../../../src/kube/client.js';
import { isPast, Look } from '../../../src/kube/watch/look.js';
import { Streams, TIMING } from '../../../src/kube/watch/streams.js';

const MACHINE = { apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Machine' };
const WEB = { cluster: 'web' };
const until = (what, is) => waitFor(what, is, { intervalMs: 5 });

async function start({ onTestFinished }, timing = {}) {
  const api = { version: 1, watches: [], items: [], answerTo: (_namespace) => 200, warnings: [] };
  const server = createServer((request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, 'http://lab');
    const namespace = /namespaces\/([^/]+)/.exec(pathname)?.[1];
    const send = (body) => response.end(JSON.stringify(body));
    if (pathname.endsWith('v1beta2'))
      return send({ resources: [{ name: 'machines', kind: 'Machine', namespaced: true }] });
    if (!query.has('watch')) return send({ items: api.items, metadata: { resourceVersion: String(api.version) } });
    const status = api.answerTo(namespace);
    if (status !== 200) return response.writeHead(status).end('{"message":"no"}');
    const watch = { namespace, from: query.get('resourceVersion'), response, isOpen: true };
    response.on('close', () => Object.assign(watch, { isOpen: false })).flushHeaders();
    api.watches.push(watch);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const credentials = async () => ({ agent: new Agent(), headers: {} });
  const kube = new KubeClient({ server: `http://127.0.0.1:${server.address().port}`, credentials });
  const streams = new Streams({ ...TIMING, openingMs: 60_000, betweenConnectionsMs: 0, ...timing });
  const watches = streams.through(kube, (text) => api.warnings.push(text));
  return Object.assign(api, {
    async look(namespace = 'a', client = kube) {
      const look = new Look(watches);
      await look.take(() => client.list(MACHINE, { namespace, labels: WEB }));
      await look.openWatches();
      const isPolled = look.polls || look.unwatched.length > 0;
      return isPolled && look.changed.aborted ? api.look(namespace) : Object.assign(look, { isPolled });
    },
    kube,
    tell(type, metadata, object = { metadata: { ...metadata, resourceVersion: String(++api.version) } }) {
      api.watches.at(-1).response.write(`${JSON.stringify({ type, object })}\n`);
    },
  });
}

const wakes = (look) => until('the look to be woken', () => look.changed.aborted);

describe.concurrent('a look', () => {
  it('is woken by what it read, and by nothing else', async (context) => {
    const api = await start(context);
    await api.look('first');
    const [a, b, c] = [await api.look('a'), await api.look('b'), await api.look('c')];
    expect(api.watches.map(({ namespace }) => namespace)).toEqual(['first', undefined]);
    api.tell('MODIFIED', { namespace: 'a', name: 'other', labels: { cluster: 'shop' } });
    api.tell('BOOKMARK', {});
    api.tell('ADDED', { namespace: 'b', name: 'new', labels: WEB });
    api.tell('DELETED', { namespace: 'c', name: 'old', labels: WEB });
    await Promise.all([wakes(b), wakes(c)]);
    expect([a.changed.aborted, a.isPolled]).toEqual([false, false]);
  });

  it('is woken when an object loses the label by which it was read', async (context) => {
    const api = await start(context);
    api.items = [{ metadata: { name: 'one', labels: WEB } }];
    const look = await api.look();
    api.tell('MODIFIED', { namespace: 'a', name: 'one' });
    await wakes(look);
  });

  it('sleeps on where the API server ends a watch, which goes on from its last event', async (context) => {
    const api = await start(context);
    const look = await api.look();
    api.tell('BOOKMARK', {});
    api.watches[0].response.end();
    await until('another watch', () => api.watches.length === 2);
    expect([api.watches[1].from, look.changed.aborted]).toEqual(['2', false]);
  });

  it.for([
    ['is cut', {}, (api) => api.watches[0].response.destroy(), '1'],
    ['goes quiet', { lastsMs: 200, overdueMs: 100 }, () => {}, '1'],
    ['is told 410', {}, (api) => api.tell('ERROR', {}, { code: 410, message: 'too old' }), '9'],
  ])('is woken where its watch %s, and the next is watched again', async ([, timing, harm, from], context) => {
    const api = await start(context, timing);
    const look = await api.look();
    api.version = 9;
    harm(api);
    await Promise.all([wakes(look), until('another watch', () => api.watches.length >= 2)]);
    expect([api.watches[1].from, (await api.look()).isPolled]).toEqual([from, false]);
  });

  it('is woken where its watch cannot be opened again, and the next polls', async (context) => {
    const api = await start(context);
    const look = await api.look();
    api.answerTo = () => 503;
    api.watches[0].response.end();
    await wakes(look);
    expect((await api.look()).isPolled).toBe(true);
  });

  it('watches its namespace where it may not watch all, and polls where it may not do that either', async (context) => {
    const api = await start(context);
    api.answerTo = (namespace) => (['a', 'b'].includes(namespace) ? 200 : 403);
    const looks = [await api.look('a'), await api.look('b'), await api.look('c'), await api.look('c')];
    expect(looks.map(({ isPolled }) => isPolled)).toEqual([false, false, true, true]);
    expect(api.warnings).toEqual(Array(2).fill(expect.stringMatching(/HTTP 403.*polls instead/)));
  });

  it('polls what it read from another cluster', async (context) => {
    const api = await start(context);
    const look = await api.look('a', new KubeClient({ ...api.kube.access }));
    expect([look.isPolled, api.watches]).toEqual([true, []]);
  });

  it('leaves no watch behind', async (context) => {
    const api = await start(context, { lingerMs: 50 });
    (await api.look()).close();
    await until('the watch to end', () => api.watches.length === 1 && !api.watches[0].isOpen);
  });

  it('is due at the first time that it found to be still ahead', async () => {
    const look = new Look();
    const answers = await look.take(async () => [50, 300, 200, Number.NaN].map((time) => isPast(time, 100)));
    expect([answers, look.dueAt]).toEqual([[true, false, false, false], 200]);
  });
});

it('a burst of changes is looked at at once, and a flood no more often than a poll', () => {
  let now = 3_600_000;
  const pace = new Pace(new Date(0).toISOString(), () => now);
  const delays = Array.from({ length: 10 }, () => {
    const delayMs = pace.delayMs();
    now += delayMs;
    return delayMs;
  });
  expect(delays).toEqual([...Array(8).fill(0), 30_000, 30_000]);
});
