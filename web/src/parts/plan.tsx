import './plan.css';
import { Table } from 'react-bootstrap';
import { remedyOf } from '../../../src/api/remedies.js';
import type { Check, ObjectDiff, Plan } from '../../../src/console/api.js';
import { notableChecks } from '../../../src/terminal/plan.js';
import { Advice } from './advice.js';
import { type Branch, outlineOf, treeOf } from './outline.js';
import { Facts } from './page.js';
import { withTimes } from './prose.js';
import { State } from './state.js';

export function PlanView({ plan, changes }: { plan: Plan; changes: ObjectDiff[] }) {
  const { heading, facts = {}, details = [], table } = outlineOf(plan);
  const worded = Object.entries(facts).map(([name, fact]) => [
    name,
    typeof fact === 'string' ? withTimes(fact) : <Advice key={name} of={fact} />,
  ]);
  const passed = plan.checks.filter(({ level }) => level === 'pass');
  return (
    <>
      {heading && <p className="fw-semibold mb-2">{heading}</p>}
      <Facts
        of={{
          Changes: plan.changes ? plan.summary.join('\n') : 'None',
          ...Object.fromEntries(worded),
          'Point of no return': plan.pointOfNoReturn ? <strong>{plan.pointOfNoReturn}</strong> : 'None',
          Digest: <code>{plan.digest}</code>,
        }}
      />
      {table && <Parts rows={table} />}
      <Tree of={treeOf(details)} />
      <Checks checks={notableChecks(plan.checks)} />
      <details className="mb-2">
        <summary>Checks that pass ({passed.length})</summary>
        <Checks checks={passed} />
      </details>
      <Objects changes={changes} />
    </>
  );
}

export function Objects({ changes }: { changes: ObjectDiff[] }) {
  return (
    changes.length > 0 && (
      <details className="mb-2">
        <summary>Objects that change ({changes.length})</summary>
        {changes.map(({ object, action, within, fields = [] }) => (
          <div key={`${within} ${action} ${object}`} className="plan-object">
            {action && <State is={action} />} <strong>{object}</strong> {within && `(${within})`}
            <pre className="lines m-0">{fields.join('\n')}</pre>
          </div>
        ))}
      </details>
    )
  );
}

function Tree({ of }: { of: Branch[] }) {
  return (
    of.length > 0 && (
      <ul className="plan-details">
        {of.map(({ text, below }) => (
          <li key={text}>
            {text}
            <Tree of={below} />
          </li>
        ))}
      </ul>
    )
  );
}

function Parts({ rows: [head = [], ...rows] }: { rows: string[][] }) {
  return (
    <Table className="cards mb-3">
      <thead>
        <tr>
          {head.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row[0]}>
            {head.map((name, column) => (
              <td key={name} data-label={name}>
                {row[column]}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </Table>
  );
}

function Checks({ checks }: { checks: Check[] }) {
  return (
    checks.length > 0 && (
      <ul className="plan-checks">
        {checks.map(({ name, level, subject, message, ...advised }) => (
          <li key={`${name} ${subject} ${message}`}>
            <State is={level} />
            <span className="lines">
              <strong>{name}</strong>: {withTimes(message)} {level !== 'pass' && <Advice of={remedyOf(advised)} />}
            </span>
          </li>
        ))}
      </ul>
    )
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  return [...new Set(warnings)].map((warning) => (
    <p key={warning} className="lines">
      <State is="warn" /> {withTimes(warning)}
    </p>
  ));
}
