import { createHash } from 'node:crypto';
import { isJsonObject } from '../kube/objects.js';

/** JSON in which equal values give equal text, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, each: unknown) => (isJsonObject(each) ? sorted(each) : each)) ?? 'null';
}

/** The schemas of CRDs, which are most of what is digested, come in order and need no copy. */
function sorted(object: object): object {
  const isInOrder = Object.keys(object).every((key, index, keys) => (keys[index - 1] ?? '') <= key);
  return isInOrder ? object : Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function digestOf(value: unknown): string {
  return sha256(canonicalJson(value));
}

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
