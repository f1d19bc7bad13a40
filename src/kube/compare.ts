import { isDeepStrictEqual } from 'node:util';
import { dig, isJsonObject } from './objects.js';
import type { Path } from './paths.js';

export interface Difference {
  path: Path;
  before: unknown;
  after: unknown;
}

/** The API server leaves these out when it stores an object. */
export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value) ? Object.values(value).every((each) => each === null || each === undefined) : !value;
}

/** The parts in which to compare two values, or undefined to compare them whole. */
export type Split = (before: unknown, after: unknown) => Path | undefined;

/** Objects field by field. A list is one value. */
export function byField(before: unknown, after: unknown): string[] | undefined {
  if (isJsonObject(before) && isJsonObject(after)) return [...new Set([...Object.keys(before), ...Object.keys(after)])];
  return undefined;
}

/** Lists of objects too, item by item: by name where the items have one. */
function byItem(before: unknown, after: unknown): Path | undefined {
  if (!Array.isArray(before) || !Array.isArray(after)) return byField(before, after);
  if (isNamedList(before) && isNamedList(after))
    return [...new Set([...before, ...after].map(({ name }) => name))].map((name) => ({ name }));
  return before.length === after.length && before.every(isJsonObject) ? [...before.keys()] : undefined;
}

/** Every place at which two values differ. */
export function* differences(
  before: unknown,
  after: unknown,
  split: Split = byItem,
  path: Path = [],
): Generator<Difference> {
  if (before === after) return;
  const keys = split(before, after);
  if (!keys && !isDeepStrictEqual(before, after)) yield { path, before, after };
  for (const key of keys ?? []) {
    const [was, is] = [dig(before, key), dig(after, key)];
    if (was !== is) yield* differences(was, is, split, [...path, key]);
  }
}

/** The places at which a live value lacks what is wanted. It may have more, such as defaults. */
export function* shortfalls(live: unknown, wanted: unknown): Generator<Difference> {
  for (const difference of differences(live, wanted)) {
    const { before, after, path } = difference;
    if (after === undefined || after === null || (isEmpty(before) && isEmpty(after))) continue;
    const isQuantity = ['resources', 'limits', 'requests'].some((field) => path.includes(field));
    if (isQuantity && quantityOf(before) === quantityOf(after)) continue;
    yield difference;
  }
}

export function satisfies(live: unknown, wanted: unknown): boolean {
  return shortfalls(live, wanted).next().done === true;
}

const MULTIPLIERS: Record<string, number> = {
  ...{ '': 1, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12 },
  ...{ Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 },
};

/** In thousandths, so that `0.5` equals `500m`. NaN for anything that is not a quantity. */
export function quantityOf(value: unknown): number {
  const [, amount, unit = ''] = /^([\d.]+)([a-zA-Z]*)$/.exec(String(value)) ?? [];
  return Math.round(Number(amount) * (MULTIPLIERS[unit] ?? Number.NaN) * 1000);
}

function isNamedList(value: unknown): value is { name: string }[] {
  if (!Array.isArray(value) || !value.every((item) => isJsonObject(item) && typeof item.name === 'string'))
    return false;
  return new Set(value.map((item) => item.name)).size === value.length;
}
