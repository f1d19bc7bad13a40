/** The estate, counted for its pictures. Pure. */
import { grouped } from '../../../src/lib/grouped.js';
import { compareKubernetes, isVersion, minorOf } from '../../../src/lib/kubernetes-versions.js';
import { listOf } from './filter.js';
import { distanceOfComponent, type Row } from './rows.js';

/** From the oldest. Every row is counted: those with no version come last, with no `minor`. */
export function minorsOf(rows: Row[]) {
  return [...grouped(rows, ({ version }) => (isVersion(version) ? minorOf(version) : undefined))]
    .sort(([a], [b]) => (a && b ? compareKubernetes(a, b) : a ? -1 : 1))
    .map(([minor, all]) => {
      const { endOfLife, support } = all[0] as Row;
      const href = listOf(minor ? { filter: minor } : { show: 'Version unknown' });
      return { minor, endOfLife, support, count: all.length, href };
    });
}

/** How many management clusters have each release of each provider, from its oldest. */
export function releasesOf(rows: Row[]) {
  const byName = grouped(
    rows.flatMap(({ components }) => components),
    ({ name }) => name,
  );
  return [...byName].flatMap(([name, installed]) =>
    [...grouped(installed, ({ version }) => version)]
      .sort(([a = ''], [b = '']) => compareKubernetes(a, b))
      .map(([version, all]) => {
        // Management clusters may have repositories of their own.
        const [farthest] = all.toSorted((a, b) => compareKubernetes(b.newest ?? 'v0.0', a.newest ?? 'v0.0'));
        const { newest } = farthest ?? {};
        const href = listOf({ filter: version ? `${name}:${version}` : name });
        return {
          name,
          version,
          newest,
          distance: distanceOfComponent({ name, version, newest }),
          count: all.length,
          href,
        };
      }),
  );
}

export type Minor = ReturnType<typeof minorsOf>[number];
export type Release = ReturnType<typeof releasesOf>[number];
