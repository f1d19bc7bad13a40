import { useQueryClient } from '@tanstack/react-query';
import pLimit from 'p-limit';
import { useState } from 'react';
import { Button, Form } from 'react-bootstrap';
import { useLocation } from 'wouter';
import { unreachableCluster } from '../../../src/api/report.js';
import type { ClusterAccess, ClusterReport } from '../../../src/console/api.js';
import { ask, causesOf, pathOf } from '../api.js';
import { useAddress } from '../parts/address.js';
import { Busy, Loaded } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { inWords, RunLink, State } from '../parts/state.js';
import { type Column, Lines, PagedTable } from '../parts/table.js';
import { useClusters, useReadings } from '../reading.js';
import { DISTANCES, type Row, rowsOf } from '../rows.js';

/** A browser opens six connections, and the other views need some. */
const fewAtOnce = pLimit(4);
/** Each is planned and reviewed on one page. More than this is a job for a fleet. */
const MOST_CHOSEN = 20;
const FRESH_MS = 60_000;

const SHOWN: Record<string, (row: Row) => boolean> = {
  'All clusters': () => true,
  Behind: ({ distance }) => distance > 1,
  'With findings': ({ findings }) => findings.length > 0,
  'Management clusters': ({ kind }) => kind === 'management',
  'Workload clusters': ({ kind }) => kind === 'workload',
};

const stateOf = ({ distance }: Row) => DISTANCES[distance] ?? '';

const COLUMNS: Column<Row>[] = [
  {
    name: 'Cluster',
    cell: ({ key, kind, labels }) =>
      kind === 'workload' ? (
        key
      ) : (
        <>
          <strong>{key}</strong> <small>{labels.join(' ')}</small>
        </>
      ),
    order: ({ key }) => key,
  },
  { name: 'Kubernetes', cell: ({ version }) => version, order: ({ version = '' }) => version },
  { name: 'How far behind', cell: (row) => <State is={stateOf(row)} />, order: ({ distance }) => `${distance}` },
  { name: 'Available', cell: ({ behind }) => <Lines of={behind} /> },
  { name: 'Machines', cell: ({ machines }) => machines },
  { name: 'Findings', cell: ({ findings }) => <Lines of={findings} />, order: ({ findings }) => `${findings.length}` },
  {
    name: 'Run',
    cell: ({ run, cluster }) =>
      run && (
        <>
          <State is={run.phase} /> <RunLink run={run.run} cluster={cluster} />
        </>
      ),
    order: ({ run }) => run?.phase ?? '',
  },
];

export function Clusters() {
  const reading = useClusters();
  const queries = useQueryClient();
  const again = (
    <Button size="sm" variant="secondary" onClick={() => queries.invalidateQueries({ type: 'active' })}>
      Read again
    </Button>
  );
  return (
    <Page title="Clusters" beside={again}>
      <Loaded reading={reading}>{({ clusters }) => <Report clusters={clusters} />}</Loaded>
    </Page>
  );
}

function useRows(clusters: ClusterAccess[]) {
  const reports = useReadings(
    clusters.map(({ name }) => ({
      key: ['report', name],
      load: () => fewAtOnce(() => ask<ClusterReport>(pathOf('api', 'clusters', name, 'report'))),
      keepMs: FRESH_MS,
    })),
  );
  const rows = clusters.flatMap(({ name, labels }, index) => {
    const { data, error } = reports[index] ?? {};
    const fault = error && causesOf(error).map(({ message, remedy }) => `${message} ${remedy}`);
    const report = fault ? unreachableCluster(name, fault.join(' ')) : data;
    return report ? rowsOf(report, labels) : [];
  });
  return { rows, unread: reports.filter(({ isBusy }) => isBusy).length };
}

function Report({ clusters }: { clusters: ClusterAccess[] }) {
  const { rows, unread } = useRows(clusters);
  const [address, set] = useAddress();
  const [chosen, setChosen] = useState<Row[]>([]);
  const [, navigate] = useLocation();
  const [filter, show] = [address.get('filter') ?? '', address.get('show') ?? ''];
  const words = filter.toLowerCase().split(/\s+/);
  const isShown = Object.entries(SHOWN).find(([name]) => name === show)?.[1] ?? (() => true);
  const matching = rows.filter((row) => {
    const text = [row.key, row.version, inWords(stateOf(row)), row.labels, row.behind, row.findings].join(' ');
    return isShown(row) && words.every((word) => text.toLowerCase().includes(word));
  });

  const operated = new Set(clusters.filter(({ roles }) => roles.includes('operator')).map(({ name }) => name));
  const isChosen = ({ key }: Row) => chosen.some((each) => each.key === key);
  const fits = ({ kind }: Row) => chosen.length < MOST_CHOSEN && chosen.every((each) => each.kind === kind);
  const choice: Column<Row> = {
    name: 'Plan',
    cell: (row) =>
      operated.has(row.cluster) && (
        <Form.Check
          aria-label={`Choose ${row.key}`}
          checked={isChosen(row)}
          disabled={!isChosen(row) && !fits(row)}
          onChange={() => setChosen(isChosen(row) ? chosen.filter(({ key }) => key !== row.key) : [...chosen, row])}
        />
      ),
  };
  const plan = () => navigate(`/plan?${new URLSearchParams(chosen.map(({ kind, key }) => [kind, key]))}`);
  const empty =
    clusters.length === 0
      ? "The worker has no clusters. Add them to its configuration's clusters."
      : unread === 0 && 'No cluster matches. Change the filter.';

  return (
    <>
      <div className="d-flex flex-wrap gap-2 mb-3">
        <Form.Control
          type="search"
          className="w-auto flex-grow-1"
          aria-label="Filter"
          placeholder="Filter by name, label, version or finding"
          value={filter}
          onChange={(event) => set({ filter: event.target.value, page: '' })}
        />
        <Form.Select
          className="w-auto"
          aria-label="Show"
          value={show}
          onChange={(event) => set({ show: event.target.value, page: '' })}
        >
          {Object.keys(SHOWN).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Form.Select>
        {operated.size > 0 && (
          <Button disabled={chosen.length === 0} onClick={plan}>
            Plan an upgrade ({chosen.length} chosen)
          </Button>
        )}
      </div>
      {unread > 0 && <Busy doing={`Reading ${unread} of ${clusters.length} management clusters`} />}
      <PagedTable
        label="Clusters"
        columns={operated.size > 0 ? [choice, ...COLUMNS] : COLUMNS}
        rows={matching}
        keyOf={({ key }) => key}
        empty={empty}
      />
    </>
  );
}
