/** A fleet's clusters, one by one. */
import { Button, Form } from 'react-bootstrap';
import { Link } from 'wouter';
import type { RunPage } from '../../../src/console/api.js';
import { type ClusterRow, type FleetStatus, isFleet } from '../../../src/fleet/state.js';
import { ask } from '../api.js';
import { useAddress } from '../parts/address.js';
import { useConfirm } from '../parts/confirm.js';
import { Causes } from '../parts/loaded.js';
import { Section } from '../parts/page.js';
import { withTimes } from '../parts/prose.js';
import { inWords, State } from '../parts/state.js';
import { type Column, PagedTable } from '../parts/table.js';
import { Time } from '../parts/time.js';
import { pathOf } from '../paths.js';
import { runSource } from '../reading.js';
import { byUrgency, countsOf, matching, maySkip, STATES } from './pipeline.js';
import { WorkflowLink } from './workflow.js';

/** While a retry works, `run` is still that of the try before. */
export function MemberLink({ row: { cluster, run, workflowId } }: { row: ClusterRow }) {
  if (workflowId) return <WorkflowLink workflowId={workflowId}>{cluster}</WorkflowLink>;
  return run ? <Link href={pathOf('runs', run)}>{cluster}</Link> : cluster;
}

export function SkipButton({ page: { status, skip }, row }: { page: RunPage; row: ClusterRow }) {
  const confirm = useConfirm();
  if (!skip || !maySkip(row)) return null;
  const { cluster, state } = row;
  const isOpen = ['running', 'waiting', 'blocked'].includes(state);
  const isLeft = ({ status: now }: RunPage) =>
    isFleet(now) && now.clusters.some((each) => each.cluster === cluster && maySkip(each));
  const onClick = () =>
    confirm<RunPage>({
      title: `Skip ${cluster}?`,
      body: `The fleet leaves it out${row.stage ? ' of every stage that it has yet to finish' : ''}, and cannot take it back.${isOpen ? ' Its run stays open, and keeps its lock.' : ''}`,
      label: 'Skip',
      variant: 'danger',
      send: () => ask(pathOf('api', 'runs', status.run, 'skip'), { clusters: [cluster] }),
      about: {
        source: runSource(status.run),
        obstacle: (now) => (now.skip && isLeft(now) ? now.skip.obstacle : 'There is nothing left of it to skip.'),
        hasMovedOn: (now) => now.status.phase !== status.phase,
      },
    });
  return (
    <Button
      size="sm"
      variant="plain"
      aria-label={`Skip ${cluster}`}
      title={skip.obstacle}
      disabled={Boolean(skip.obstacle)}
      onClick={onClick}
    >
      Skip
    </Button>
  );
}

function Details({ row }: { row: ClusterRow }) {
  const { changes = [], change = row.installed, pointOfNoReturn, waivers, reason, until } = row;
  const more = [...changes.slice(1), ...(pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : [])];
  const first = changes[0] ?? change;
  return (
    <div className="lines">
      {row.causes ? <Causes causes={row.causes} /> : reason && <div>{withTimes(reason)}</div>}
      {until && (
        <div>
          Until <Time at={until} />
        </div>
      )}
      <div className="text-body-secondary">
        {more.length === 0 ? (
          first
        ) : (
          <details>
            <summary>{first}</summary>
            {more.join('\n')}
          </details>
        )}
        {waivers && <div>Waived: {waivers.join(', ')}</div>}
      </div>
    </div>
  );
}

export function Members({ page, status }: { page: RunPage; status: FleetStatus }) {
  const [address, set] = useAddress();
  const field = (name: string) => ({
    value: address.get(name) ?? '',
    onChange: (event: { target: { value: string } }) => set({ [name]: event.target.value, page: '' }),
  });
  const rows = byUrgency(matching(status.clusters, Object.fromEntries(address)));
  const states = new Set<string>([...countsOf(status.clusters).map(([state]) => state), address.get('state') ?? '']);
  const columns: Column<ClusterRow>[] = [
    {
      name: 'Cluster',
      cell: (row) => (
        <span className="subject">
          <MemberLink row={row} />
        </span>
      ),
      order: ({ cluster }) => cluster,
    },
    { name: 'State', cell: ({ state }) => <State is={state} />, order: ({ state }) => `${STATES.indexOf(state)}` },
    { name: 'Wave', cell: ({ wave }) => wave },
    { name: 'Details', cell: (row) => <Details row={row} /> },
    ...(page.skip ? [{ name: 'Leave out', cell: (row: ClusterRow) => <SkipButton page={page} row={row} /> }] : []),
  ];
  return (
    <div id="clusters">
      <Section title="Clusters" about={`${rows.length} of ${status.clusters.length}, trouble first`}>
        <div className="member-filters">
          <Form.Control type="search" aria-label="Find a cluster" placeholder="Name or cause" {...field('find')} />
          <Form.Select aria-label="Wave" {...field('wave')}>
            <option value="">Every wave</option>
            {status.waves?.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </Form.Select>
          <Form.Select aria-label="State" {...field('state')}>
            <option value="">Every state</option>
            <option value="trouble">In trouble</option>
            {STATES.filter((state) => states.has(state)).map((state) => (
              <option key={state} value={state}>
                {inWords(state)}
              </option>
            ))}
          </Form.Select>
        </div>
        <PagedTable
          label="The fleet's clusters"
          columns={columns}
          rows={rows}
          keyOf={({ wave, cluster }) => `${wave} ${cluster}`}
          empty="No cluster matches."
          pageSize={25}
        />
      </Section>
    </div>
  );
}
