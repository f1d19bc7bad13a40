import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Alert, Button, Spinner } from 'react-bootstrap';
import { cause } from '../../../src/api/errors.js';
import { remedyOf } from '../../../src/api/remedies.js';
import type { Cause } from '../../../src/console/api.js';
import { ApiError } from '../api.js';
import { Advice } from './advice.js';

interface Props<Data> {
  query: UseQueryResult<Data>;
  doing?: string;
  children(data: Data): ReactNode;
}

/** What was last read stays in view below an error, which says that it is old. */
export function Loaded<Data>({ query, doing = 'Loading', children }: Props<Data>) {
  const { data, error, isPending, refetch } = query;
  return (
    <>
      {isPending && <Busy doing={doing} />}
      <Fault error={error} again={refetch}>
        {data && <p>What you see below is out of date.</p>}
      </Fault>
      {data && children(data)}
    </>
  );
}

export function Busy({ doing }: { doing: string }) {
  return (
    <p role="status">
      <Spinner as="span" size="sm" aria-hidden /> {doing}…
    </p>
  );
}

export function Fault({ error, again, children }: { error: Error | null; again?(): void; children?: ReactNode }) {
  if (!error) return null;
  const causes = causesOf(error);
  if (causes[0]?.check === 'login') {
    const to = new URLSearchParams({ to: location.pathname + location.search });
    return (
      <Alert variant="primary">
        You are not logged in. <a href={`/auth/login?${to}`}>Log in</a>
      </Alert>
    );
  }
  return (
    <Alert variant="danger">
      <Causes causes={causes} />
      {children}
      {again && (
        <Button size="sm" variant="secondary" onClick={() => again()}>
          Try again
        </Button>
      )}
    </Alert>
  );
}

export function causesOf(error: Error): Cause[] {
  return error instanceof ApiError ? error.causes : [cause('error/page', error.message, 'Reload the page.')];
}

export function Causes({ causes, type }: { causes: Cause[]; type?: string }) {
  return causes.map((each) => (
    <p key={each.message} className="lines mb-2">
      <strong>{each.message}</strong> <Advice of={remedyOf(each)} type={type} />
    </p>
  ));
}
