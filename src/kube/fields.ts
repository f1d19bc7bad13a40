/** Who owns which fields of an object, by its `managedFields`. */
import { isDeepStrictEqual } from 'node:util';
import {
  dig,
  type FieldSet,
  isJsonObject,
  type JsonObject,
  type KubeObject,
  type ManagedFieldsEntry,
} from './objects.js';
import type { Path } from './paths.js';

/** The union of what the chosen managers own, status aside. */
export function fieldsOf(object: KubeObject, isChosen: (manager: string) => boolean): FieldSet {
  const entries = specEntriesOf(object).filter((entry) => isChosen(entry.manager ?? ''));
  return entries.reduce<FieldSet>((all, entry) => union(all, entry.fieldsV1 ?? {}), {});
}

/** Who owns the field at a path, or the indivisible list or map around it. `wanted` has the items that `object` lacks. */
export function managersOf(object: KubeObject, path: Path, wanted?: KubeObject): string[] {
  const owns = (fields: FieldSet | undefined, depth: number): boolean => {
    const key = path[depth];
    if (!fields) return false;
    if (key === undefined || Object.keys(fields).length === 0) return true;
    if (typeof key === 'string') return owns(fields[`f:${key}`], depth + 1);
    const item = path.slice(0, depth + 1);
    return owns(itemFieldsOf(fields, dig(object, ...item) ?? dig(wanted, ...item)), depth + 1);
  };
  return specEntriesOf(object)
    .filter(({ fieldsV1 = {} }) => Object.keys(fieldsV1).length > 0 && owns(fieldsV1, 0))
    .map((entry) => entry.manager ?? '');
}

/** The entries in an old API version. A manager that has moved on keeps one for what it has not written since. */
export function lastWritesIn(object: KubeObject, isOld: (apiVersion: string) => boolean): ManagedFieldsEntry[] {
  const entries = object.metadata.managedFields ?? [];
  const hasMoved = ({ manager, time = '' }: ManagedFieldsEntry) =>
    entries.some((other) => other.manager === manager && !isOld(other.apiVersion ?? '') && (other.time ?? '') >= time);
  return entries.filter((entry) => isOld(entry.apiVersion ?? '') && !hasMoved(entry));
}

/** The fields that identify a list's items, or undefined where the list is replaced whole. */
export function listKeysOf(...sets: (FieldSet | undefined)[]): string[] | undefined {
  const key = sets.flatMap((set) => Object.keys(set ?? {})).find((each) => each.startsWith('k:'));
  return key === undefined ? undefined : Object.keys(JSON.parse(key.slice(2)) as JsonObject);
}

export function itemFieldsOf(list: FieldSet | undefined, item: unknown): FieldSet | undefined {
  if (!list || !isJsonObject(item)) return undefined;
  const matches = (key: string) =>
    Object.entries(JSON.parse(key.slice(2)) as JsonObject).every(([name, value]) =>
      isDeepStrictEqual(item[name], value),
    );
  return Object.entries(list).find(([key]) => key.startsWith('k:') && matches(key))?.[1];
}

function specEntriesOf(object: KubeObject): ManagedFieldsEntry[] {
  return (object.metadata.managedFields ?? []).filter((entry) => entry.subresource !== 'status');
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const all = { ...a };
  for (const [key, inner] of Object.entries(b)) all[key] = union(all[key] ?? {}, inner);
  return all;
}
