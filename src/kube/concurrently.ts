import pLimit from 'p-limit';

const DEFAULT_CONCURRENCY = 32;

/** Maps items a few at a time. After a failure nothing new starts, and it is thrown once all that began has ended. */
export async function concurrently<Item, Result>(
  items: Iterable<Item>,
  work: (item: Item) => Promise<Result>,
  concurrency = DEFAULT_CONCURRENCY,
): Promise<Result[]> {
  const failures: unknown[] = [];
  const results = await pLimit(concurrency).map(items, async (item) => {
    if (failures.length > 0) return undefined;
    return work(item).catch((error: unknown) => void failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
  return results as Result[];
}
