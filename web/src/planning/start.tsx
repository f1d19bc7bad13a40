import { type ReactNode, useEffect } from 'react';
import { Alert, Button, Form } from 'react-bootstrap';
import { useLocation } from 'wouter';
import type { Started } from '../../../src/console/api.js';
import { ask } from '../api.js';
import { Busy, Causes, Loaded, NotSent } from '../parts/loaded.js';
import { RunLink, State, stateOfRun } from '../parts/state.js';
import { pathOf } from '../paths.js';
import { type Reading, useRun } from '../reading.js';
import { useSending } from '../sending.js';
import { read, START } from './fields.js';
import { FieldSet } from './form.js';
import type { Draft } from './kept.js';

interface Props {
  path: string;
  /** What was planned. */
  request: { type?: string; input: object };
  reading: Reading<unknown>;
  /** Of the plan in view, if that can be started. */
  digest: string | undefined;
  isOutdated: boolean;
  /** It is the page's only plan, so its start leads to the run. */
  alone: boolean;
  draft: Pick<Draft, 'values' | 'change'>;
  label?: string;
}

export function Outdated({ children }: { children: ReactNode }) {
  return <Alert variant="warning">{children}</Alert>;
}

/** Its fields are there whatever becomes of the plan, for as long as they can still reach a run. */
export function Start({ path, request, reading, digest, isOutdated, alone, draft, label = 'Start this plan' }: Props) {
  const { input: given, isValid } = read(START, draft.values);
  const [, navigate] = useLocation();
  // Every press on one plan is the same attempt, which starts one run at most.
  const attempt = String(reading.readAt);
  const sending = useSending(
    (input: object) => ask<Started>(path, { ...request, input, attempt }),
    ({ run, attached }) => alone && !attached && navigate(pathOf('runs', run)),
  );
  const { answer, isSending, send, reset } = sending;
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new plan starts afresh, but a start that is under way stays in view
  useEffect(() => {
    if (!isSending) reset();
  }, [attempt]);
  if (answer)
    return (
      <div className="start">
        <StartedRun {...answer} />
      </div>
    );
  return (
    // Enter in a field must not upgrade a cluster.
    <Form className="start" onSubmit={(event) => event.preventDefault()}>
      <fieldset disabled={isSending}>
        <FieldSet fields={START} values={draft.values} change={draft.change} />
      </fieldset>
      <NotSent of={sending} />
      {isSending && <Busy doing="Starting" />}
      {digest && (
        <div className="buttons">
          <Button
            variant="success"
            disabled={!isValid || isSending || isOutdated || reading.isBusy || Boolean(reading.error)}
            onClick={() => send({ ...request.input, ...given, planDigest: digest })}
          >
            {label}
          </Button>
          <span className="text-body-secondary">
            {isOutdated ? 'Plan again first.' : 'If the plan has changed by then, the run is refused.'}
          </span>
        </div>
      )}
    </Form>
  );
}

function StartedRun({ run, attached }: Started) {
  return (
    <>
      {attached && (
        <Alert variant="warning">
          Nothing new was started: this request has a run already. It keeps all that it was started with, such as its
          reason, its time limits and pace, and whether it waits for an approval.
        </Alert>
      )}
      <Loaded reading={useRun(run)} doing={`Reading the run ${run}`}>
        {({ status, terminated }) => (
          <>
            <p role="status" className="mb-2">
              <State is={stateOfRun({ ...status, terminated })} /> <RunLink run={run} />
            </p>
            <Causes causes={status.result?.causes ?? []} />
          </>
        )}
      </Loaded>
    </>
  );
}
