import { useMutation, useQueryClient } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { Alert, Button, Modal } from 'react-bootstrap';
import { subjectOf } from '../../../src/api/run.js';
import type { RunPage } from '../../../src/console/api.js';
import { ask, pathOf } from '../api.js';
import { type Choice, Confirm, LOOKS, OfferButton } from './advice.js';
import { Busy, Fault } from './loaded.js';

export function Controls({ page }: { page: RunPage }) {
  return page.offers.map((offer) => (
    <div key={offer.control} className="d-flex align-items-start gap-3 mb-2">
      <OfferButton page={page} offer={offer} className="col-3 col-sm-2 text-nowrap" />
      <span>{offer.obstacle ?? offer.consequence}</span>
    </div>
  ));
}

/** Confirms and sends the control of any button within it, and shows the answer above. */
export function Confirming({ children }: { children: ReactNode }) {
  const [choice, choose] = useState<Choice>();
  const queries = useQueryClient();
  const send = useMutation({
    mutationFn: ({ page: { status, digest }, offer: { control } }: Choice) =>
      ask<{ message: string }>(pathOf('api', 'runs', status.run, control), control === 'approve' ? { digest } : {}),
    onSettled: () => {
      choose(undefined);
      window.scrollTo(0, 0);
      void queries.invalidateQueries({ type: 'active' });
    },
  });
  const [label, variant] = choice ? LOOKS[choice.offer.control] : [];
  return (
    <Confirm.Provider value={choose}>
      <Fault error={send.error} />
      {send.data && <Alert variant="success">{send.data.message}</Alert>}
      {children}
      {choice && (
        <Modal show animation={false} onHide={() => choose(undefined)} aria-labelledby="question">
          <Modal.Header>
            <Modal.Title as="h2" className="h5" id="question">
              {label} the run on {subjectOf(choice.page.status)}?
            </Modal.Title>
          </Modal.Header>
          <Modal.Body>
            <p>{choice.offer.consequence}</p>
            {send.isPending && <Busy doing={choice.page.terminated ? 'Taking the run over' : 'Sending'} />}
          </Modal.Body>
          <Modal.Footer>
            <Button variant="secondary" onClick={() => choose(undefined)}>
              Cancel
            </Button>
            <Button variant={variant} disabled={send.isPending} onClick={() => send.mutate(choice)}>
              {label}
            </Button>
          </Modal.Footer>
        </Modal>
      )}
    </Confirm.Provider>
  );
}
