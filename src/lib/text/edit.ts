import { isJsonObject, type JsonObject } from '../json.js';

/** A copy with `change` applied at a path, where that exists. `*` is every item of a list; undefined removes a key. */
export function edit<T>(value: T, [key, ...rest]: string[], change: (found: unknown) => unknown): T {
  if (key === undefined) return change(value) as T;
  if (key === '*') return Array.isArray(value) ? (value.map((each) => edit(each, rest, change)) as T) : value;
  if (!isJsonObject(value) || !Object.hasOwn(value, key)) return value;
  const copy: JsonObject = { ...value, [key]: edit(value[key], rest, change) };
  if (copy[key] === undefined) delete copy[key];
  return copy as T;
}
