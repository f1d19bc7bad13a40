import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { accessOf } from '../../../lab/access.js';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { startLab } from '../../../lab/lab.js';
import { KubeClient } from '../../../src/kube/client.js';
import { concurrently } from '../../../src/kube/concurrently.js';
import { refOf } from '../../../src/kube/objects.js';
import { mayDoEverything } from '../../../src/kube/permissions.js';
import { CONFIG_MAP } from '../../../src/kube/types.js';
import { ensureHome, HOME } from '../../../src/run/home.js';
import { takeLock } from '../../../src/run/lock/contest.js';
import { pageOfRuns, runsOf } from '../../../src/run/lock/listing.js';
import { release } from '../../../src/run/lock/release.js';
import { sweepIdleSheets } from '../../../src/run/lock/retention.js';
import { readLockTable, readScope, unguarded, workloadScope } from '../../../src/run/lock/table.js';
import { apart, Evidence, noteUnprovable } from '../../../src/run/plan/evidence.js';
import { secretsByRun, store } from '../../../src/run/store.js';
import { endOf, enter, firstFormat, lockOf } from './model/actors.js';

const ROOT = { ...CONFIG_MAP, namespace: HOME, name: 'pawl-claims' };
const SESSION = { settings: { retention: { runs: 5 } }, clusters: { config: {} } };

let lab;
let proxy;
let kube;

/** As a worker that has just started. */
const newClient = () => new KubeClient(accessOf({ server: proxy.server, ca: lab.ca, token: lab.token }));

beforeAll(async () => {
  lab = await startLab();
  proxy = await startFaultProxy(lab);
  await ensureHome(unguarded(lab.kube));
});

beforeEach(async () => {
  proxy.intercept = undefined;
  kube = newClient();
  await concurrently(await lab.kube.list(CONFIG_MAP, { namespace: HOME }), (each) => lab.kube.delete(refOf(each)));
});

afterAll(async () => {
  await proxy?.stop();
  await lab?.stop();
});

const lockFor = (name, note = '') => ({ ...lockOf(name, workloadScope('team', name)), input: { note } });
const locksFor = (count, note?) => Array.from({ length: count }, (_, n) => lockFor(`w${n}`, note));
const take = async (lock, client = kube) => takeLock(client, lock, { before: await readLockTable(client, lock.scope) });
const byRun = (runs) => Object.fromEntries(runs.map((each) => [each.run, each]));

async function finish(lock) {
  await release(kube, await enter(kube, lock), SESSION, { lockRef: lock, view: lock.view, outcome: 'done' });
}

async function requestsOf(work) {
  const first = proxy.requests.length;
  await work();
  return proxy.requests.slice(first);
}

test('runs on different workload clusters never conflict, and none lists the others', async () => {
  const [first, ...rest] = locksFor(26);
  await take(first).then(() => finish(first));
  const requests = await requestsOf(() => Promise.all(rest.map((lock) => take(lock).then(() => finish(lock)))));
  expect(requests.filter(({ status }) => status === 409)).toEqual([]);
  expect(requests.filter(({ path }) => path.includes('limit='))).toEqual([]);
  expect((await readLockTable(kube)).finished).toHaveLength(26);
});

test('a full root of format 1 is read without a write, and split by two workers after one was killed halfway', async () => {
  const [locks, finished] = [locksFor(20), [endOf(lockOf('providers', 'cluster')), endOf(lockFor('w1'))]];
  finished[1].run = 'earlier';
  const size = Object.values(firstFormat(locks, finished).data).join('').length;
  locks[0].input.note = 'x'.repeat(2 ** 20 - size);
  const root = await lab.kube.create(firstFormat(locks, finished));
  await expect(lab.kube.replace({ ...root, data: { ...root.data, one: 'x' } })).rejects.toThrow(/too long/i);
  const expectAll = async (...more) => {
    const table = await readLockTable(kube);
    expect(byRun(table.locks)).toEqual(byRun([...locks, ...more]));
    expect(byRun(table.finished)).toEqual(byRun(finished));
    expect(await readScope(kube, locks[1].scope)).toMatchObject({ locks: [locks[1]], finished: [finished[1]] });
    expect(await pageOfRuns(kube, 'lab')).toEqual(await runsOf(kube, 'lab'));
  };
  expect((await requestsOf(expectAll)).filter(({ isWrite }) => isWrite)).toEqual([]);

  let writes = 0;
  proxy.intercept = ({ isWrite }) => (isWrite && ++writes > 8 ? { drop: 'before' } : undefined);
  await expect(take(lockFor('killed'))).rejects.toThrow('Cannot reach');
  proxy.intercept = undefined;
  expect((await lab.kube.get(ROOT)).data).toEqual({ ...root.data, format: '2' });
  await expectAll();

  const late = [lockFor('one'), lockFor('two')];
  await Promise.all(late.map((lock) => take(lock, newClient())));
  await expectAll(...late);
  expect((await lab.kube.get(ROOT)).data).toEqual({ format: '2', finished: JSON.stringify([finished[0]]) });
});

test('a lock of an older pawl is kept after someone has deleted the root and gone back to it', async () => {
  const earlier = lockFor('web');
  await take(earlier).then(() => finish(earlier));
  await lab.kube.delete(ROOT);
  const open = { ...earlier, run: 'older' };
  await lab.kube.create(firstFormat([open]));
  await take(lockFor('other'));
  expect(await readScope(kube, open.scope)).toMatchObject({ locks: [open], finished: [{ run: 'web' }] });
});

test('a format that a newer pawl wrote is refused', async () => {
  await lab.kube.create({ ...firstFormat([]), data: { format: '3' } });
  await expect(take(lockFor('web'))).rejects.toThrow('has format 3, which a newer pawl wrote');
});

test('more runs than one result can hold are listed in pages', async () => {
  const locks = locksFor(70, 'x'.repeat(25_000));
  await concurrently(locks, take);
  const first = await pageOfRuns(kube, 'lab');
  const second = await pageOfRuns(kube, 'lab', first.more);
  expect([first.unfinished.length < locks.length, second.more]).toEqual([true, undefined]);
  const runs = [...first.unfinished, ...second.unfinished].map(({ view }) => view.run);
  expect(runs.sort()).toEqual(locks.map(({ run }) => run).sort());
});

test('a day later, sweeps remove all but the newest finished runs, a page at a time, and no open one', async () => {
  const [open, ...locks] = locksFor(26);
  for (const lock of [open, ...locks]) {
    await Promise.all([take(lock), store(kube, unguarded(kube), lock.run, 'plan', {})]);
    if (lock !== open) await finish(lock);
  }
  const sweep = async (hours) => {
    await sweepIdleSheets(kube, unguarded(kube), 2, Date.now() + hours * 3_600_000);
    return (await readLockTable(kube)).finished.map(({ run }) => run);
  };
  expect([(await sweep(22)).length, (await sweep(25)).length, await sweep(25)]).toEqual([25, 4, ['w25', 'w24']]);
  expect([...(await secretsByRun(kube)).keys()].sort()).toEqual(['w0', 'w24', 'w25']);
  expect(await lab.kube.list(CONFIG_MAP, { namespace: HOME, labels: 'app.kubernetes.io/managed-by' })).toHaveLength(4);
});

describe("the lock's second look at what a plan has read", () => {
  const named = (name, labels = {}) => ({ ...CONFIG_MAP, metadata: { name, namespace: HOME, labels } });
  const [READ, ABSENT] = [named('read'), named('absent')];
  const LISTED = ['a', 'b', 'c'].map((name) => named(name, { listed: 'yes' }));
  const WEBHOOKS = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  const edit = (object) => lab.kube.patch(refOf(object), 'merge', { data: { edited: 'yes' } });
  const holds = (evidence) => evidence.stillHolds(kube);

  async function planned() {
    await concurrently([READ, ...LISTED], (each) => lab.kube.create(each));
    const evidence = new Evidence(kube);
    const reader = evidence.kube.withSignal(new AbortController().signal);
    await Promise.all([READ, READ, ABSENT].map((each) => reader.get(refOf(each))));
    await reader.list(CONFIG_MAP, { namespace: HOME, labels: 'listed', limit: 2 });
    await Promise.all([reader.serverVersion(), mayDoEverything(reader), reader.create(ABSENT, { dryRun: true })]);
    return evidence;
  }

  test('passes when only other objects have changed, with one read for each and no dry run of a write', async () => {
    const evidence = await planned();
    await lab.kube.create(named('other'));
    const requests = await requestsOf(async () => expect(await holds(evidence)).toBe(true));
    expect(requests).toHaveLength(10);
    expect(requests.filter(({ method }) => method !== 'GET')).toMatchObject([
      { path: expect.stringMatching(/review/) },
    ]);
  });

  test('does a part again only where its objects have changed, and passes if it gives the same answer', async () => {
    await concurrently(LISTED, (each) => lab.kube.create(each));
    const evidence = new Evidence(kube);
    let times = 0;
    await apart(evidence.kube, async (own) => {
      times++;
      return (await own.list(CONFIG_MAP, { namespace: HOME, labels: 'listed' })).length;
    });
    expect([await holds(evidence), times]).toEqual([true, 1]);
    await edit(LISTED[0]);
    expect([await holds(evidence), times]).toEqual([true, 2]);
    await lab.kube.delete(refOf(LISTED[0]));
    expect(await holds(evidence)).toBe(false);
  });

  test.each([
    ['an edit', () => edit(READ)],
    ['a deletion', () => lab.kube.delete(refOf(READ))],
    ['an object that was absent', () => lab.kube.create(ABSENT)],
    ["an edit on a list's last page", () => edit(LISTED[2])],
    ['one more in a list', () => lab.kube.create(named('d', { listed: 'yes' }))],
    ['a new webhook', () => lab.kube.create({ ...WEBHOOKS, metadata: { name: 'new' } })],
    ['an edit between two reads', ({ kube }) => edit(READ).then(() => kube.get(refOf(READ)))],
    ['a part that failed', ({ kube }) => apart(kube, () => Promise.reject(new Error('No'))).catch(() => {})],
    ['a look into another cluster', ({ kube }) => noteUnprovable(kube.withSignal(new AbortController().signal))],
    [
      'a permission that was taken away',
      () => {
        proxy.intercept = ({ method }) => (method === 'POST' ? { answer: { status: { allowed: false } } } : undefined);
      },
    ],
    [
      'an answer that does not come',
      () => {
        proxy.intercept = ({ path }) => (path.endsWith('/absent') ? { drop: 'before' } : undefined);
      },
    ],
  ])('fails after %s', async (_, change) => {
    const evidence = await planned();
    await change(evidence);
    expect(await holds(evidence)).toBe(false);
  });
});
