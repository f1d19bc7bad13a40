import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { accessOf } from '../../../lab/access.js';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { startLab } from '../../../lab/lab.js';
import { KubeClient } from '../../../src/kube/client.js';
import { ensureHome } from '../../../src/run/home.js';
import { readLockTable, unguarded, updateLockTable } from '../../../src/run/lock/table.js';

let lab;
let proxy;
let kube;

beforeAll(async () => {
  lab = await startLab();
  proxy = await startFaultProxy(lab);
  kube = new KubeClient(accessOf({ server: proxy.server, ca: lab.ca, token: lab.token }));
  await ensureHome(unguarded(kube));
});

afterEach(() => Object.assign(proxy, { latencyMs: 0, intercept: undefined }));

afterAll(async () => {
  await proxy?.stop();
  await lab?.stop();
});

const finish = (run) => updateLockTable(kube, (table) => table.finished.push({ run }) > 0);
const finished = async () => (await readLockTable(kube)).finished.map(({ run }) => run);

test("a worker's runs keep to their turns at the locks, however long the line", async () => {
  proxy.latencyMs = 100;
  const runs = Array.from({ length: 25 }, (_, n) => `run-${n}`);
  await Promise.all(runs.map(finish));
  expect(await finished()).toEqual(expect.arrayContaining(runs));
});

test('a run whose write hangs is passed, and overwrites nothing when it goes on', async () => {
  let passing;
  proxy.intercept = async ({ isWrite, body }) => {
    if (isWrite && body.includes('hanging')) await passing;
  };
  const hanging = finish('hanging');
  passing = finish('passing');
  await hanging;
  expect((await finished()).slice(-2)).toEqual(['passing', 'hanging']);
});
