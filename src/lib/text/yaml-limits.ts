export const MAX_DEPTH = 200;
export const MAX_DOCUMENTS = 10_000;
/** Keys, values and list items. They, and not a file's bytes, are what takes memory and time. */
export const MAX_NODES = 1_000_000;
/** How many characters all the aliases of one file may add to it. */
export const MAX_ALIAS_TEXT = 8_000_000;

export interface Size {
  nodes: number;
  characters: number;
}

/**
 * A value's size with its aliases written out: the parser shares aliased nodes, so their cost would only show later,
 * in JSON. Counting stops past `MAX_NODES`, which is also where an alias ends that contains itself or nests too deeply.
 */
export function sizeOf(value: unknown, size: Size = { nodes: 0, characters: 0 }, parents = new Set<unknown>()): Size {
  size.nodes += parents.has(value) || parents.size > MAX_DEPTH ? Number.POSITIVE_INFINITY : 1;
  if (typeof value === 'string') size.characters += value.length;
  if (typeof value !== 'object' || value === null || size.nodes > MAX_NODES) return size;
  parents.add(value);
  if (!Array.isArray(value)) for (const key of Object.keys(value)) sizeOf(key, size, parents);
  for (const each of Object.values(value)) sizeOf(each, size, parents);
  parents.delete(value);
  return size;
}
