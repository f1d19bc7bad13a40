/** How a cluster is shown, wherever it is. */
import { Link } from 'wouter';
import { counted, withTimes } from '../parts/prose.js';
import { pageOfRun, State, stateOfRun } from '../parts/state.js';
import { type Column, Lines } from '../parts/table.js';
import { Day } from '../parts/time.js';
import { pageOf } from './links.js';
import type { Estate } from './reports.js';
import type { Row } from './rows.js';
import './estate.css';

/** Cluster API's own say nothing about a cluster. */
export const labelsOf = ({ labels }: Row) =>
  Object.entries(labels).flatMap(([key, value]) => (/(^|\.)cluster\.x-k8s\.io\//.test(key) ? [] : `${key}=${value}`));

export function EndOfLife({ of: { support, endOfLife } }: { of: Pick<Row, 'support' | 'endOfLife'> }) {
  if (!endOfLife) return <span className="text-body-secondary">end of life unknown</span>;
  const text = (
    <>
      {support === 'pastEndOfLife' ? 'support ended' : 'supported until'} <Day at={endOfLife} />
    </>
  );
  return support === 'supported' ? (
    <span className="text-body-secondary">{text}</span>
  ) : (
    <State is={support}>{text}</State>
  );
}

export function CertificatesEnd({ at }: { at: string }) {
  const isPast = Date.parse(at) < Date.now();
  return (
    <State is={isPast ? 'fail' : 'warn'}>
      certificates {isPast ? 'ended' : 'end'} <Day at={at} />
    </State>
  );
}

function Concerns({ row }: { row: Row }) {
  const { isUnreachable, support, certificatesEnd, usesV1beta1, findings } = row;
  return (
    <>
      <div className="badges">
        {isUnreachable && <State is="unreachable" />}
        {support.endsWith('EndOfLife') && <EndOfLife of={row} />}
        {certificatesEnd && <CertificatesEnd at={certificatesEnd} />}
        {usesV1beta1 && <State is="warn">uses v1beta1</State>}
        {findings.length > 1 && <State is="findings">{counted(findings.length, 'finding')}</State>}
      </div>
      {findings[0] && <div className="aside cut-short">{withTimes(findings[0])}</div>}
    </>
  );
}

const hasConcerns = ({ support, certificatesEnd, usesV1beta1, findings }: Row) =>
  support.endsWith('EndOfLife') || certificatesEnd || usesV1beta1 || findings.length > 0;

export const readyText = (machines: Row['machines']) => machines && `${machines.ready} of ${machines.total} ready`;

export function columnsOf({ runsOn }: Estate): Column<Row>[] {
  return [
    {
      name: 'Cluster',
      cell: (row) => (
        <div className="cluster-name">
          <Link href={pageOf(row)}>{row.workload ?? row.cluster}</Link>
          <div className="aside cut-short">
            {[row.workload ? `in ${row.cluster}` : 'management', ...labelsOf(row)].join(' · ')}
          </div>
        </div>
      ),
      order: ({ key }) => key,
    },
    { name: 'Kubernetes', cell: ({ version }) => version, order: ({ version = '' }) => version },
    { name: 'Concerns', cell: (row) => hasConcerns(row) && <Concerns row={row} /> },
    {
      name: 'Available',
      cell: ({ available, distance, kind }) =>
        available.length === 0 ? (
          <State is={distance} />
        ) : (
          <div className="offers">
            <Lines of={kind === 'workload' ? [available.join(', ')] : available} />
          </div>
        ),
    },
    {
      name: 'Machines',
      cell: ({ machines }) => machines && <span className="text-nowrap">{readyText(machines)}</span>,
    },
    {
      name: 'Run',
      cell: (row) =>
        runsOn(row).map((each) => (
          <Link key={each.run} href={pageOfRun(each)} title={each.run} className="d-block">
            <State is={stateOfRun(each)} />
          </Link>
        )),
      order: (row) => runsOn(row)[0]?.phase ?? '',
    },
  ];
}
