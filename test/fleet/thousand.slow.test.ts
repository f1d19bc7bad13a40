import { afterAll, expect, test } from 'vitest';
import { historiesOf, startStandIns } from './stand-ins.js';

/** Where Temporal begins to warn, which is about a quarter of where it refuses. */
const WARNS_AT = { events: 10_240, bytes: 10 << 20, payload: 512 << 10 };

let rig;
afterAll(() => rig?.stop());

test("1,000 clusters stay within Temporal's limits on histories and payloads", { timeout: 1_200_000 }, async () => {
  rig = await startStandIns({ maxConcurrentWorkflowTaskPolls: 8, maxConcurrentActivityTaskPolls: 8 });
  const names = Array.from({ length: 1000 }, (_, index) => `management-europe-west-${String(index).padStart(4, '0')}`);
  const { world, start } = rig.open(names);
  // Each run's result carries its plan into the fleet's history; together these are twice the size that it warns at.
  world.planBytes = 20_000;
  world.diffBytes = 5000;
  const fleet = await start({ waves: [{ labels: {}, limit: 1 }, { labels: {} }], concurrency: 25, diff: true });
  const result = await fleet.result();
  expect(result).toMatchObject({ outcome: 'done', counts: { done: 1000 } });
  expect(result.diffs.length).toBeGreaterThan(20);
  expect(world.started.toSorted()).toEqual(names);
  expect(world.mostAtOnce).toBeLessThanOrEqual(25);

  const rows = [...result.clusters];
  for (let offset = result.nextOffset; offset !== undefined; ) {
    const page = await fleet.handle.query('clusters', { offset });
    rows.push(...page.clusters);
    offset = page.nextOffset;
  }
  expect(rows.map(({ cluster }) => cluster)).toEqual(names);

  const chain = await historiesOf(rig.client, fleet.handle);
  const most = (key) => Math.max(...chain.map((each) => each[key]));
  console.log(`${chain.length} histories; at most ${Object.keys(WARNS_AT).map((key) => `${key} ${most(key)}`)}`);
  for (const [key, limit] of Object.entries(WARNS_AT)) expect(most(key), key).toBeLessThan(limit);
  expect(most('open')).toBe(0);
});
