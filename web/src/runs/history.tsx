import { useEffect, useState } from 'react';
import { Button, Form } from 'react-bootstrap';
import { describeGate } from '../../../src/api/gates.js';
import { subjectOf } from '../../../src/api/run.js';
import type { HistoryEntry, History as Records } from '../../../src/console/api.js';
import { deedsOf, describeDeed, minuteOf } from '../../../src/run/record/shown.js';
import { useAddress } from '../parts/address.js';
import { Loaded, ReadAt } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { Warnings } from '../parts/plan.js';
import { inWords, RunLink, State } from '../parts/state.js';
import { type Column, Lines, PagedTable } from '../parts/table.js';
import { useApi } from '../reading.js';

const COLUMNS: Column<HistoryEntry>[] = [
  {
    name: 'On',
    cell: (row) => <strong className="subject">{subjectOf(row, '')}</strong>,
    order: (row) => subjectOf(row, ''),
  },
  {
    name: 'Run',
    cell: ({ run, cluster, type }) => (
      <>
        <RunLink run={run} cluster={cluster} />
        <div className="small text-body-secondary">{inWords(type)}</div>
      </>
    ),
  },
  {
    name: 'Asked',
    cell: ({ requester, requestedAt, reason }) => (
      <>
        {describeDeed(requester, requestedAt)}
        <div className="small text-body-secondary">{reason}</div>
      </>
    ),
    order: ({ requestedAt }) => requestedAt,
  },
  { name: 'Record', cell: (entry) => <Record entry={entry} /> },
  {
    name: 'Outcome',
    cell: ({ outcome = 'unfinished', endedAt = '' }) => (
      <>
        <State is={outcome} />
        <div className="small text-body-secondary text-nowrap">{minuteOf(endedAt)}</div>
      </>
    ),
    order: ({ outcome = '' }) => outcome,
  },
];

function Record({ entry }: { entry: HistoryEntry }) {
  const { summary, gates = [], waivers } = entry;
  return (
    <div className="small">
      <div className="text-body-secondary">
        <Lines of={[...summary, ...gates.map(describeGate)]} />
      </div>
      <Lines of={waivers.map((each) => `waived ${each}`)} />
      {deedsOf(entry).map(({ text, refused }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a record only grows, and two lines can be alike
        <div key={index}>
          {text} {refused && <State is="refused" />} {refused}
        </div>
      ))}
    </div>
  );
}

export function History() {
  const [address, set] = useAddress();
  const search = address.get('search') ?? '';
  const [typed, setTyped] = useState(search);
  // A link or the back button changes the search too.
  useEffect(() => setTyped(search), [search]);
  const filter = new URLSearchParams(search ? { search } : {});
  const reading = useApi<Records>(`/api/history?${filter}`);
  const empty = search ? 'No record has all these words. Try fewer.' : 'No run is on record yet.';
  const beside = (
    <>
      <a href={`/api/history.csv?${filter}`}>Download as CSV</a>
      <ReadAt of={[reading]} />
    </>
  );
  return (
    <Page title="History" about="What each management cluster has on record." beside={beside}>
      <Form
        role="search"
        className="d-flex gap-2 mb-3"
        onSubmit={(event) => {
          event.preventDefault();
          if (typed.trim() === search) reading.again();
          set({ search: typed.trim(), page: '' });
        }}
      >
        <Form.Control
          type="search"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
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
              empty={faults.length > 0 ? 'None was found in the clusters that could be read.' : empty}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
