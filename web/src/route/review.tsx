import { memo } from 'react';
import { Alert } from 'react-bootstrap';
import { detailsOf, foldedRows, groupedChanges } from '../../../src/fleet/changes.js';
import { type ClusterRow, describeVersions, type FleetResult, TROUBLED } from '../../../src/fleet/state.js';
import { ask } from '../api.js';
import { Causes, Loaded } from '../parts/loaded.js';
import { Facts } from '../parts/page.js';
import { Objects } from '../parts/plan.js';
import { withTimes } from '../parts/prose.js';
import { inWords, State } from '../parts/state.js';
import { type Column, Lines, PagedTable } from '../parts/table.js';
import { Ago } from '../parts/time.js';
import type { Draft } from '../planning/kept.js';
import { Outdated, Start } from '../planning/start.js';
import { useReading } from '../reading.js';
import { Few, Names } from './few.js';

interface Props {
  /** The fleet that was last planned, if any was. */
  input: object | undefined;
  isOutdated: boolean;
  draft: Pick<Draft, 'values' | 'change'>;
}

export function FleetReview({ input, isOutdated, draft }: Props) {
  const reading = useReading({
    key: ['plan', input],
    load: async (signal) => input && ask<FleetResult>('/api/fleets/plans', { input }, signal),
  });
  const { data: result, readAt = 0 } = reading;
  return (
    <>
      {input && isOutdated && <Outdated>This plan is out of date: the goal or the waves have changed since.</Outdated>}
      {input && (
        <Loaded reading={reading} doing="Planning every cluster">
          {() => result && <FleetPlan result={result} readAt={readAt} />}
        </Loaded>
      )}
      <Start
        path="/api/fleets"
        label="Start this fleet"
        request={{ input: input ?? {} }}
        digest={result?.outcome === 'planned' && result.nextOffset === undefined ? result.digest : undefined}
        alone
        {...{ reading, isOutdated, draft }}
      />
    </>
  );
}

const COLUMNS: Column<ClusterRow>[] = [
  { name: 'Wave', cell: ({ wave }) => wave },
  { name: 'Cluster', cell: ({ cluster }) => cluster, order: ({ cluster }) => cluster },
  { name: 'State', cell: ({ state }) => <State is={state} />, order: ({ state }) => state },
  { name: 'Installed', cell: ({ installed }) => installed },
  { name: 'Plan', cell: (row) => <Lines of={detailsOf(row).map((line) => withTimes(line))} /> },
];

/** It can be long, and is not drawn again for each key that is typed elsewhere. */
const FleetPlan = memo(({ result, readAt }: { result: FleetResult; readAt: number }) => {
  const { outcome, message, causes, clusters, diffs = [], counts, failureBudget, versions, digest } = result;
  const isTroubled = ({ state }: ClusterRow) => Number(TROUBLED.includes(state));
  const rows = foldedRows(clusters).toSorted((a, b) => isTroubled(b) - isTroubled(a));
  return (
    <>
      {outcome === 'refused' ? (
        <Alert variant="danger" className="pb-1">
          <p className="mb-2">This fleet is refused.</p>
          <Few of={causes}>{(cause) => <Causes key={cause.message} causes={[cause]} />}</Few>
        </Alert>
      ) : (
        <p className="lines">{message}</p>
      )}
      {result.nextOffset !== undefined && (
        <Alert variant="danger">No worker answers, so only {clusters.length} clusters are shown. Plan again.</Alert>
      )}
      <Facts
        of={{
          Upgrades: Object.entries(counts)
            .map(([state, count]) => `${count} ${inWords(state)}`)
            .join(', '),
          'Failure budget': String(failureBudget),
          Versions: describeVersions(versions),
          Digest: digest && <code>{digest}</code>,
          Planned: <Ago at={readAt} />,
        }}
      />
      <Few of={groupedChanges(clusters, diffs)} most={10}>
        {({ title, names, changes, objects, missing, pointOfNoReturn }) => (
          <div key={title} className="fleet-change">
            <h3>{title}</h3>
            <Facts
              of={{
                Changes: changes.join('\n'),
                'Point of no return': pointOfNoReturn && <strong>{pointOfNoReturn}</strong>,
                Clusters: names.length > 1 && <Names of={names} />,
              }}
            />
            <Objects changes={objects} />
            {missing && <p className="mb-2">{missing} The cluster's own plan shows them.</p>}
          </div>
        )}
      </Few>
      <PagedTable
        id="plan"
        label="The fleet's plan"
        pageSize={15}
        columns={COLUMNS}
        rows={rows}
        keyOf={({ wave, cluster }) => `${wave} ${cluster}`}
        empty={undefined}
      />
    </>
  );
});
