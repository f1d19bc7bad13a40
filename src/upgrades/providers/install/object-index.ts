import { type KubeObject, keyOf, type ObjectRef } from '../../../kube/objects.js';

/** Objects by `keyOf`. */
export type ObjectIndex = Map<string, KubeObject>;

export function indexOf<T extends KubeObject>(objects: Iterable<T>): Map<string, T> {
  return new Map([...objects].map((object) => [keyOf(object), object]));
}

/** The object of the same kind and name. */
export function findIn<T extends KubeObject>(index: ObjectIndex, object: T): T | undefined {
  return index.get(keyOf(object)) as T | undefined;
}

/** Those of the objects that the index has, each once. */
export function allIn(index: ObjectIndex, targets: (KubeObject | ObjectRef)[]): KubeObject[] {
  return [...new Set(targets.map(keyOf))].flatMap((key) => index.get(key) ?? []);
}
