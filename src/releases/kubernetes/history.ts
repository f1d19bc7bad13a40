/** Reads the tables of what each minor's programs accept. Pure. */
import { minorsBetween } from '../../lib/kubernetes-versions.js';
import { perObject } from '../../lib/memoize.js';

export type Program = 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler' | 'kubelet';

/** The minors that the tables cover. */
export const [FIRST_COVERED, LAST_COVERED] = ['v1.28', 'v1.37'];

/** What each minor changes, in order: `NAME` comes, `-NAME` goes, `GATE=true` gets that default, and `GATE=true!` is locked to it. */
export type History = Record<string, string>;

/** A name as one minor leaves it. A gate that is gone keeps its last default. */
export interface Entry {
  since: string;
  removed: boolean;
  value?: boolean;
  locked: boolean;
}

/** Each name's entries, oldest first. */
export const entriesOf = perObject((history: History): Map<string, Entry[]> => {
  const entries = new Map<string, Entry[]>();
  for (const [since, changes] of Object.entries(history)) {
    for (const [, minus, name = '', value, lock] of changes.matchAll(/(-?)(\w[\w-]*)(?:=(true|false)(!?))?/g)) {
      const earlier = entries.get(name) ?? [];
      const last = value ? value === 'true' : earlier.at(-1)?.value;
      entries.set(name, [...earlier, { since, removed: Boolean(minus), value: last, locked: Boolean(lock) }]);
    }
  }
  return entries;
});

/** Undefined where no minor up to this version had the name. */
export function entryAt(history: History, name: string, version: string): Entry | undefined {
  return entriesOf(history)
    .get(name)
    ?.findLast(({ since }) => minorsBetween(since, version) >= 0);
}

export function isCovered(version: string): boolean {
  return minorsBetween(FIRST_COVERED, version) >= 0 && minorsBetween(version, LAST_COVERED) >= 0;
}
