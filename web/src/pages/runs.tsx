import { Link } from 'wouter';
import { subjectOf } from '../../../src/api/run.js';
import type { RunSummary } from '../../../src/console/api.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { inWords, RunLink, State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Time } from '../parts/time.js';
import { useApi } from '../reading.js';

const stateOf = ({ outcome, phase, terminated }: RunSummary) => (terminated ? 'terminated' : (outcome ?? phase));

const COLUMNS: Column<RunSummary>[] = [
  { name: 'Run', cell: ({ run }) => <RunLink run={run} /> },
  { name: 'State', cell: (row) => <State is={stateOf(row)} />, order: stateOf },
  { name: 'On', cell: (row) => subjectOf(row, ''), order: (row) => subjectOf(row, '') },
  { name: 'Type', cell: ({ type }) => inWords(type), order: ({ type }) => type },
  { name: 'Started', cell: ({ startedAt }) => <Time at={startedAt} />, order: ({ startedAt }) => startedAt },
];

export function Runs() {
  const reading = useApi<{ runs: RunSummary[] }>('/api/runs', 5000);
  const empty = (
    <>
      Temporal has no runs. Plan one under <Link href="/clusters">Clusters</Link>.
    </>
  );
  return (
    <Page title="Runs">
      <Loaded reading={reading}>
        {({ runs }) => <PagedTable label="Runs" columns={COLUMNS} rows={runs} keyOf={({ run }) => run} empty={empty} />}
      </Loaded>
    </Page>
  );
}
