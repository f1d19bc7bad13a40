/** The top of either kind of cluster's page. */
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Remedy } from '../../../src/api/remedies.js';
import { Advice } from '../parts/advice.js';
import { Facts, Section } from '../parts/page.js';
import { withTimes } from '../parts/prose.js';
import { EndOfLife, labelsOf } from './cells.js';
import { listOf } from './filter.js';
import type { Row } from './rows.js';

interface Props {
  row: Row;
  facts: Record<string, ReactNode>;
  findings: string[];
  /** By a finding's text. */
  remedies?: Map<string, Remedy>;
  /** What it means that there is no finding. */
  none: string;
}

export function Summary({ row, facts, findings, remedies, none }: Props) {
  const labels = labelsOf(row).map((label) => (
    <Link key={label} href={listOf({ filter: label })}>
      {label}
    </Link>
  ));
  const kubernetes = (
    <>
      <strong className="me-1">{row.version ?? 'unknown'}</strong> <EndOfLife of={row} />
    </>
  );
  return (
    <div className="panels">
      <Section title="Summary">
        <Facts of={{ Kubernetes: kubernetes, ...facts, Labels: labels[0] && <div className="badges">{labels}</div> }} />
      </Section>
      <Section title="Findings">
        {findings.length === 0 ? <p className="empty">{none}</p> : <Findings of={findings} remedies={remedies} />}
      </Section>
    </div>
  );
}

function Findings({ of, remedies }: { of: string[] } & Pick<Props, 'remedies'>) {
  return (
    <ul className="findings">
      {[...new Set(of)].map((text) => (
        <li key={text}>
          {withTimes(text)} <Advice of={remedies?.get(text)} />
        </li>
      ))}
    </ul>
  );
}
