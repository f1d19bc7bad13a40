import { useQueryClient } from '@tanstack/react-query';
import { useId, useState } from 'react';
import { Alert, Button, Card, Col, Form, Row } from 'react-bootstrap';
import { Link, useLocation } from 'wouter';
import type { Planned, Started } from '../../../src/console/api.js';
import { ask, pathOf } from '../api.js';
import { useAddress, valuesOf } from '../parts/address.js';
import { Busy, Causes, Loaded, NotSent } from '../parts/loaded.js';
import { Page, Section } from '../parts/page.js';
import { PlanView, Warnings } from '../parts/plan.js';
import { RunLink } from '../parts/state.js';
import { useReading } from '../reading.js';
import { useSending } from '../sending.js';
import { fieldsOf, inputOf, TARGETS, type Target } from '../targets.js';

export function Planning() {
  const [address] = useAddress();
  const kind = address.has('workload') ? 'workload' : 'management';
  const keys = [...new Set(address.getAll(kind))];
  const targets = TARGETS.filter((each) => each.kind === kind);
  const asked = targets.find(({ type }) => type === address.get('type'));
  return (
    <Page title="Plan an upgrade">
      {keys.length === 0 ? (
        <p>
          Choose what to upgrade under <Link href="/clusters">Clusters</Link>.
        </p>
      ) : (
        <TargetForm targets={targets} keys={keys} />
      )}
      {asked &&
        keys.map((key) => (
          <Card key={key} body className="mb-3">
            <Section title={key}>
              <Review type={asked.type} input={inputOf(asked, key, address)} alone={keys.length === 1} />
            </Section>
          </Card>
        ))}
    </Page>
  );
}

function TargetForm({ targets, keys }: { targets: Target[]; keys: string[] }) {
  const [address, set] = useAddress();
  const queries = useQueryClient();
  const [type, setType] = useState(address.get('type'));
  const target = targets.find((each) => each.type === type) ?? targets[0];
  return (
    <Form
      className="mb-4"
      onSubmit={(event) => {
        event.preventDefault();
        const values = valuesOf(event.currentTarget);
        if (Object.entries(values).some(([name, value]) => value !== (address.get(name) ?? ''))) set(values);
        else void queries.resetQueries({ queryKey: ['plan'] });
      }}
    >
      <p>For {keys.join(', ')}. A plan changes nothing.</p>
      <Row xs={1} md={2} xl={4} className="g-3 mb-3">
        <Form.Group as={Col} controlId="type">
          <Form.Label>What</Form.Label>
          <Form.Select name="type" value={target?.type} onChange={(event) => setType(event.target.value)}>
            {targets.map((each) => (
              <option key={each.type} value={each.type}>
                {each.label}
              </option>
            ))}
          </Form.Select>
        </Form.Group>
        {Object.entries(fieldsOf(target?.type)).map(([name, { label, hint, yesOrNo }]) => (
          <Form.Group as={Col} key={name} controlId={name}>
            <Form.Label>{label}</Form.Label>
            {yesOrNo ? (
              <Form.Select name={name} defaultValue={address.get(name) ?? ''} aria-describedby={`${name}-hint`}>
                <option value="">No</option>
                <option value="yes">Yes</option>
              </Form.Select>
            ) : (
              <Form.Control name={name} defaultValue={address.get(name) ?? ''} aria-describedby={`${name}-hint`} />
            )}
            <Form.Text id={`${name}-hint`}>{hint}</Form.Text>
          </Form.Group>
        ))}
      </Row>
      <Button type="submit">Plan</Button>
    </Form>
  );
}

interface Request {
  type: string;
  input: object;
  /** It is the page's only plan, so its start leads to the run. */
  alone: boolean;
}

function Review(request: Request) {
  const { type, input } = request;
  const reading = useReading({ key: ['plan', type, input], load: () => ask<Planned>('/api/plans', { type, input }) });
  return (
    <Loaded reading={reading} doing="Planning">
      {({ plan, changes, outcome, message, causes, warnings }) => (
        <>
          {outcome === 'refused' && (
            <Alert variant="danger">
              <Causes causes={causes} type={type} />
            </Alert>
          )}
          {outcome === 'nothingToDo' && <p>{message}</p>}
          <Warnings warnings={warnings} />
          {plan && <PlanView plan={plan} changes={changes} />}
          {plan?.changes && outcome === 'planned' && <Start {...request} planDigest={plan.digest} />}
        </>
      )}
    </Loaded>
  );
}

function Start({ type, input, alone, planDigest }: Request & { planDigest: string }) {
  const id = useId();
  const [, navigate] = useLocation();
  const sending = useSending(
    ({ reason, approval }: Record<string, string>) => {
      const more = { planDigest, reason: reason || undefined, requireApproval: approval ? true : undefined };
      return ask<Started>('/api/runs', { type, input: { ...input, ...more } });
    },
    ({ run, attached }) => alone && !attached && navigate(pathOf('runs', run)),
  );
  const { answer: data, isSending, send } = sending;
  if (data)
    return (
      <Alert variant={data.attached ? 'warning' : 'success'}>
        {data.attached ? 'Nothing was started, because a run is open already:' : 'Started:'} <RunLink run={data.run} />
      </Alert>
    );
  return (
    <Form
      onSubmit={(event) => {
        event.preventDefault();
        send(valuesOf(event.currentTarget));
      }}
    >
      <NotSent of={sending} />
      {isSending && <Busy doing="Starting" />}
      <Form.Group controlId={`${id}-reason`} className="mb-2">
        <Form.Label>Reason</Form.Label>
        <Form.Control name="reason" maxLength={500} />
      </Form.Group>
      <Form.Check
        id={`${id}-approval`}
        name="approval"
        className="mb-2"
        label="Wait for an approval, even if the management cluster needs none"
      />
      <Button type="submit" variant="success" disabled={isSending}>
        Start this plan
      </Button>{' '}
      If the plan has changed by then, the run is refused.
    </Form>
  );
}
