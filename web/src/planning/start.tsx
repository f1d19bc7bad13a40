import type { ReactNode } from 'react';
import { Alert, Button, Form } from 'react-bootstrap';
import { useLocation } from 'wouter';
import type { Started } from '../../../src/console/api.js';
import { ask, pathOf } from '../api.js';
import { Busy, Causes, Loaded, NotSent } from '../parts/loaded.js';
import { RunLink, State } from '../parts/state.js';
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

/** Its fields are there whatever becomes of the plan. */
export function Start({ draft, ...props }: Props) {
  const { input, isValid } = read(START, draft.values);
  return (
    // Enter in a field must not upgrade a cluster.
    <Form className="start" onSubmit={(event) => event.preventDefault()}>
      <FieldSet fields={START} values={draft.values} change={draft.change} />
      <Sender key={props.reading.readAt} given={isValid ? input : undefined} {...props} />
    </Form>
  );
}

function Sender(props: Omit<Props, 'draft'> & { given?: object }) {
  const { path, request, reading, digest, isOutdated, alone, given, label = 'Start this plan' } = props;
  const [, navigate] = useLocation();
  // Every press on one plan is the same attempt, which starts one run at most.
  const attempt = String(reading.readAt);
  const sending = useSending(
    (input: object) => ask<Started>(path, { ...request, input, attempt }),
    ({ run, attached }) => alone && !attached && navigate(pathOf('runs', run)),
  );
  const { answer, isSending, send } = sending;
  if (answer) return <StartedRun {...answer} />;
  if (!digest) return null;
  return (
    <>
      <NotSent of={sending} />
      {isSending && <Busy doing="Starting" />}
      <div className="buttons">
        <Button
          variant="success"
          disabled={!given || isSending || isOutdated || reading.isBusy || Boolean(reading.error)}
          onClick={() => send({ ...request.input, ...given, planDigest: digest })}
        >
          {label}
        </Button>
        <span className="text-body-secondary">
          {isOutdated ? 'Plan again first.' : 'If the plan has changed by then, the run is refused.'}
        </span>
      </div>
    </>
  );
}

function StartedRun({ run, attached }: Started) {
  return (
    <>
      {attached && (
        <Alert variant="warning">
          Nothing new was started: this request has a run already. That keeps the reason, and the need for an approval,
          with which it was started.
        </Alert>
      )}
      <Loaded reading={useRun(run)} doing={`Reading the run ${run}`}>
        {({ status: { phase, outcome, result }, terminated }) => (
          <>
            <p role="status" className="mb-2">
              <State is={terminated ? 'terminated' : (outcome ?? phase)} /> <RunLink run={run} />
            </p>
            <Causes causes={result?.causes ?? []} />
          </>
        )}
      </Loaded>
    </>
  );
}
