import { itemFieldsOf, listKeysOf } from './fields.js';
import { dig, type FieldSet, isJsonObject, type JsonObject } from './objects.js';

/** What is known about who set the fields of one live value. */
export interface Ownership {
  /** Owned by the installer. */
  ours: FieldSet | undefined;
  /** Owned by anyone else. */
  theirs: FieldSet | undefined;
  /** The same value in the release that is being replaced. */
  previous: unknown;
}

/**
 * The live value with the wanted one laid over it, less what the installer set and no longer wants. What others set stays.
 * These are server-side apply's rules, read from `managedFields`. Inputs are shared, never changed.
 */
export function merge(live: unknown, wanted: unknown, ownership: Ownership): unknown {
  if (isJsonObject(live) && isJsonObject(wanted) && !isAtomic(ownership)) return mergeMap(live, wanted, ownership);
  const keys = Array.isArray(live) && Array.isArray(wanted) && listKeysOf(ownership.ours, ownership.theirs);
  return keys ? mergeList(live, wanted as unknown[], keys, ownership) : wanted;
}

/** A map such as a selector is owned whole, so no manager lists its keys. */
function isAtomic({ ours, theirs }: Ownership): boolean {
  return Boolean(ours ?? theirs) && Object.keys({ ...ours, ...theirs }).length === 0;
}

function mergeMap(live: JsonObject, wanted: JsonObject, { ours, theirs, previous }: Ownership): JsonObject {
  const merged: [string, unknown][] = [];
  for (const key of new Set([...Object.keys(wanted), ...Object.keys(live)])) {
    const inner = { ours: ours?.[`f:${key}`], theirs: theirs?.[`f:${key}`], previous: dig(previous, key) };
    const [has, wants] = [dig(live, key), dig(wanted, key) ?? undefined];
    const value = wants === undefined ? remainderOf(has, inner) : merge(has, wants, inner);
    if (value !== undefined) merged.push([key, value]);
  }
  return Object.fromEntries(merged);
}

function mergeList(
  live: unknown[],
  wanted: unknown[],
  keys: string[],
  { ours, theirs, previous }: Ownership,
): unknown[] {
  // A manifest may leave a key, such as a port's protocol, to its default.
  const isSame = (item: unknown, liveItem: unknown) =>
    keys.every((key) => dig(item, key) === undefined || dig(item, key) === dig(liveItem, key));
  const ownershipOf = (item: unknown): Ownership => ({
    ours: itemFieldsOf(ours, item),
    theirs: itemFieldsOf(theirs, item),
    previous: Array.isArray(previous) ? previous.find((each) => isSame(each, item)) : undefined,
  });
  const unmatched = new Set(live);
  const merged = wanted.map((item) => {
    const match = [...unmatched].find((each) => isSame(item, each));
    unmatched.delete(match);
    return match === undefined ? item : merge(match, item, ownershipOf(match));
  });
  const foreign = [...unmatched].filter((item) => {
    const ownership = ownershipOf(item);
    return ownership.previous === undefined && !ownership.ours?.['.'];
  });
  return [...merged, ...foreign];
}

/** What stays of a live value that is no longer wanted. */
function remainderOf(live: unknown, ownership: Ownership): unknown {
  const { ours, theirs, previous } = ownership;
  if (!ours && (previous ?? undefined) === undefined) return live;
  if (!theirs) return undefined;
  const hasParts = Object.keys(theirs).length > 0 && typeof live === 'object' && live !== null;
  if (!hasParts) return (previous ?? undefined) === undefined ? live : undefined;
  const rest = merge(live, Array.isArray(live) ? [] : {}, ownership) as object;
  return Object.keys(rest).length > 0 ? rest : undefined;
}
