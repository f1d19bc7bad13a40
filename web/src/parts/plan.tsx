import { remedyOf } from '../../../src/api/remedies.js';
import type { Check, ObjectDiff, Plan } from '../../../src/console/api.js';
import { Advice } from './advice.js';
import { Facts } from './page.js';
import { State } from './state.js';

export function PlanView({ plan, changes }: { plan: Plan; changes: ObjectDiff[] }) {
  const passed = plan.checks.filter(({ level }) => level === 'pass');
  return (
    <>
      <Facts
        of={{
          Changes: plan.changes ? plan.summary.join('\n') : 'None',
          'Point of no return': plan.pointOfNoReturn ?? 'None',
          Digest: <code>{plan.digest}</code>,
        }}
      />
      <Checks type={plan.type} checks={plan.checks.filter(({ level }) => level !== 'pass')} />
      <details className="mb-2">
        <summary>Checks that pass ({passed.length})</summary>
        <Checks checks={passed} />
      </details>
      {changes.length > 0 && (
        <details className="mb-3">
          <summary>Objects that change ({changes.length})</summary>
          {changes.map(({ object, action, within, fields = [] }) => (
            <div key={`${within} ${action} ${object}`} className="border-start ps-3 my-2">
              {action && <State is={action} />} <strong>{object}</strong> {within && `(${within})`}
              <pre className="lines m-0">{fields.join('\n')}</pre>
            </div>
          ))}
        </details>
      )}
    </>
  );
}

function Checks({ checks, type }: { checks: Check[]; type?: string }) {
  return (
    <ul className="list-unstyled mb-2">
      {checks.map(({ name, level, subject, message, ...advised }) => (
        <li key={`${name} ${subject} ${message}`} className="mb-1 lines">
          <State is={level} /> <strong>{name}</strong>: {message}{' '}
          {level !== 'pass' && <Advice of={remedyOf(advised)} type={type} />}
        </li>
      ))}
    </ul>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  return [...new Set(warnings)].map((warning) => (
    <p key={warning} className="lines">
      <State is="warn" /> {warning}
    </p>
  ));
}
