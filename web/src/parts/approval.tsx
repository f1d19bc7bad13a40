/** What an approver says yes to. No waiver and no point of no return is ever left out. */
import { listed } from '../../../src/api/reasons.js';
import { subjectOf } from '../../../src/api/run.js';
import type { FleetStatus, RunStatus } from '../../../src/console/api.js';
import { type ClusterRow, isFleet, risksOf, type Status } from '../../../src/fleet/state.js';
import { grouped } from '../../../src/lib/grouped.js';
import { Facts } from './page.js';

const MOST = { names: 8, changes: 3, lines: 6 };

export function ToApprove({ status }: { status: Status }) {
  return isFleet(status) ? <Wave status={status} /> : <Single status={status} />;
}

function Single({ status }: { status: RunStatus }) {
  const { plan, waivers = [] } = status;
  // The worker's configuration may waive what the request does not.
  const waived = plan?.checks.flatMap(({ name, level }) => (level === 'waived' ? name : [])) ?? [];
  const others = waived.filter((name) => !waivers.some((each) => each.split(':')[0] === name));
  return (
    <Facts
      of={{
        Cluster: subjectOf(status, ''),
        Changes: <Few of={plan?.summary ?? []} most={MOST.lines} between={'\n'} />,
        Waived: <Risks of={[...new Set([...waivers, ...others])]} />,
        'Point of no return': <Risks of={plan?.pointOfNoReturn ? [plan.pointOfNoReturn] : []} />,
      }}
    />
  );
}

function Wave({ status: { step, clusters } }: { status: FleetStatus }) {
  const rows = clusters.filter(({ wave, state }) => wave === step?.id && state === 'pending');
  const namesOf = (some: ClusterRow[]) => some.map(({ cluster }) => cluster);
  const where = (text: string, some: ClusterRow[]) =>
    some.length === rows.length ? text : `${text} (${listed(namesOf(some), 3)})`;
  const { waivers, pointsOfNoReturn } = risksOf(rows);
  const byPoint = grouped(rows, ({ pointOfNoReturn }) => pointOfNoReturn);
  const changes = [...grouped(rows, ({ change }) => change ?? 'Not planned yet')].map((group) => where(...group));
  const waiving = (waiver: string) => rows.filter((row) => row.waivers?.includes(waiver));
  return (
    <Facts
      of={{
        Wave: step?.id,
        [`Clusters (${rows.length})`]: <Few of={namesOf(rows)} most={MOST.names} between=", " />,
        Changes: <Few of={changes} most={MOST.changes} between={'\n'} />,
        Waived: <Risks of={waivers.map((each) => where(each, waiving(each)))} />,
        'Point of no return': <Risks of={pointsOfNoReturn.map((each) => where(each, byPoint.get(each) ?? []))} />,
      }}
    />
  );
}

function Risks({ of }: { of: string[] }) {
  return of.length === 0 ? 'None' : <strong>{of.join('\n')}</strong>;
}

function Few({ of, most, between }: { of: string[]; most: number; between: string }) {
  return (
    <>
      {of.slice(0, most).join(between)}
      {of.length > most && (
        <details>
          <summary>and {of.length - most} more</summary>
          {of.slice(most).join(between)}
        </details>
      )}
    </>
  );
}
