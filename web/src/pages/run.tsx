import { Alert, Col, Row } from 'react-bootstrap';
import { Link } from 'wouter';
import { textOf } from '../../../src/api/remedies.js';
import { subjectOf } from '../../../src/api/run.js';
import type { Progress, RunPage, RunStatus } from '../../../src/console/api.js';
import { isFleet } from '../../../src/fleet/state.js';
import { useAddress } from '../parts/address.js';
import { Advice } from '../parts/advice.js';
import { Controls } from '../parts/controls.js';
import { Causes, Loaded } from '../parts/loaded.js';
import { Facts, Page, Section } from '../parts/page.js';
import { People } from '../parts/people.js';
import { PlanView, Warnings } from '../parts/plan.js';
import { inWords, State } from '../parts/state.js';
import { Span, Time } from '../parts/time.js';
import { Waves } from '../parts/waves.js';
import { useRun } from '../reading.js';

export function Run({ run }: { run: string }) {
  const [address] = useAddress();
  const reading = useRun(run, address.get('cluster'));
  const { temporalUrl } = reading.data ?? {};
  const links = (
    <>
      <Link href={`/history?${new URLSearchParams({ search: run })}`}>Record</Link>
      {temporalUrl && <a href={temporalUrl}>History in Temporal</a>}
    </>
  );
  return (
    <Page title={`Run ${run}`} beside={links}>
      <Loaded reading={reading}>{(page) => <Whole page={page} />}</Loaded>
    </Page>
  );
}

function Whole({ page }: { page: RunPage }) {
  const { status, changes, terminated } = page;
  return (
    <>
      <p className="fs-5" role="status">
        <State is={terminated ? 'terminated' : (status.outcome ?? status.phase)} /> {inWords(status.type)} on{' '}
        {subjectOf(status)}
        {status.mode !== 'upgrade' && !status.outcome && `; ${status.mode} under way`}
        {status.pending && `; ${status.pending} at the next safe point`}
      </p>
      <Trouble page={page} />
      <Row>
        <Col lg={6}>
          <People status={status} />
          {status.waiting && !terminated && <Waiting waiting={status.waiting} />}
        </Col>
        <Col lg={6} className="mb-3">
          <Controls page={page} />
        </Col>
      </Row>
      <Warnings warnings={status.warnings} />
      {isFleet(status) ? (
        <Waves status={status} />
      ) : (
        <Row>
          <Col lg={6}>{status.steps.length > 0 && <Steps status={status} />}</Col>
          <Col lg={6}>
            {status.plan && (
              <Section title="Plan">
                <PlanView plan={status.plan} changes={changes} />
              </Section>
            )}
          </Col>
        </Row>
      )}
    </>
  );
}

function Trouble({ page: { status, terminated, unserved, offers } }: { page: RunPage }) {
  const { blocked, controllersDown, result, step, next, nextAdvice = next, type } = status;
  const waysOut = nextAdvice.map((each) => (
    <div key={textOf(each)}>
      <Advice of={each} type={type} />
    </div>
  ));
  if (result)
    return (
      <Alert variant={result.outcome === 'refused' ? 'danger' : 'secondary'} className="lines">
        {result.causes.length > 0 ? <Causes causes={result.causes} type={type} /> : result.message}
      </Alert>
    );
  return (
    <>
      {terminated && (
        <Alert variant="danger">
          Its workflow was terminated, or is on another Temporal server. This is its last known state
          {step && `, at the step “${step.title}”`}.
          {offers.length > 0 && ' It still holds its lock, and a control takes the run over from there.'}
        </Alert>
      )}
      {unserved && <Alert variant="danger">This is its last known state. {blocked ? unserved.message : waysOut}</Alert>}
      {controllersDown && <Alert variant="warning">Controllers are down: nothing reconciles what they manage.</Alert>}
      {blocked && (
        <Alert variant="danger" className="pb-0">
          <Facts
            of={{
              'Blocked at': step?.title,
              Since: <Time at={blocked.since} />,
              Cause: blocked.cause,
              Object: blocked.object,
              'Way out': waysOut,
            }}
          />
        </Alert>
      )}
    </>
  );
}

function Waiting({ waiting: { on, since, failing, progress } }: { waiting: NonNullable<RunStatus['waiting']> }) {
  return (
    <Facts
      of={{
        [failing ? 'Trying again' : 'Waiting on']: on,
        For: <Span from={since} />,
        Progress: progress && <Bars progress={progress} />,
      }}
    />
  );
}

function Bars({ progress }: { progress: Progress }) {
  return [{ ...progress, name: progress.unit }, ...(progress.parts ?? [])].map(({ name, done, total }) => (
    <label key={name} className="d-block">
      {name}: {done} of {total}
      <progress className="d-block w-100" value={done} max={total} />
    </label>
  ));
}

function Steps({ status: { steps, phase } }: { status: RunStatus }) {
  return (
    <Section title="Steps">
      <ol className="list-group">
        {steps.map(({ id, title, state, startedAt, endedAt }) => (
          <li key={id} className="list-group-item d-flex align-items-baseline gap-2 py-1">
            <State is={state === 'current' ? phase : state} />
            <span className="me-auto">{title}</span>
            {startedAt && (endedAt || phase !== 'finished') && <Span from={startedAt} to={endedAt} />}
          </li>
        ))}
      </ol>
    </Section>
  );
}
