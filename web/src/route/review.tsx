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
import { placeOf } from '../planning/targets.js';
import { useReading } from '../reading.js';
import { Few, Names } from './few.js';
import { AboutMember, type OnRoute } from './found.js';

interface Props extends OnRoute {
  /** The fleet that was last planned, if any was. */
  input: object | undefined;
  isOutdated: boolean;
  draft: Pick<Draft, 'values' | 'change'>;
}

export function FleetReview({ input, isOutdated, draft, ...onRoute }: Props) {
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
          {() =>
            result && (
              <>
                <Verdict result={result} {...onRoute} />
                <FleetPlan result={result} readAt={readAt} />
              </>
            )
          }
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

function Verdict({ result: { outcome, message, causes, clusters }, ...onRoute }: OnRoute & { result: FleetResult }) {
  const refused = clusters.filter((row) => row.causes);
  // The fleet's own causes repeat those of its clusters as text, with a terminal's remedies.
  const own = causes.filter(({ facts }) => !refused.some(({ cluster }) => cluster === facts?.cluster));
  const isRefused = outcome === 'refused';
  return (
    <>
      {!isRefused && <p className="lines">{message}</p>}
      {(isRefused || refused.length > 0) && (
        <Alert variant={isRefused ? 'danger' : 'warning'} className="pb-1">
          <p className="mb-2">{isRefused ? 'This fleet is refused.' : 'These clusters are refused.'}</p>
          {isRefused && <Few of={own}>{(cause) => <Causes key={cause.message} causes={[cause]} />}</Few>}
          <Few of={refused}>
            {({ wave, cluster, causes: ofCluster = [] }) => (
              <AboutMember key={`${wave} ${cluster}`} place={placeOf({ kind: 'workload' }, cluster)} {...onRoute}>
                <h3 className="mt-3 mb-1">{cluster}</h3>
                <Causes causes={ofCluster} />
              </AboutMember>
            )}
          </Few>
        </Alert>
      )}
    </>
  );
}

/** Its remedies are buttons in the verdict. */
const withoutRemedies = (row: ClusterRow) => ({
  ...row,
  reason: row.causes?.map(({ message }) => message).join(' ') ?? row.reason,
});

const COLUMNS: Column<ClusterRow>[] = [
  { name: 'Wave', cell: ({ wave }) => wave },
  { name: 'Cluster', cell: ({ cluster }) => cluster, order: ({ cluster }) => cluster },
  { name: 'State', cell: ({ state }) => <State is={state} />, order: ({ state }) => state },
  { name: 'Installed', cell: ({ installed }) => installed },
  { name: 'Plan', cell: (row) => <Lines of={detailsOf(withoutRemedies(row)).map((line) => withTimes(line))} /> },
];

/** It can be long, and is not drawn again for each key that is typed elsewhere. */
const FleetPlan = memo(({ result, readAt }: { result: FleetResult; readAt: number }) => {
  const { clusters, diffs = [], counts, failureBudget, versions, digest } = result;
  const isTroubled = ({ state }: ClusterRow) => Number(TROUBLED.includes(state));
  const rows = foldedRows(clusters).toSorted((a, b) => isTroubled(b) - isTroubled(a));
  return (
    <>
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
