import { expect, test } from 'vitest';
import { writeSheet } from '../../../src/run/lock/sheet.js';
import { scopeLabelOf } from '../../../src/run/record/crd.js';
import { readHistory } from '../../../src/run/record/history.js';
import { DAY, dayOf } from '../../../src/run/record/record.js';

const scopeOf = (name) => `workload.shop.${name}`;

function recordOf(name, { daysAgo = 0, labelled = true, reason = 'Checked' } = {}) {
  const requestedAt = new Date(Date.now() - daysAgo * 86_400_000).toISOString();
  const labels = labelled ? Object.fromEntries([[DAY, dayOf(requestedAt)], scopeLabelOf(scopeOf(name))]) : {};
  return {
    metadata: { name: `${name}-${daysAgo}`, labels },
    spec: { scope: scopeOf(name), request: { namespace: 'shop', name }, requestedAt },
    status: { conditions: [{ type: 'Ready', reason }] },
  };
}

function selects(selector, labels) {
  if (!selector) return true;
  if (selector.startsWith('!')) return !(selector.slice(1) in labels);
  const [key, operator, value] = selector.split(/([=>])/);
  return operator === '=' ? labels[key] === value : Number(labels[key]) > Number(value);
}

test.each([
  [{ since: '7d' }, ['web-1', 'web-6.99', 'db-2', 'web-3'], 5],
  [{ workload: 'shop/web' }, ['web-1', 'web-6.99', 'web-30', 'web-3'], 5],
  [{ workload: 'shop/web', since: '2d' }, ['web-1'], 5],
])('%j fetches only what its label selects, and the records without one', async (filter, runs, count) => {
  const records = [
    ...[1, 6.99, 30].map((daysAgo) => recordOf('web', { daysAgo })),
    ...[2, 40, 50].map((daysAgo) => recordOf('db', { daysAgo })),
    recordOf('web', { daysAgo: 3, labelled: false }),
    recordOf('db', { daysAgo: 60, labelled: false }),
  ];
  const fetched = [];
  const page = async (_type, { labels }) => {
    const items = records.filter(({ metadata }) => selects(labels, metadata.labels));
    fetched.push(...items);
    return { items };
  };
  const found = await readHistory({ page }, { cluster: 'prod', ...filter });
  expect([found.runs.map(({ run }) => run), found.more, fetched.length]).toEqual([runs, undefined, count]);
});

test('open runs share one list of locks, and one that it lacks is looked for again', async () => {
  const names = Array.from({ length: 100 }, (_, n) => `web${n}`);
  const sheets = new Map();
  const create = async (sheet) => sheets.set(sheet.metadata.name, sheet);
  for (const name of [...names, 'late']) {
    const lock = { run: `${name}-0`, scope: scopeOf(name), epoch: 1, attempt: [], input: {}, position: {}, view: {} };
    await writeSheet({ create }, { scope: lock.scope, locks: [lock], finished: [] });
  }
  let requests = 0;
  const counted = (answer) => Promise.resolve(answer).finally(() => requests++);
  const kube = {
    page: async () => ({ items: [...names, 'late', 'lost'].map((name) => recordOf(name, { reason: 'Pending' })) }),
    list: () => counted([...sheets.values()].slice(0, -1)),
    get: ({ name }) => counted(sheets.get(name)),
  };
  const { runs } = await readHistory(kube, { cluster: 'prod' });
  expect(runs.filter(({ outcome }) => outcome)).toMatchObject([{ run: 'lost-0', outcome: 'abandoned' }]);
  expect(requests).toBeLessThan(20);
});
