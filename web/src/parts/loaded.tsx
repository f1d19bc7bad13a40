import { RefreshCw } from 'lucide-react';
import type { ReactNode } from 'react';
import { Alert, Button, Spinner } from 'react-bootstrap';
import { remedyOf } from '../../../src/api/remedies.js';
import type { Cause } from '../../../src/console/api.js';
import { causesOf } from '../api.js';
import type { Reading } from '../reading.js';
import type { Sending } from '../sending.js';
import { Advice } from './advice.js';
import { withTimes } from './prose.js';
import { Ago, useNow } from './time.js';

/** How late an answer may be before the page says so. */
const PATIENCE_MS = 8000;

interface Props<Data> {
  reading: Reading<Data>;
  doing?: string;
  children(data: Data): ReactNode;
}

/** What was last read stays in view, and keeps its state, below a line that says how old it is. */
export function Loaded<Data>({ reading, doing = 'Loading', children }: Props<Data>) {
  const { data, error, readAt, dueAt, isBusy, again } = reading;
  return (
    <>
      {!data && !error && <Busy doing={doing} />}
      <Fault error={error} again={again} isBusy={isBusy}>
        {readAt && <Age readAt={readAt} />}
      </Fault>
      {!error && readAt && dueAt && <Overdue readAt={readAt} dueAt={dueAt} />}
      {data && children(data)}
    </>
  );
}

function Overdue({ readAt, dueAt }: { readAt: number; dueAt: number }) {
  return (
    useNow() > dueAt + PATIENCE_MS && (
      <Alert variant="warning">
        <Age readAt={readAt} />
      </Alert>
    )
  );
}

function Age({ readAt }: { readAt: number }) {
  return (
    <p className="mb-2">
      What you see below may be out of date. It was read <Ago at={readAt} />.
    </p>
  );
}

/** When the oldest of these was read, and a button that reads them all again. */
export function ReadAt({ of }: { of: Reading<unknown>[] }) {
  const oldest = Math.min(...of.flatMap(({ readAt }) => readAt ?? []));
  const isBusy = of.some((each) => each.isBusy);
  return (
    <span className="d-inline-flex align-items-center gap-2 small text-body-secondary">
      {Number.isFinite(oldest) && (
        <span>
          Read <Ago at={oldest} />
        </span>
      )}
      <Button size="sm" variant="plain" disabled={isBusy} onClick={() => of.map((each) => each.again())}>
        {isBusy ? <Spinner as="span" size="sm" aria-hidden /> : <RefreshCw />} Read again
      </Button>
    </span>
  );
}

export function Busy({ doing }: { doing: string }) {
  return (
    <p role="status" className="text-body-secondary">
      <Spinner as="span" size="sm" aria-hidden /> {doing}…
    </p>
  );
}

interface FaultProps {
  error: Error | null | undefined;
  again?(): void;
  isBusy?: boolean;
  children?: ReactNode;
}

export function Fault({ error, again, isBusy, children }: FaultProps) {
  if (!error) return null;
  const causes = causesOf(error);
  if (causes[0]?.code === 'login/needed') {
    const to = new URLSearchParams({ to: location.pathname + location.search });
    return (
      <Alert variant="primary">
        You are not logged in. <a href={`/auth/login?${to}`}>Log in</a>
        {children}
      </Alert>
    );
  }
  return (
    <Alert variant="danger">
      <Causes causes={causes} />
      {causes[0]?.check === 'login' && <Alert.Link href="/auth/login">Log in again</Alert.Link>}
      {children}
      {again && (
        <Button size="sm" variant="plain" onClick={again}>
          {isBusy && <Spinner as="span" size="sm" aria-hidden />} Try again
        </Button>
      )}
    </Alert>
  );
}

/** Why something was not sent, for as long as that is true. */
export function NotSent({ of }: { of: Pick<Sending<never, unknown>, 'error' | 'isBack'> }) {
  if (!of.isBack) return <Fault error={of.error} />;
  return <Alert variant="warning">The outage is over. pawl never confirmed this, so look whether it happened.</Alert>;
}

export function Causes({ causes }: { causes: Cause[] }) {
  return causes.map((each) => (
    <p key={each.message} className="lines mb-2">
      <strong>{withTimes(each.message)}</strong> <Advice of={remedyOf(each)} />
    </p>
  ));
}
