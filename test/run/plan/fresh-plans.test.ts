import { randomUUID } from 'node:crypto';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Redactor } from '../../../src/api/redactor.js';
import { currentPlan, freshPlan } from '../../../src/run/plan/fresh-plans.js';

// test/run/lock/table.test.ts tries the real one on an API server.
vi.mock('../../../src/run/plan/evidence.js', () => ({
  Evidence: class {
    stillHolds = async ({ changed }) => !changed;
  },
}));

const newSession = () => ({ redactor: new Redactor(), settings: { waiveUnknown: [] } });

const EMPTY = { locks: [], finished: [] };
const INPUT = { cluster: 'lab' };

/** Each plan that is made has the next number for its details. */
function planner({ scope = 'cluster', pinned = {}, meanwhile = async (_nth) => {} } = {}) {
  let made = 0;
  const plan = async () => {
    const details = ++made;
    await meanwhile(details);
    return { changes: true, summary: [], checks: [], details, pinned };
  };
  const operation = { type: 'upgradeProviders', waivable: [], scopeOf: () => scope, plan };
  const kube = { get: async () => ({ metadata: { uid: 'key' } }) };
  const context = { uid: randomUUID(), kube, session: newSession(), run: 'first' };
  return {
    kube,
    ask: async ({ input = INPUT, table = EMPTY, ...changed } = {}) =>
      (await freshPlan(operation, { ...context, ...changed }, input, table)).plan.details,
    lock: async ({ input = INPUT, approved = false, ...changed } = {}) =>
      (await currentPlan(operation, { ...context, ...changed }, input, { approved })).plan.details,
  };
}

it("hands a command's plan to one run, and that run's to its lock, once", async () => {
  const { ask, lock } = planner();
  expect([await ask({ run: undefined }), await ask(), await lock(), await lock()]).toEqual([1, 1, 1, 2]);
});

it('plans again for the lock if the cluster has changed, however young the plan is', async () => {
  const { ask, lock, kube } = planner();
  expect([await ask(), await lock({ kube: { ...kube, changed: true } })]).toEqual([1, 2]);
});

const OTHERS = [
  ['another input', { input: { ...INPUT, reason: 'other' } }],
  ['another cluster', { uid: 'other' }],
  ['new credentials', { session: newSession() }],
];

it.each([...OTHERS, ['another run', { run: 'second' }], ['an approval', { approved: true }]])(
  'the lock plans again for %s',
  async (_, change) => {
    const { ask, lock } = planner();
    expect([await ask(), await lock(change)]).toEqual([1, 2]);
  },
);

it.each([
  ...OTHERS,
  ['a cluster that a run has changed since', { table: { locks: [], finished: [{ run: 'x', scope: 'workload.a.b' }] } }],
])("a command's plan is not taken for %s", async (_, change) => {
  const { ask } = planner();
  expect([await ask({ run: undefined }), await ask(change)]).toEqual([1, 2]);
});

it("never gives one run's plan to another", async () => {
  const { ask } = planner();
  expect([await ask(), await ask({ run: 'second' })]).toEqual([1, 2]);
});

it("keeps a workload cluster's plan when another one's run ends", async () => {
  const { ask } = planner({ scope: 'workload.a.web' });
  const table = { locks: [], finished: [{ run: 'x', scope: 'workload.b.web' }] };
  expect([await ask({ run: undefined }), await ask({ table })]).toEqual([1, 1]);
});

it.each([{ supersede: 'older' }, { requireApproval: true }, { window: {} }])(
  'never keeps a plan with %j',
  async (more) => {
    const { ask, lock } = planner();
    const input = { ...INPUT, ...more };
    expect([await ask({ input }), await lock({ input })]).toEqual([1, 2]);
  },
);

it('never keeps a plan that has read Git', async () => {
  const { ask, lock } = planner({ pinned: { git: {} } });
  expect([await ask(), await lock()]).toEqual([1, 2]);
});

/** Moves the clock on from now. The cache reads it at most once in a millisecond. */
async function pass(ms) {
  const later = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + ms);
  onTestFinished(() => later.mockRestore());
  await new Promise((resolve) => setTimeout(resolve, 5));
}

it('keeps a plan for twenty seconds from its end, however slow it was', async () => {
  const { ask, lock } = planner({ meanwhile: () => pass(60_000) });
  expect([await ask(), await lock(), await ask()]).toEqual([1, 1, 2]);
  await pass(20_001);
  expect(await lock()).toBe(3);
});

it("hands a command's fault to its run, whose next try plans again", async () => {
  const { ask } = planner({ meanwhile: async (nth) => nth === 1 && Promise.reject(new Error('No such release')) });
  await expect(ask({ run: undefined })).rejects.toThrow('No such release');
  await expect(ask()).rejects.toThrow('No such release');
  expect(await ask()).toBe(2);
});
