import { expect, test } from 'vitest';
import { sizeOf } from '../../src/api/limits.js';
import { asManyAsFit, firstThatFit, LARGEST_RESULT_BYTES } from '../../src/run/results.js';

/** Reads lists of objects of these sizes to their end. */
async function resultsOf(...lists) {
  let requests = 0;
  const page = async (_type, { labels, limit, continue: token }) => {
    requests++;
    const [all, from] = [lists[labels], Number(token ?? 0)];
    const items = all.slice(from, from + limit).map((size, n) => `${labels}/${from + n} `.padEnd(size, 'x'));
    return { items, continue: from + limit < all.length ? String(from + limit) : undefined };
  };
  const listing = { lists: lists.map((_, labels) => ({ labels })), entriesOf: (items) => items };
  const results = [await asManyAsFit({ page }, listing)];
  while (results.at(-1).more) results.push(await asManyAsFit({ page }, listing, results.at(-1).more));
  const names = results.flatMap(({ entries }) => entries.map((each) => each.split(' ')[0]));
  expect(names).toEqual(lists.flatMap((sizes, list) => sizes.map((_, n) => `${list}/${n}`)));
  return { sizes: results.map(({ entries }) => sizeOf(entries)), requests };
}

test('small objects take few requests and few results', async () => {
  const { sizes, requests } = await resultsOf(Array(5000).fill(500));
  expect([sizes.length, requests]).toEqual([3, 20]);
});

test.each([
  ['large objects', [Array(120).fill(30_000)]],
  ['a very large one behind others', [[...Array(300).fill(2000), 1_200_000, 10, 1_200_000]]],
  ['two lists', [Array(50).fill(20_000), Array(60).fill(30_000)]],
  ['empty lists', [[], []]],
])('no result is too large for Temporal, and nothing is lost or repeated: %s', async (_, lists) => {
  const { sizes } = await resultsOf(...lists);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(LARGEST_RESULT_BYTES);
});

test.each([
  [[0.1, 0.1], 2],
  [[0.4, 0.4, 0.4, 0.1], 2],
  [[2, 0.1], 1],
])('of answers that take up %j of a result, it has the first %i', (shares, count) => {
  const entries = shares.map((share, index) => String(index).repeat(share * LARGEST_RESULT_BYTES));
  expect(firstThatFit(entries).map((each) => each[0])).toEqual(['0', '1'].slice(0, count));
});
