/** What waits for a person. */
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { RunPage } from '../../../src/console/api.js';
import { needsOperator } from '../../../src/service/runs/known.js';
import { Section } from '../parts/page.js';
import { withTimes } from '../parts/prose.js';
import { pageOfRun, State, stateOfRun } from '../parts/state.js';
import { Span } from '../parts/time.js';
import { useReading } from '../reading.js';
import { glanceAt, type Open } from '../runs/open-runs.js';
import { listOf } from './filter.js';
import { pageOf } from './links.js';
import type { Estate } from './reports.js';

/** Of each kind. Each run that is shown costs a request. */
const MOST_SHOWN = 4;

/** `isCurrent`: all that was asked for has answered. */
export function Needs({ estate, isCurrent }: { estate: Estate; isCurrent: boolean }) {
  const { clusters, reports, rows, runs = [], runsOn } = estate;
  const locks = rows.flatMap((row) => runsOn(row).map((run) => ({ ...run, workload: row.workload })));
  const open = new Map([...locks, ...runs].map((each) => [each.run, each]));
  const waiting = [...open.values()].filter((each) => needsOperator(each) || each.terminated);
  const stopped = waiting.filter(({ phase }) => phase !== 'awaitingApproval');
  const approvals = waiting.filter(({ phase }) => phase === 'awaitingApproval');
  const unread = reports.filter(({ state }) => state === 'unreachable');
  const isKnown = isCurrent && reports.length === clusters.length;
  const ofRun = ({ workload, ...run }: Open & { workload?: string }) => (
    <OfRun
      key={run.run}
      run={run}
      name={workload ? `${workload} in ${run.cluster}` : run.cluster.replace(/^fleet:/, 'Fleet ')}
    />
  );
  return (
    <Section title="Needs you">
      {waiting.length + unread.length === 0 ? (
        <p className="empty">
          {isKnown ? 'Nothing. No run is stopped or awaits approval, and every cluster answers.' : 'Not known yet.'}
        </p>
      ) : (
        <ul className="needs">
          {stopped.slice(0, MOST_SHOWN).map(ofRun)}
          <More of={stopped} href="/runs" what="stopped" />
          {approvals.slice(0, MOST_SHOWN).map(ofRun)}
          <More of={approvals} href="/approvals" what="awaiting approval" />
          {unread.slice(0, MOST_SHOWN).map(({ cluster, faults }) => (
            <Need key={cluster} state="unreachable" name={cluster} href={pageOf({ cluster })}>
              {faults.join(' ')}
            </Need>
          ))}
          <More of={unread} href={listOf({ show: 'Version unknown' })} what="unreachable" />
        </ul>
      )}
    </Section>
  );
}

/** An item of a list of the class `needs`, with what the run does or waits for. */
export function OfRun({ run: { run, cluster, phase, terminated }, name }: { run: Open; name: string }) {
  const { data, error } = useReading(glanceAt({ run, cluster, phase }));
  const href = pageOfRun({ run, cluster });
  return (
    <Need state={stateOfRun({ phase, terminated })} name={name} href={href} since={data?.status.since}>
      {error ? error.message : data && whyOf(data)}
    </Need>
  );
}

function whyOf({ status, offers, terminated }: RunPage): string | undefined {
  const { phase, blocked, step, reason, requestedBy } = status;
  if (blocked) return withTimes(blocked.cause);
  if (terminated) return 'Its workflow is gone, and it still holds its lock.';
  if (phase !== 'awaitingApproval') return step?.title;
  const offer = offers.find(({ control }) => control === 'approve');
  const asked = [requestedBy && `Asked for by ${requestedBy}`, reason].filter(Boolean).join(': ');
  return [asked.replace(/[^.!?]$/, '$&.'), offer && (offer.obstacle ?? 'You can approve it.')].join(' ');
}

interface Props {
  state: string;
  name: string;
  href: string;
  since?: string;
  children: ReactNode;
}

function Need({ state, name, href, since, children }: Props) {
  return (
    <li>
      <span>
        <State is={state} />
      </span>
      <Link href={href}>{name}</Link>
      <span className="why cut-short">{children}</span>
      <span className="aside">{since && <Span from={since} />}</span>
    </li>
  );
}

function More({ of, href, what }: { of: unknown[]; href: string; what: string }) {
  return (
    of.length > MOST_SHOWN && (
      <li>
        <Link href={href} className="more">
          {of.length - MOST_SHOWN} more {what}
        </Link>
      </li>
    )
  );
}
