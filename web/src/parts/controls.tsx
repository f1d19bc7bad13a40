import { Button } from 'react-bootstrap';
import { subjectOf } from '../../../src/api/run.js';
import type { Control, Offer, RunPage } from '../../../src/console/api.js';
import { isFleet } from '../../../src/fleet/state.js';
import { ask } from '../api.js';
import { pathOf } from '../paths.js';
import { runSource } from '../reading.js';
import { ToApprove } from './approval.js';
import { type Question, useConfirm } from './confirm.js';

const LOOKS: Record<Control, [label: string, variant: string]> = {
  approve: ['Approve', 'success'],
  pause: ['Pause', 'plain'],
  resume: ['Resume', 'primary'],
  abort: ['Abort', 'danger'],
  rollback: ['Roll back', 'danger'],
};

/** All that the run takes now, in a row, and why this person cannot send some. */
export function Controls({ page }: { page: RunPage }) {
  const obstacles = new Set(page.offers.flatMap(({ obstacle }) => obstacle ?? []));
  return (
    <div className="d-flex flex-wrap align-items-center gap-2">
      {page.offers.map((offer) => (
        <OfferButton key={offer.control} page={page} offer={offer} />
      ))}
      {obstacles.size > 0 && <span className="small text-body-secondary">{[...obstacles].join(' ')}</span>}
    </div>
  );
}

export function OfferButton({ page, offer, className }: { page: RunPage; offer: Offer; className?: string }) {
  const confirm = useConfirm();
  const [label, variant] = LOOKS[offer.control];
  return (
    <Button
      size="sm"
      className={className}
      variant={variant === 'danger' ? 'plain' : variant}
      disabled={Boolean(offer.obstacle)}
      onClick={() => confirm(questionOf(page, offer))}
    >
      {label}
    </Button>
  );
}

/** An answer to a control is about the run in one such state. */
const stateOf = ({ status: { phase, mode, pending, blocked, step, approvals }, terminated }: RunPage) =>
  JSON.stringify([phase, mode, pending, blocked?.since, step?.id, approvals?.length, terminated]);

/** `page` is the one in view when the control was chosen, whatever has been shown since. */
function questionOf(page: RunPage, { control, consequence }: Offer): Question<RunPage> {
  const { status, digest, terminated } = page;
  const [label, variant] = LOOKS[control];
  return {
    title: `${label} ${control === 'approve' && isFleet(status) ? `wave ${status.step?.id} of` : 'the run on'} ${subjectOf(status)}?`,
    body:
      control === 'approve' ? (
        <>
          <ToApprove status={status} />
          Once it has every approval, this is checked again and carried out.
        </>
      ) : (
        consequence
      ),
    label,
    variant: variant === 'plain' ? 'primary' : variant,
    doing: terminated ? 'Taking the run over' : undefined,
    send: () => ask(pathOf('api', 'runs', status.run, control), control === 'approve' ? { digest } : {}),
    about: {
      source: runSource(status.run, 'cluster' in status ? status.cluster : undefined),
      obstacle(now) {
        const offer = now.offers.find((each) => each.control === control);
        if (!offer) return 'The run does not take this control now. Close this, and look at its state.';
        if (control === 'approve' && now.digest !== digest)
          return 'What awaits approval has changed. Look at it again.';
        // Such as an abort of a run that had changed nothing, and has been approved since.
        if (control !== 'approve' && offer.consequence !== consequence)
          return 'The run has moved on, so this would do something else now. Close this, and look at its state.';
        return offer.obstacle;
      },
      hasMovedOn: (now) => stateOf(now) !== stateOf(page),
    },
  };
}
