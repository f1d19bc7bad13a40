/** The first page: what needs me, and what is most behind? */
import { Link } from 'wouter';
import { Loaded, ReadAt } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import { toneOf } from '../parts/state.js';
import { PagedTable } from '../parts/table.js';
import { columnsOf } from './cells.js';
import { listOf, VIEWS, type View } from './filter.js';
import { Gaps, NO_CLUSTERS } from './gaps.js';
import { Needs } from './needs.js';
import { Minors, Providers } from './pictures.js';
import { type Estate, useEstate } from './reports.js';

const MOST_URGENT = 5;

/** Each with the state whose colour it takes, unless it counts none. */
const COUNTS: [View, string][] = [
  ['All clusters', ''],
  ['Past end of life', 'pastEndOfLife'],
  ['Near end of life', 'nearEndOfLife'],
  ['Certificates ending', 'warn'],
  ['Using v1beta1', 'warn'],
  ['With findings', ''],
];

export function Glance() {
  const { reading, reports } = useEstate();
  return (
    <Page title="At a glance" beside={<ReadAt of={reports} />}>
      <Loaded reading={reading} doing="Reading the clusters">
        {(estate) => (
          <>
            <Needs estate={estate} isCurrent={!reading.error} />
            <Gaps estate={estate} />
            {estate.clusters.length === 0 && <p className="empty">{NO_CLUSTERS}</p>}
            {estate.rows.length > 0 && <Whole estate={estate} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Whole({ estate }: { estate: Estate }) {
  return (
    <>
      <nav className="panel counts" aria-label="Counts">
        {COUNTS.map(([show, state]) => {
          const count = estate.rows.filter(VIEWS[show]).length;
          return (
            <Link key={show} href={listOf({ show })}>
              <strong className={count && state ? `text-${toneOf(state)}-emphasis` : undefined}>{count}</strong> {show}
            </Link>
          );
        })}
      </nav>
      <div className="panels">
        <Minors estate={estate} />
        <Providers estate={estate} />
      </div>
      <Section title="Most urgent" beside={<Link href="/clusters">See all, by urgency</Link>}>
        <PagedTable
          label="The most urgent clusters"
          columns={columnsOf(estate).map(({ name, cell }) => ({ name, cell }))}
          rows={estate.rows.slice(0, MOST_URGENT)}
          keyOf={({ key }) => key}
          empty={null}
        />
      </Section>
    </>
  );
}
