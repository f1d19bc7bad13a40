import { useState } from 'react';
import { Button, Form } from 'react-bootstrap';
import { useLocation } from 'wouter';
import { useAddress } from '../parts/address.js';
import { Loaded, ReadAt } from '../parts/loaded.js';
import { Page } from '../parts/page.js';
import { type Column, PagedTable } from '../parts/table.js';
import { columnsOf } from './cells.js';
import { matching, VIEWS, viewOf } from './filter.js';
import { Gaps, isWhole, NO_CLUSTERS } from './gaps.js';
import { planOf } from './links.js';
import { type Estate, useEstate } from './reports.js';
import type { Row } from './rows.js';

/** Each is planned and reviewed on one page. More than this is a job for a fleet. */
const MOST_CHOSEN = 20;

export function Clusters() {
  const { reading, reports } = useEstate();
  return (
    <Page title="Clusters" about="The most urgent come first." beside={<ReadAt of={reports} />}>
      <Loaded reading={reading} doing="Reading the clusters">
        {(estate) => <List estate={estate} isCurrent={!reading.error} />}
      </Loaded>
    </Page>
  );
}

function List({ estate, isCurrent }: { estate: Estate; isCurrent: boolean }) {
  const { clusters, rows } = estate;
  const [address, set] = useAddress();
  const [chosen, setChosen] = useState<Row[]>([]);
  const [, navigate] = useLocation();
  const [filter, view] = [address.get('filter') ?? '', viewOf(address.get('show'))];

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
  const noMatch =
    isCurrent && isWhole(estate)
      ? 'No cluster matches. Change the filter.'
      : 'pawl cannot tell which clusters match until it has read them all.';

  return (
    <>
      <Gaps estate={estate} />
      <div className="d-flex flex-wrap gap-2 mb-3">
        <Form.Control
          type="search"
          className="w-auto flex-grow-1"
          aria-label="Filter"
          placeholder="A name, env=prod, v1.33 or a word of a finding"
          value={filter}
          onChange={(event) => set({ filter: event.target.value, page: '' })}
        />
        <Form.Select
          className="w-auto"
          aria-label="Show"
          value={view}
          onChange={(event) => set({ show: event.target.value, page: '' })}
        >
          {Object.keys(VIEWS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Form.Select>
        {operated.size > 0 && (
          <Button disabled={chosen.length === 0} onClick={() => navigate(planOf(chosen))}>
            Plan an upgrade ({chosen.length} chosen)
          </Button>
        )}
      </div>
      <PagedTable
        label="Clusters"
        columns={[...(operated.size > 0 ? [choice] : []), ...columnsOf(estate)]}
        rows={matching(rows, view, filter)}
        keyOf={({ key }) => key}
        empty={clusters.length === 0 ? NO_CLUSTERS : noMatch}
      />
    </>
  );
}
