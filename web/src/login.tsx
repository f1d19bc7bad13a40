import { Button, Form } from 'react-bootstrap';
import type { Me } from '../../src/console/api.js';
import { ask } from './api.js';
import { Fault } from './parts/loaded.js';
import { Page } from './parts/page.js';
import { useSending } from './sending.js';

export function Login({ me, challenge }: { me: Me; challenge: string }) {
  const { answer, error, send } = useSending((body: object) => ask<{ code: string }>('/auth/code', body));
  return (
    <Page title="Log in the command line">
      <p>
        With this code, the <code>pawl login</code> that printed this link acts as {me.name}. Go on only if you ran it
        yourself, and give the code to nobody.
      </p>
      <Fault error={error} />
      {answer ? (
        <Form.Group controlId="code">
          <Form.Label>Paste this code into your terminal</Form.Label>
          <Form.Control
            as="textarea"
            rows={5}
            readOnly
            autoFocus
            value={answer.code}
            onFocus={(event) => event.target.select()}
          />
        </Form.Group>
      ) : (
        <Button onClick={() => send({ challenge })}>Show the code</Button>
      )}
    </Page>
  );
}
