import { Link } from 'wouter';
import { subjectOf } from '../../../src/api/run.js';
import type { RunSummary } from '../../../src/console/api.js';
import { useAddress } from '../parts/address.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { inWords, RunLink, State, stateOfRun, type Tone, toneOf } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Ago } from '../parts/time.js';
import { useApi } from '../reading.js';
import { RunOfWorkflow } from './workflow.js';

const RANKS: Partial<Record<Tone, number>> = { danger: 0, warning: 1 };

/** What has gone wrong, then what waits for someone, then the rest of the open ones. */
const rankOf = (row: RunSummary) => (row.unfinished ? (RANKS[toneOf(stateOfRun(row))] ?? 2) : 3);

const COLUMNS: Column<RunSummary>[] = [
  { name: 'On', cell: (row) => <strong>{subjectOf(row, '')}</strong>, order: (row) => subjectOf(row, '') },
  { name: 'State', cell: (row) => <State is={stateOfRun(row)} />, order: stateOfRun },
  { name: 'Run', cell: ({ run }) => <RunLink run={run} /> },
  { name: 'Type', cell: ({ type }) => inWords(type), order: ({ type }) => type },
  { name: 'Started', cell: ({ startedAt }) => <Ago at={startedAt} />, order: ({ startedAt }) => startedAt },
];

export function Runs() {
  const [address] = useAddress();
  const workflowId = address.get('workflow');
  return workflowId ? <RunOfWorkflow workflowId={workflowId} /> : <List />;
}

function List() {
  const reading = useApi<{ runs: RunSummary[] }>('/api/runs', 5000);
  const empty = (
    <>
      There are no runs that you may see. Plan one under <Link href="/clusters">Clusters</Link>.
    </>
  );
  return (
    <Page title="Runs" about="Those that are open, and the last 50 that ended. Plans are left out.">
      <Loaded reading={reading}>
        {({ runs }) => (
          <PagedTable
            label="Runs"
            columns={COLUMNS}
            rows={runs.toSorted((a, b) => rankOf(a) - rankOf(b))}
            keyOf={({ run }) => run}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
