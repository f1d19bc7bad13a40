import { isDeepStrictEqual } from 'node:util';
import type { Path } from './fields.js';
import { dig, isJsonObject } from './objects.js';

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

/** Every place at which two values differ. Items of lists are matched by name where they have one. */
export function* differences(before: unknown, after: unknown, path: Path = []): Generator<Difference> {
  if (before === after) return;
  if (isJsonObject(before) && isJsonObject(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      if (before[key] !== after[key]) yield* differences(dig(before, key), dig(after, key), [...path, key]);
    }
  } else if (isNamedList(before) && isNamedList(after)) {
    const find = (list: { name: string }[], name: string) => list.find((item) => item.name === name);
    for (const [index, name] of [...new Set([...before, ...after].map((item) => item.name))].entries()) {
      const [was, is] = [find(before, name), find(after, name)];
      yield* differences(was, is, [...path, { item: was ?? is, index }]);
    }
  } else if (
    Array.isArray(before) &&
    Array.isArray(after) &&
    before.length === after.length &&
    before.every(isJsonObject)
  ) {
    for (const [index, item] of before.entries()) yield* differences(item, after[index], [...path, { item, index }]);
  } else if (!isDeepStrictEqual(before, after)) {
    yield { path, before, after };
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
