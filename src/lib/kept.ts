import { LRUCache } from 'lru-cache';
import pMemoize from 'p-memoize';

/** Callers share one call of `work`, and its answer serves for `ms` more. A failure is not kept. */
export function keptFor<Answer>(ms: number, work: () => Promise<Answer>): () => Promise<Answer> {
  // In a box, since the cache does not hold undefined.
  const cache = new LRUCache<string, { answer: Awaited<Answer> }>({ max: 1, ttl: ms });
  const shared = pMemoize(async () => ({ answer: await work() }), { cache, cacheKey: () => 'only' });
  return async () => (await shared()).answer;
}
