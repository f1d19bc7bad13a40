import type { Schedule } from '../../../src/console/api.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { Warnings } from '../parts/plan.js';
import { inWords, State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Time } from '../parts/time.js';
import { useApi } from '../reading.js';

const SHOWN = 3;

const COLUMNS: Column<Schedule>[] = [
  { name: 'Name', cell: ({ name }) => name, order: ({ name }) => name },
  { name: 'Starts', cell: ({ type, target }) => `${inWords(type)} on ${target}` },
  { name: 'When', cell: ({ when = 'Set in Temporal', timeZone }) => `${when} (${timeZone})` },
  { name: 'Next', cell: (schedule) => <Next schedule={schedule} />, order: ({ next }) => next[0] ?? '' },
  { name: 'Last', cell: ({ recent: [last] }) => last && <State is={last.state} /> },
  { name: 'Warnings', cell: ({ warnings }) => <Warnings warnings={warnings} /> },
];

function Next({ schedule: { paused, note, next, windows } }: { schedule: Schedule }) {
  if (paused)
    return (
      <>
        <State is="paused" /> {note}
      </>
    );
  return next.slice(0, SHOWN).map((at, index) => {
    const window = windows?.[index];
    return (
      <div key={at}>
        <Time at={at} />
        {window && (window.open ? ', in its window' : window.opensAt ? ', waits until ' : ', with no window left')}
        {window && !window.open && window.opensAt && <Time at={window.opensAt} />}
      </div>
    );
  });
}

export function Schedules() {
  const reading = useApi<{ schedules: Schedule[] }>('/api/schedules', 30_000);
  const empty = (
    <>
      There are no schedules. Make one with <code>pawl schedule create</code>.
    </>
  );
  return (
    <Page title="Schedules">
      <Loaded reading={reading}>
        {({ schedules }) => (
          <PagedTable label="Schedules" columns={COLUMNS} rows={schedules} keyOf={({ name }) => name} empty={empty} />
        )}
      </Loaded>
    </Page>
  );
}
