export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined for what is not JSON. The parser's own message would quote the text, which may be a secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** One step of a path: a field, or an item by its index or its `name`. A chart's values may keep named items in a map. */
export type Key = string | number | { name: string };

/** The value at a path, or undefined where any part of it is missing. */
export function dig(value: unknown, ...path: Key[]): unknown {
  let current = value;
  for (const step of path) {
    const key = typeof step !== 'object' ? step : Array.isArray(current) ? indexIn(current, step) : step.name;
    if (typeof current !== 'object' || current === null || !Object.hasOwn(current, key)) return undefined;
    current = (current as JsonObject)[key];
  }
  return current;
}

/** Where an item is in a list. For a name that it lacks, the place after its last item. */
export function indexIn(list: unknown[], key: Exclude<Key, string>): number {
  const index = typeof key === 'number' ? key : list.findIndex((item) => isJsonObject(item) && item.name === key.name);
  return index < 0 ? list.length : index;
}
