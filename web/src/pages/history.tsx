import { Button, Form } from 'react-bootstrap';
import { describeGate } from '../../../src/api/gates.js';
import { subjectOf } from '../../../src/api/run.js';
import type { HistoryEntry, History as Records } from '../../../src/console/api.js';
import { useAddress, valuesOf } from '../parts/address.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { Deed } from '../parts/people.js';
import { Warnings } from '../parts/plan.js';
import { RunLink, State } from '../parts/state.js';
import { type Column, Lines, PagedTable } from '../parts/table.js';
import { Time } from '../parts/time.js';
import { useApi } from '../reading.js';

const COLUMNS: Column<HistoryEntry>[] = [
  { name: 'Run', cell: ({ run, cluster }) => <RunLink run={run} cluster={cluster} /> },
  { name: 'On', cell: (row) => subjectOf(row, ''), order: (row) => subjectOf(row, '') },
  {
    name: 'Asked',
    cell: ({ requester, requestedAt }) => <Deed by={requester} at={requestedAt} />,
    order: ({ requestedAt }) => requestedAt,
  },
  { name: 'Reason', cell: ({ reason }) => reason },
  { name: 'Changes', cell: ({ summary }) => <Lines of={summary} /> },
  {
    name: 'Approvals and controls',
    cell: ({ approvals, controls }) =>
      [
        ...approvals.map((each) => ({
          ...each,
          control: each.wave ? `approve wave ${each.wave}` : 'approve',
          refused: undefined,
          clusters: undefined,
        })),
        ...controls,
      ].map((each) => (
        <div key={`${each.control} ${each.at} ${each.name}`}>
          <Deed what={each.clusters ? `${each.control} ${each.clusters}` : each.control} by={each} at={each.at} />
          {each.refused && (
            <>
              <State is="refused" /> {each.refused}
            </>
          )}
        </div>
      )),
  },
  { name: 'Gates', cell: ({ gates = [] }) => <Lines of={gates.map(describeGate)} /> },
  { name: 'Waived', cell: ({ waivers }) => <Lines of={waivers} /> },
  {
    name: 'Outcome',
    cell: ({ outcome = 'unfinished', endedAt }) => (
      <>
        <State is={outcome} /> {endedAt && <Time at={endedAt} />}
      </>
    ),
    order: ({ outcome = '' }) => outcome,
  },
];

export function History() {
  const [address, set] = useAddress();
  const search = address.get('search') ?? '';
  const filter = new URLSearchParams(search ? { search } : {});
  const reading = useApi<Records>(`/api/history?${filter}`);
  const empty = search ? 'No record has all these words. Try fewer.' : 'No run is on record yet.';
  return (
    <Page title="History" beside={<a href={`/api/history.csv?${filter}`}>Download as CSV</a>}>
      <Form
        role="search"
        className="d-flex gap-2 mb-3"
        onSubmit={(event) => {
          event.preventDefault();
          set({ ...valuesOf(event.currentTarget), page: '' });
        }}
      >
        <Form.Control
          type="search"
          name="search"
          defaultValue={search}
          aria-label="Search"
          placeholder="A person, a cluster, a version or a word of the reason"
        />
        <Button type="submit" className="text-nowrap">
          Search
        </Button>
      </Form>
      <Loaded reading={reading} doing="Reading each management cluster's records">
        {({ runs, faults }) => (
          <>
            <Warnings warnings={faults} />
            <PagedTable
              label="Records"
              columns={COLUMNS}
              rows={runs}
              keyOf={({ cluster, run }) => `${cluster} ${run}`}
              empty={empty}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
