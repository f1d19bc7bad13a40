import { Refusal } from '../../../api/errors.js';
import { dig, isJsonObject, type JsonObject } from '../../../kube/objects.js';
import { canonicalJson } from '../../../releases/digest.js';

export type Path = (string | number)[];

/** A value of null removes the field. */
export interface Edit {
  path: Path;
  value: unknown;
}

const SEGMENT = /^((?:[^.[\]\\]|\\.)+)((?:\[\d{1,4}\])*)(?:\.(?!$)|$)/;

/** Reads `a.b[0].c`. A backslash escapes the next character, as in `tags.example\.com/team`. */
export function parsePath(text: string): Path {
  const path: Path = [];
  for (let rest = text; rest; ) {
    const [whole, key, indexes = ''] = SEGMENT.exec(rest) ?? [];
    const name = key?.replace(/\\(.)/g, '$1');
    if (!whole || !name || name === '__proto__') {
      throw new Refusal({
        check: 'set',
        message: `"${text}" is not a path.`,
        remedy: 'Write it as "a.b[0].c", with a backslash before a dot that is part of a key.',
      });
    }
    path.push(name, ...(indexes.match(/\d+/g) ?? []).map(Number));
    rest = rest.slice(whole.length);
  }
  return path;
}

export function formatPath(path: Path): string {
  const format = (key: string | number) =>
    typeof key === 'number' ? `[${key}]` : `.${key.replace(/[.[\]\\]/g, '\\$&')}`;
  return path.map(format).join('').replace(/^\./, '');
}

export function same(a: unknown, b: unknown): boolean {
  return canonicalJson(a) === canonicalJson(b);
}

export function applyEdits<T>(value: T, edits: Edit[]): T {
  return edits.reduce((result, edit) => put(result, edit, 0) as T, value);
}

function put(holder: unknown, edit: Edit, depth: number): unknown {
  const { path, value } = edit;
  const key = path[depth];
  if (key === undefined) return value ?? undefined;
  if (value === null && dig(holder, ...path.slice(depth)) === undefined) return holder;
  const inner = put(dig(holder, key), edit, depth + 1);
  if (typeof key === 'string') {
    const { [key]: _old, ...rest } = isJsonObject(holder) ? holder : {};
    return inner === undefined ? rest : { ...rest, [key]: inner };
  }
  const list: unknown[] = Array.isArray(holder) ? holder : [];
  if (key > list.length) {
    throw new Refusal({
      check: 'set',
      message: `${formatPath(path.slice(0, depth))} has ${list.length} items, so there is no place for item ${key}.`,
      remedy: `Use an index from 0 to ${list.length}.`,
    });
  }
  return inner === undefined ? list.toSpliced(key, 1) : list.toSpliced(key, 1, inner);
}

/** The edits that turn one object into another. A list is replaced whole, so applying them twice does no harm. */
export function editsBetween(before: unknown, after: unknown, path: Path = []): Edit[] {
  if (same(before, after)) return [];
  if (!isJsonObject(before) || !isJsonObject(after)) return [{ path, value: after ?? null }];
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])].sort();
  return keys.flatMap((key) => editsBetween(dig(before, key), dig(after, key), [...path, key]));
}

/** The JSON merge patch that makes these edits, or undefined where the object has them all. */
export function patchFor(live: JsonObject, edits: Edit[]): JsonObject | undefined {
  const needed = editsBetween(live, applyEdits(live, edits));
  const patch: JsonObject = {};
  for (const { path, value } of needed) {
    let holder = patch;
    for (const key of path.slice(0, -1)) {
      if (!Object.hasOwn(holder, key)) holder[key] = {};
      holder = holder[key] as JsonObject;
    }
    holder[String(path.at(-1))] = value;
  }
  return needed.length > 0 ? patch : undefined;
}

/**
 * The fields that `model` sets and in which `copy` differs. Providers fill in what a template leaves open, and drop
 * empty values, so neither counts.
 */
export function departures(model: unknown, copy: unknown, path: Path = []): Path[] {
  if (model === null || model === undefined || model === '') return [];
  if (Array.isArray(model)) {
    if (model.length === 0) return [];
    if (!Array.isArray(copy) || copy.length !== model.length) return [path];
    return model.flatMap((item, index) => departures(item, copy[index], [...path, index]));
  }
  if (isJsonObject(model)) {
    return Object.entries(model).flatMap(([key, value]) => departures(value, dig(copy, key), [...path, key]));
  }
  return model === copy || (!model && copy === undefined) ? [] : [path];
}
