import { expect, test } from 'vitest';
import { runsOf } from '../../../src/run/lock/listing.js';
import { writeSheet } from '../../../src/run/lock/sheet.js';

test.each([
  ['names its scope', 'workload.shop.web', ['web'], 0],
  ['names another', 'workload.shop.db', ['web', 'db'], 1],
  ['is gone', undefined, ['web', 'db'], 1],
])('one run is read without a list, unless its record does not lead to it: it %s', async (_, recorded, runs, lists) => {
  const sheets = [];
  for (const run of ['web', 'db']) {
    const scope = `workload.shop.${run}`;
    const lock = { run, scope, epoch: 1, attempt: [], input: {}, position: {}, view: { run } };
    await writeSheet({ create: async (sheet) => sheets.push(sheet) }, { scope, locks: [lock], finished: [] });
  }
  const others = { Upgrade: recorded && { spec: { scope: recorded } }, Namespace: { metadata: { uid: 'a' } } };
  let listed = 0;
  const kube = {
    access: {},
    get: async ({ kind, name }) => others[kind] ?? sheets.find(({ metadata }) => metadata.name === name),
    list: async () => ++listed && sheets,
  };
  const { unfinished } = await runsOf(kube, 'prod', 'web');
  expect([unfinished.map(({ view }) => view.run), listed]).toEqual([runs, lists]);
});
