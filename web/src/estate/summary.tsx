/** The top of either kind of cluster's page. */
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { Facts, Section } from '../parts/page.js';
import { EndOfLife, labelsOf } from './cells.js';
import { listOf } from './filter.js';
import type { Row } from './rows.js';

interface Props {
  row: Row;
  facts: Record<string, ReactNode>;
  findings: string[];
  /** What it means that there is no finding. */
  none: string;
}

export function Summary({ row, facts, findings, none }: Props) {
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
        {findings.length === 0 ? <p className="empty">{none}</p> : <Findings of={findings} />}
      </Section>
    </div>
  );
}

function Findings({ of }: { of: string[] }) {
  return (
    <ul className="findings">
      {[...new Set(of)].map((text) => (
        <li key={text}>{text}</li>
      ))}
    </ul>
  );
}
