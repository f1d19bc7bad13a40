/** The estate's two pictures, each with its table. */
import { lazy } from 'react';
import { Link } from 'wouter';
import { grouped } from '../../../src/lib/grouped.js';
import { Figure } from '../parts/figure.js';
import { counted } from '../parts/prose.js';
import { fillOf, inWords, State, toneOf } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Day, dayText } from '../parts/time.js';
import { EndOfLife } from './cells.js';
import type { Estate } from './reports.js';
import { type Minor, minorsOf, type Release, releasesOf } from './tallies.js';

const Bars = lazy(() => import('./bars.js'));

const COUNT: Column<Minor | Release> = {
  name: 'Clusters',
  cell: ({ count, href }) => <Link href={href}>{counted(count, 'cluster')}</Link>,
};

const MINORS: Column<Minor>[] = [
  { name: 'Minor', cell: ({ minor = 'unknown' }) => minor },
  { name: 'End of life', cell: (minor) => <EndOfLife of={minor} /> },
  COUNT,
];

const RELEASES: Column<Release>[] = [
  { name: 'Provider', cell: ({ name }) => name },
  { name: 'Release', cell: ({ version = 'unknown' }) => version },
  { name: 'Newest', cell: ({ newest }) => newest },
  { name: 'State', cell: ({ distance }) => <State is={distance} /> },
  COUNT,
];

export function Minors({ estate: { rows, reports } }: { estate: Estate }) {
  const minors = minorsOf(rows);
  const stale = reports.find(({ tables }) => tables?.stale)?.tables;
  const lines = minors.map(({ minor = 'unknown', endOfLife, support, count, href }) => ({
    name: minor,
    note: endOfLife ? `${support === 'pastEndOfLife' ? 'ended' : 'ends'} ${dayText(endOfLife)}` : 'no date',
    parts: [{ label: counted(count, 'cluster'), count, state: support, href }],
  }));
  const about = (
    <>
      Clusters by minor, and its end of life.{' '}
      {stale && (
        <>
          pawl's tables date from <Day at={stale.date} />, and lack later releases.
        </>
      )}
    </>
  );
  const table = (
    <PagedTable id="minors" label="Minors" columns={MINORS} rows={minors} keyOf={({ href }) => href} empty={null} />
  );
  return (
    <Figure title="Kubernetes" about={about} table={table}>
      <Bars lines={lines} />
      <Legend of={minors.map(({ support }) => support)} />
    </Figure>
  );
}

export function Providers({ estate: { rows } }: { estate: Estate }) {
  const releases = releasesOf(rows);
  if (releases.length === 0) return null;
  const lines = [...grouped(releases, ({ name }) => name)].map(([name, all]) => ({
    name,
    note: `newest ${all.findLast(({ newest }) => newest)?.newest ?? 'unknown'}`,
    parts: all.map(({ version = 'unknown', count, distance, href }) => ({
      label: `${count} on ${version}`,
      count,
      state: distance,
      href,
    })),
  }));
  const table = (
    <PagedTable
      id="releases"
      label="Releases"
      columns={RELEASES}
      rows={releases}
      keyOf={({ href }) => href}
      empty={null}
    />
  );
  return (
    <Figure title="Providers" about="Management clusters by release." table={table}>
      <Bars lines={lines} />
      <Legend of={releases.map(({ distance }) => distance)} />
    </Figure>
  );
}

function Legend({ of }: { of: string[] }) {
  return (
    <ul className="legend aside">
      {[...new Set(of)].map((state) => (
        <li key={state}>
          <span style={{ background: fillOf(toneOf(state)) }} /> {inWords(state)}
        </li>
      ))}
    </ul>
  );
}
