import { isDeepStrictEqual } from 'node:util';
import { isEmpty, satisfies } from '../../../../kube/compare.js';
import { dig } from '../../../../kube/objects.js';

/** Appended to the value of each variable that the user gave, to see where it lands. */
export const GIVEN_MARK = 'PawlGivenMark000';

/** One place in an object, in each of the forms that say who chose its value. */
export interface Sides<T = unknown> {
  /** The installed release, with its defaults. */
  base: T | undefined;
  live: T | undefined;
  /** The new release, with the user's variables. */
  target: T | undefined;
  /** The new release, with GIVEN_MARK on the user's variables. */
  marked: T | undefined;
}

export interface SettingsReport {
  /** What the user set and the new release gets, a line each. */
  kept: string[];
  /** What the user set and the new release has no place for. */
  dropped: string[];
}

export function mapSides<T, U>(sides: Sides<T>, pick: (side: T | undefined) => U | undefined): Sides<U> {
  return { base: pick(sides.base), live: pick(sides.live), target: pick(sides.target), marked: pick(sides.marked) };
}

export function at<T = unknown>(sides: Sides, ...path: string[]): Sides<T> {
  return mapSides(sides, (side) => (dig(side, ...path) ?? undefined) as T | undefined);
}

export function isGiven({ marked }: Sides): boolean {
  return JSON.stringify(marked ?? '').includes(GIVEN_MARK);
}

export function isSame(live: unknown, manifest: unknown): boolean {
  return (
    isDeepStrictEqual(live, manifest) ||
    (isEmpty(live) && isEmpty(manifest)) ||
    (satisfies(live, manifest) && satisfies(manifest, live) && live !== undefined && manifest !== undefined)
  );
}

/** Whether the user chose the live value, and it would otherwise be lost. */
export function isUserSet(sides: Sides, same = isSame): boolean {
  return !same(sides.live, sides.base) && !same(sides.live, sides.target) && !isGiven(sides);
}

/** Decides a map key by key. `describe` gives the line for the plan, or nothing for a key that is not to be kept. */
export function carryEntries<T>(
  sides: Sides<Map<string, T>>,
  report: SettingsReport,
  describe: (key: string, entry: Sides<T>) => string | undefined,
  same = isSame,
): Map<string, T> {
  const result = new Map(sides.target);
  for (const key of new Set([...(sides.live?.keys() ?? []), ...(sides.base?.keys() ?? [])])) {
    const entry = mapSides(sides, (side) => side?.get(key));
    const line = isUserSet(entry, same) ? describe(key, entry) : undefined;
    if (line === undefined) continue;
    if (entry.base !== undefined && entry.target === undefined) {
      report.dropped.push(line);
    } else if (entry.live === undefined) {
      report.kept.push(`without ${line}`);
      result.delete(key);
    } else {
      report.kept.push(line);
      result.set(key, entry.live);
    }
  }
  return result;
}
