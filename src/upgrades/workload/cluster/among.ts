/**
 * For a list by label, the API server goes through the whole namespace. So the clusters that are planned in one round are
 * read together, and a namespace is not gone through again for each of them.
 */
import { LRUCache } from 'lru-cache';
import type { ClusterAccess } from '../../../kube/access.js';
import { perObject } from '../../../lib/memoize.js';
import type { Round } from '../../../run/plan/shared-reads.js';
import type { Observed } from './group.js';
import type { Kinds } from './kinds.js';
import { observeSome } from './observe.js';

interface Shelf {
  /** The clusters that no plan has asked for yet. */
  left: Set<string>;
  reading?: Promise<Map<string, Observed | undefined> | undefined>;
}

/** A round that is slow, or was paused, reads what is left of it again. */
const KEPT_MS = 10_000;

const shelvesOf = perObject(
  (_: ClusterAccess) => new LRUCache<string, Shelf>({ max: 32, ttl: KEPT_MS, ttlAutopurge: true }),
);

/** Undefined where the plan has to read its cluster by itself, which also says best what is wrong. */
export async function observeAmong(
  kinds: Kinds,
  { namespace, name }: { namespace: string; name: string },
  { id, names }: Round,
): Promise<Observed | undefined> {
  if (names.length < 2) return undefined;
  const [shelves, key] = [shelvesOf(kinds.kube.access), `${id} ${namespace}`];
  const shelf = shelves.get(key) ?? { left: new Set(names) };
  shelves.set(key, shelf, { noUpdateTTL: true });
  for (;;) {
    shelf.reading ??= observeSome(kinds, namespace, [...new Set([name, ...shelf.left])], true).catch(() => undefined);
    const { reading } = shelf;
    const found = await reading;
    if (!found || found.has(name)) {
      shelf.left.delete(name);
      const observed = found?.get(name);
      // A cluster may be planned twice, and a plan adds to what it is given.
      return observed?.refusals.length === 0 ? structuredClone(observed) : undefined;
    }
    if (shelf.reading === reading) shelf.reading = undefined;
  }
}
