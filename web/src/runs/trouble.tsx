/** Why a run has stopped, with each way out beside it. */
import type { ReactNode } from 'react';
import { Alert } from 'react-bootstrap';
import { Link } from 'wouter';
import { textOf, type Advice as Way } from '../../../src/api/remedies.js';
import type { RunPage } from '../../../src/console/api.js';
import { type ClusterRow, isFleet } from '../../../src/fleet/state.js';
import { Advice } from '../parts/advice.js';
import { Causes } from '../parts/loaded.js';
import { withTimes } from '../parts/prose.js';
import { State, toneOf } from '../parts/state.js';
import { Ago } from '../parts/time.js';
import { MemberLink, SkipButton } from './members.js';
import { byUrgency, isTroubled } from './pipeline.js';
import { waysOutOf } from './ways-out.js';

const MOST_MEMBERS = 2;

/** It has advice for an operator. Its controls are then beside that, and not at the top of the page. */
export function needsSomeone({ status: { phase, next }, terminated, unserved }: RunPage): boolean {
  return Boolean(terminated || unserved) || (next.length > 0 && phase !== 'awaitingApproval');
}

export function Trouble({ page }: { page: RunPage }) {
  const { status, terminated, unserved, offers } = page;
  const { blocked, controllersDown, step, phase } = status;
  const troubled = isFleet(status) ? byUrgency(status.clusters.filter(isTroubled)) : [];
  const isNeeded = needsSomeone(page);
  const ways = isNeeded ? waysOutOf(page, troubled.length > 0) : [];
  if (!isNeeded && troubled.length === 0 && !controllersDown) return null;
  return (
    <Alert variant={terminated || unserved || blocked ? 'danger' : 'warning'} className="trouble">
      {terminated && (
        <p>
          Its workflow was terminated, or is on another Temporal server. This is its last known state
          {step && `, at the step “${step.title}”`}.
          {offers.length > 0 && ' It still holds its lock, and a control takes the run over from there.'}
        </p>
      )}
      {unserved && (
        <p>This is its last known state. {!status.next.join().includes(unserved.message) && unserved.message}</p>
      )}
      {controllersDown && <p>Controllers are down: nothing reconciles what they manage.</p>}
      {blocked && (
        <>
          <Lead at={blocked.since}>Blocked{step && ` at “${step.title}”`}</Lead>
          <p className="lines">{withTimes(blocked.cause)}</p>
          {blocked.object && !blocked.cause.includes(blocked.object) && <p>It is about {blocked.object}.</p>}
        </>
      )}
      {phase === 'waitingForWindow' && isNeeded && <p>Waiting on {withTimes(status.waiting?.on)}</p>}
      {phase === 'paused' && <Lead at={status.since}>Paused{step && ` at “${step.title}”`}</Lead>}
      <Troubled page={page} rows={troubled.slice(0, MOST_MEMBERS)} />
      {troubled.length > MOST_MEMBERS && (
        <Link href="?state=trouble" replace onClick={() => document.getElementById('clusters')?.scrollIntoView()}>
          All {troubled.length} in trouble
        </Link>
      )}
      <Ways of={ways} />
    </Alert>
  );
}

function Lead({ at, children }: { at: string; children: ReactNode }) {
  return (
    <p className="mb-1">
      <strong>{children}</strong>, <Ago at={at} />
    </p>
  );
}

function Ways({ of }: { of: Way[] }) {
  if (of.length === 0) return null;
  return (
    <ul className="ways" aria-label="Ways out">
      {of.map((each) => (
        <li key={textOf(each)}>
          <Advice of={each} />
        </li>
      ))}
    </ul>
  );
}

function Troubled({ page, rows }: { page: RunPage; rows: ClusterRow[] }) {
  return rows.map((row) => (
    <div key={`${row.wave} ${row.cluster}`} className="troubled">
      <div>
        <MemberLink row={row} /> <State is={row.state} />
        <div className="small clamped">{withTimes(row.causes?.[0]?.message ?? row.reason)}</div>
      </div>
      <SkipButton page={page} row={row} />
    </div>
  ));
}

export function Ending({ page: { status } }: { page: RunPage }) {
  if (!status.result) return null;
  const { outcome, causes, message } = status.result;
  // An aborted fleet's further lines are commands for its open runs, to which its table links.
  const text = isFleet(status) && outcome === 'aborted' ? message.split('\n')[0] : message;
  return (
    <Alert variant={toneOf(outcome)} className="lines">
      {causes.length > 0 ? <Causes causes={causes} /> : text}
    </Alert>
  );
}
