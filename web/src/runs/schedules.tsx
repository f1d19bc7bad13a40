import { Button } from 'react-bootstrap';
import { subjectOf, workloadOf } from '../../../src/api/run.js';
import type { Schedule } from '../../../src/console/api.js';
import { ask } from '../api.js';
import { useConfirm } from '../parts/confirm.js';
import { Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { Warnings } from '../parts/plan.js';
import { inWords, State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Ago } from '../parts/time.js';
import { pathOf } from '../paths.js';
import { sourceAt, useReading } from '../reading.js';
import { describeWindow } from './window.js';
import { WorkflowLink } from './workflow.js';

const SOURCE = sourceAt<{ schedules: Schedule[] }>('/api/schedules', 10_000);

const whatOf = ({ type, target, input }: Schedule) =>
  `${inWords(type)} on ${subjectOf({ cluster: target, workload: workloadOf(input) }, '')}`;

const COLUMNS: Column<Schedule>[] = [
  { name: 'Name', cell: (schedule) => <Name schedule={schedule} />, order: ({ name }) => name },
  { name: 'When', cell: ({ when = 'Set in Temporal', timeZone }) => `${when} (${timeZone})` },
  { name: 'Next', cell: (schedule) => <Next schedule={schedule} />, order: ({ next }) => next[0] ?? '' },
  { name: 'Last run', cell: (schedule) => <Last schedule={schedule} /> },
  { name: 'Change', cell: (schedule) => <Changes schedule={schedule} /> },
];

function Name({ schedule }: { schedule: Schedule }) {
  return (
    <>
      <strong>{schedule.name}</strong>
      <div className="small text-body-secondary">{whatOf(schedule)}</div>
      <Warnings warnings={schedule.warnings} />
    </>
  );
}

/** In the schedule's own zone, where its Tuesday is a Tuesday. Temporal knows zones that a browser may not. */
function formatOf(timeZone: string): Intl.DateTimeFormat {
  const parts = { weekday: 'long', month: 'short', day: 'numeric', year: 'numeric' } as const;
  const time = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23', timeZoneName: 'short' } as const;
  try {
    return new Intl.DateTimeFormat('en', { ...parts, ...time, timeZone });
  } catch {
    return formatOf('UTC');
  }
}

function Next({ schedule: { paused, note, next, windows, timeZone } }: { schedule: Schedule }) {
  if (paused)
    return (
      <>
        <State is="paused" /> {note}
      </>
    );
  const format = formatOf(timeZone);
  const timeOf = (at: string) => format.format(new Date(at));
  const [first, ...later] = next.map((at, index) => (
    <div key={at} className="mb-1">
      <time dateTime={at}>{timeOf(at)}</time>{' '}
      {windows?.[index] && (
        <div className={`small lines ${windows[index].open ? 'text-body-secondary' : 'text-warning-emphasis'}`}>
          {describeWindow(windows[index], timeOf).join('\n')}
        </div>
      )}
    </div>
  ));
  return (
    <>
      {first ?? 'Never'}
      {later.length > 0 && (
        <details className="small text-body-secondary">
          <summary>After that</summary>
          {later}
        </details>
      )}
    </>
  );
}

function Last({ schedule: { recent, startsRuns } }: { schedule: Schedule }) {
  const [last] = recent;
  if (!last) return <span className="text-body-secondary">None yet</span>;
  const ago = <Ago at={last.at} />;
  return (
    <>
      {startsRuns ? <WorkflowLink workflowId={last.workflowId}>{ago}</WorkflowLink> : ago}{' '}
      {/* Temporal calls a run that is blocked running too. */}
      <State is={last.state}>{last.state === 'running' ? 'open' : last.state}</State>
    </>
  );
}

const CHANGES = {
  pause: ['Pause', 'It starts no run until it is resumed. A run that it has started goes on.'],
  resume: ['Resume', 'It starts its runs again, from its next time on.'],
  trigger: [
    'Run now',
    'It starts its run now, unless its last one is still open. Windows and approvals apply as always.',
  ],
} as const;

function Changes({ schedule }: { schedule: Schedule }) {
  const { name, paused, revision, mayChange, input } = schedule;
  const confirm = useConfirm();
  if (!mayChange) return <span className="small text-body-secondary">It needs the role operator.</span>;
  const own = ({ schedules }: { schedules: Schedule[] }) => schedules.find((each) => each.name === name);
  const question = (change: keyof typeof CHANGES) => {
    const [label, consequence] = CHANGES[change];
    confirm({
      title: change === 'trigger' ? `Run the schedule "${name}" now?` : `${label} the schedule "${name}"?`,
      body: (
        <>
          <p>{consequence}</p>
          Its run: {whatOf(schedule)}
          {change !== 'pause' && <pre className="lines small mt-2 mb-0">{JSON.stringify(input, null, 2)}</pre>}
        </>
      ),
      label,
      variant: 'primary',
      send: () => ask(pathOf('api', 'schedules', name, change), { revision }),
      about: {
        source: SOURCE,
        obstacle: (now) =>
          own(now)?.revision === revision ? undefined : 'The schedule has changed. Look at it again.',
        hasMovedOn: (now) => change !== 'trigger' && own(now)?.revision !== revision,
      },
    });
  };
  return (
    <span className="d-inline-flex gap-2 text-nowrap">
      {([paused ? 'resume' : 'pause', 'trigger'] as const).map((change) => (
        <Button key={change} size="sm" variant="plain" onClick={() => question(change)}>
          {CHANGES[change][0]}
        </Button>
      ))}
    </span>
  );
}

export function Schedules() {
  const reading = useReading(SOURCE);
  const empty = (
    <>
      There are no schedules that you may see. Make one with <code>pawl schedule create</code>.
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
