import { expect, test, vi } from 'vitest';
import { Backend } from '../../../src/service/runs/backend.js';
import { find } from '../../../src/service/runs/find.js';
import { SILENT } from '../../../src/service/runs/observer.js';

/** `prod` and `alias` are one management cluster, which has the lock. */
const UIDS = { prod: 'a', alias: 'a', dev: 'b' };

vi.mock('../../../src/service/runs/read.js', () => ({
  CLUSTERS_AT_ONCE: 8,
  async listRuns({ startedAs, locks }, cluster) {
    if (locks) return { cluster, uid: 'a', finished: [], unfinished: locks };
    const view = { run: 'run-1', cluster: startedAs, workflowId: 'gone', phase: 'blocked', startedAt: '' };
    return { cluster, uid: UIDS[cluster], finished: [], unfinished: UIDS[cluster] === 'a' ? [{ view }] : [] };
  },
}));

/** Says under which name a console finds a run that Temporal does not know. */
function finderOfRun(startedAs) {
  const backend = Object.assign(new Backend({ mode: 'client' }, SILENT), {
    startedAs,
    describe: async () => undefined,
    call: async (use) => use({ workflow: { list: () => [] } }),
  });
  for (const name of Object.keys(UIDS)) backend.queues.set(name, undefined);
  return async (...among) => (await find(backend, { purpose: 'status', id: 'run-1', closed: 1, among }))[0]?.cluster;
}

test('a lost run keeps the name under which it was started, whichever name of its cluster is asked', async () => {
  expect(await finderOfRun('prod')('alias')).toBe('prod');
});

test("a lost run does not take the roles of another cluster that has its context's name", async () => {
  const clusterIn = finderOfRun('dev');
  expect([await clusterIn('prod', 'dev'), await clusterIn('prod', 'dev')]).toEqual(['prod', 'prod']);
});

test('where one person has found a lost run does not decide where it is looked for by the next', async () => {
  const clusterIn = finderOfRun('laptop');
  expect([await clusterIn('alias'), await clusterIn('prod'), await clusterIn('dev')]).toEqual([
    'alias',
    'prod',
    undefined,
  ]);
});

/** A Temporal server with 1,000 open runs, which counts the workflows that it lists and describes. */
function crowded({ hasAttribute = true, phase = 'paused' } = {}) {
  const counts = { listed: 0, described: 0 };
  const views = Array.from({ length: 1000 }, (_, n) => ({ run: `run-${n}`, cluster: 'prod', workflowId: `id/${n}` }));
  async function* list({ query }) {
    const run = /PawlRun = '(.*?)'/.exec(query)?.[1];
    if (run && !hasAttribute) throw Object.assign(new Error('No such attribute.'), { cause: { code: 3 } });
    for (const view of query.includes('Completed') ? [] : views.filter((each) => each.run === (run ?? each.run))) {
      counts.listed++;
      const memo = { pawl: { ...view, phase: 'paused' } };
      yield { ...view, runId: view.run, memo, status: { name: 'RUNNING' }, startTime: new Date() };
    }
  }
  const backend = Object.assign(new Backend({ mode: 'client', cluster: 'prod' }, SILENT), {
    locks: views.map((view) => ({ view: { ...view, phase, startedAt: '' } })),
    describe: async () => void counts.described++,
    call: async (use) => use({ workflow: { list } }),
  });
  return { backend, counts };
}

test.each([
  [true, 1],
  [false, 500],
])('to find one run of 1,000, with its search attribute %s, takes %i of the list', async (hasAttribute, listed) => {
  const { backend, counts } = crowded({ hasAttribute });
  const found = await find(backend, { purpose: 'status', id: 'run-499', closed: 1 });
  expect([found.map(({ run }) => run), counts.listed]).toEqual([['run-499'], listed]);
});

test.each([
  ['paused', 0],
  ['blocked', 1000],
])('a list asks about a workflow only where its lock disagrees with it: %s', async (phase, described) => {
  const { backend, counts } = crowded({ phase });
  const found = await find(backend, { purpose: 'list', closed: 20 });
  expect([found.filter((each) => each.lock && each.phase === phase).length, counts.described]).toEqual([
    1000,
    described,
  ]);
});
