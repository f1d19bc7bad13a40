/**
 * For a list by label, the API server goes through the whole namespace. So the clusters that are planned in one round are
 * read together, and a namespace is not gone through again for each of them.
 */
import { LRUCache } from 'lru-cache';
import type { ClusterAccess } from '../../../kube/access.js';
import { perObject } from '../../../lib/memoize.js';
import { type Round, SHARED_MS } from '../../../run/plan/shared-reads.js';
import type { Observed } from './group.js';
import type { Kinds } from './kinds.js';
import { observeSome } from './observe.js';

type Found = Map<string, Observed | undefined>;

interface Shelf {
  /** The clusters that a plan has asked for. */
  taken: Set<string>;
  /** How many the next reading asks for. Large clusters do not all fit. */
  reach: number;
  reading?: Promise<Found | undefined>;
}

const MACHINES_KEPT = 4500;

const shelvesOf = perObject(
  (_: ClusterAccess) => new LRUCache<string, Shelf>({ maxSize: MACHINES_KEPT, ttl: SHARED_MS, ttlAutopurge: true }),
);

/** Undefined where the plan has to read its cluster by itself, which also says best what is wrong. */
export async function observeAmong(
  kinds: Kinds,
  { namespace, name }: { namespace: string; name: string },
  { id, names }: Round,
): Promise<Observed | undefined> {
  if (names.length < 2) return undefined;
  const [shelves, key] = [shelvesOf(kinds.kube.access), `${id} ${namespace}`];
  const shelf = shelves.get(key) ?? { taken: new Set(), reach: names.length };
  if (!shelves.has(key)) shelves.set(key, shelf, { size: 1 });

  async function readOnward(): Promise<Found> {
    // Those before it have mostly been planned, perhaps by another worker.
    const at = names.indexOf(name);
    const others = [...names.slice(at + 1), ...names.slice(0, at)].filter((each) => !shelf.taken.has(each));
    const found = await observeSome(kinds, namespace, [name, ...others].slice(0, shelf.reach), true);
    shelf.reach = 2 * found.size;
    shelves.delete(key);
    shelves.set(key, shelf, { size: Math.min(weightOf(found), MACHINES_KEPT) });
    return found;
  }

  for (;;) {
    shelf.reading ??= readOnward().catch(() => undefined);
    const { reading } = shelf;
    const found = await reading;
    if (!found || found.has(name)) {
      shelf.taken.add(name);
      const observed = found?.get(name);
      // A cluster may be planned twice, and a plan adds to what it is given.
      return observed?.refusals.length === 0 ? structuredClone(observed) : undefined;
    }
    if (shelf.reading === reading) shelf.reading = undefined;
  }
}

function weightOf(found: Found): number {
  const groups = [...found.values()].flatMap((each) => each?.groups ?? []);
  return groups.reduce((sum, { machines }) => sum + machines.length, found.size);
}
