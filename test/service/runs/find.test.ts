import { expect, test, vi } from 'vitest';
import { Backend } from '../../../src/service/runs/backend.js';
import { find } from '../../../src/service/runs/find.js';
import { SILENT } from '../../../src/service/runs/observer.js';

/** `prod` and `alias` are one management cluster, which has the lock. */
const UIDS = { prod: 'a', alias: 'a', dev: 'b' };

vi.mock('../../../src/service/runs/read.js', () => ({
  CLUSTERS_AT_ONCE: 8,
  async listRuns({ startedAs }, cluster) {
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
