import { LRUCache } from 'lru-cache';
import pMemoize from 'p-memoize';

const remembered = pMemoize(<Answer extends object>(_key: string, find: () => Promise<Answer>) => find(), {
  cache: new LRUCache<string, object>({ ttl: 60_000, ttlAutopurge: true }),
});

/**
 * Remembers one run's costly answers for a minute. A run is planned twice, normally a moment apart; after a wait for
 * approval or a window, everything is asked again.
 */
export function recently<Answer extends object>(
  run: string | undefined,
  question: string,
  find: () => Promise<Answer>,
) {
  return run === undefined ? find() : remembered(`${run}/${question}`, find);
}
