import { describePerson, type Person, shortfallOf } from '../../../src/api/approval.js';
import type { RunPage } from '../../../src/console/api.js';
import { Facts } from '../parts/page.js';
import { Time } from '../parts/time.js';

export function People({ status }: Pick<RunPage, 'status'>) {
  const { requester, requestedBy, reason, startedAt, rules = [], approvals = [], phase } = status;
  return (
    <Facts
      of={{
        'Asked by': <Deed by={requester ?? { name: requestedBy, verified: false }} at={startedAt} />,
        Reason: reason ?? 'None was given.',
        'Approved by': approvals.length > 0 && approvals.map((each) => <Deed key={each.at} by={each} at={each.at} />),
        'Still needs': phase === 'awaitingApproval' && (shortfallOf(rules, approvals, requester) ?? '1 approval'),
      }}
    />
  );
}

function Deed({ by, at }: { by: Person; at?: string }) {
  return (
    <div>
      {describePerson(by)}
      {at && ', '}
      {at && <Time at={at} />}
    </div>
  );
}
