/** The page of one management or workload cluster. */
import { Alert } from 'react-bootstrap';
import { Link } from 'wouter';
import type { History, HistoryEntry } from '../../../src/console/api.js';
import { Loaded, ReadAt } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import { Warnings } from '../parts/plan.js';
import { RunLink, State } from '../parts/state.js';
import { type Column, Lines, PagedTable } from '../parts/table.js';
import { Time } from '../parts/time.js';
import type { Reading } from '../reading.js';
import type { Open } from '../runs/open-runs.js';
import { pageOf, planOf } from './links.js';
import { Management } from './management.js';
import { OfRun } from './needs.js';
import { type Estate, useAfterRuns, useEstate } from './reports.js';
import { Workload } from './workload.js';

const RECORDS: Column<HistoryEntry>[] = [
  { name: 'Run', cell: ({ run, cluster }) => <RunLink run={run} cluster={cluster} /> },
  { name: 'Outcome', cell: ({ outcome = 'unfinished' }) => <State is={outcome} /> },
  { name: 'Changes', cell: ({ summary }) => <Lines of={summary} /> },
  { name: 'Asked', cell: ({ requestedAt }) => <Time at={requestedAt} /> },
  { name: 'By', cell: ({ requester }) => requester.name },
];

export function Cluster() {
  // The router decodes only a part of a name, and one from a kubeconfig may hold any character.
  const [cluster = '', namespace, name] = location.pathname.split('/').slice(2).filter(Boolean).map(decodeURIComponent);
  const workload = name && `${namespace}/${name}`;
  const { reading, reports, runs } = useEstate(workload ? { cluster, namespace, name } : { cluster });
  const query = new URLSearchParams({ cluster, ...(workload && { workload }) });
  const access = reading.data?.clusters[0];
  const records = useAfterRuns<History>(runs, access ? [{ cluster, path: `/api/history?${query}` }] : []);
  const row = reading.data?.rows.find((each) => each.workload === workload);
  const beside = (
    <>
      <ReadAt of={[...reports, ...records]} />
      {row && access?.roles.includes('operator') && (
        <Link href={planOf([row])} className="btn btn-primary">
          Plan an upgrade
        </Link>
      )}
    </>
  );
  const about = workload ? (
    <>
      A workload cluster of <Link href={pageOf({ cluster })}>{cluster}</Link>
    </>
  ) : (
    'A management cluster'
  );
  return (
    <Page title={workload ?? cluster} about={about} beside={beside}>
      <Loaded reading={reading} doing="Reading the cluster">
        {(estate) => (
          <Body estate={estate} workload={workload} records={records[0]} hasFailed={Boolean(reading.error)} />
        )}
      </Loaded>
    </Page>
  );
}

interface Props {
  estate: Estate;
  workload?: string;
  records?: Reading<History>;
  /** The error is in view already. */
  hasFailed: boolean;
}

function Body({ estate, workload, records, hasFailed }: Props) {
  const { reports, rows, runsOn } = estate;
  const [report] = reports;
  if (!report) return <Absent what="The worker has no such management cluster, or you may not see it." />;
  const { cluster, state, faults, workloads } = report;
  const row = rows.find((each) => each.workload === workload);
  if (!row && state === 'complete') return <Absent what={`${cluster} has no such workload cluster.`} />;
  const own = runsOn(row ?? { cluster, key: `${cluster}/${workload}` });
  // A run on the management cluster holds up each of its workload clusters.
  const above = workload ? runsOn({ cluster, key: cluster, lock: report.run }) : [];
  const isRead = row && state !== 'unreachable';
  return (
    <>
      {faults.length > 0 && (isRead || !hasFailed) && (
        <Alert variant={isRead ? 'warning' : 'danger'}>
          <strong>{isRead ? 'A part of it' : 'It'} could not be read.</strong> <Lines of={faults} />
        </Alert>
      )}
      <Ongoing title="Open runs" runs={own} />
      <Ongoing title={`Open runs on ${cluster} itself`} runs={above} />
      {isRead && !workload && <Management estate={estate} row={row} report={report} />}
      {isRead && workload && workloads[0] && <Workload row={row} report={workloads[0]} />}
      {isRead && records && <Records reading={records} workload={workload} />}
    </>
  );
}

function Absent({ what }: { what: string }) {
  return (
    <p>
      {what} Look for it under <Link href="/clusters">Clusters</Link>.
    </p>
  );
}

function Ongoing({ title, runs }: { title: string; runs: Open[] }) {
  return (
    runs.length > 0 && (
      <Section title={title}>
        <ul className="needs">
          {runs.map((each) => (
            <OfRun key={each.run} run={each} name={each.run} />
          ))}
        </ul>
      </Section>
    )
  );
}

function Records({ reading, workload }: { reading: Reading<History>; workload?: string }) {
  return (
    <Section title="Runs on record">
      <Loaded reading={reading}>
        {({ runs, faults }) => (
          <>
            <Warnings warnings={faults} />
            <PagedTable
              id="records"
              label="Records"
              columns={RECORDS}
              rows={runs.filter((each) => each.workload === workload && each.type !== 'upgradeFleet')}
              keyOf={({ run }) => run}
              empty={faults.length === 0 && 'None yet.'}
              pageSize={10}
            />
          </>
        )}
      </Loaded>
    </Section>
  );
}
