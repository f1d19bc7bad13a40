/** One dialog asks before any change, sends it once, and shows the answer for as long as it is true. */
import { createContext, type ReactNode, useCallback, useContext, useEffect, useState } from 'react';
import { Alert, Button, Modal, Toast } from 'react-bootstrap';
import { type Source, useReadings } from '../reading.js';
import { useSending } from '../sending.js';
import { Busy, NotSent } from './loaded.js';

const NOTICE_MS = 8000;

export interface Question<Data = unknown> {
  title: string;
  body: ReactNode;
  /** Of the button that sends it. */
  label: string;
  variant: string;
  doing?: string;
  send(): Promise<{ message: string }>;
  /** What it acts on, which is read again while the dialog or the answer is in view. */
  about?: {
    source: Source<Data>;
    /** Why it can no longer be sent as it was asked. */
    obstacle(now: Data): string | undefined;
    /** Once this is true, the page says more than the answer does. */
    hasMovedOn(now: Data): boolean;
  };
}

const Ask = createContext<<Data>(question: Question<Data>) => void>(() => {});

export const useConfirm = () => useContext(Ask);

export function Confirming({ children }: { children: ReactNode }) {
  const [asked, setAsked] = useState<{ question: Question; at: number }>();
  const confirm = useCallback(
    <Data,>(question: Question<Data>) => setAsked({ question: question as Question, at: Date.now() }),
    [],
  );
  const close = useCallback(() => setAsked(undefined), []);
  return (
    <Ask.Provider value={confirm}>
      {children}
      {asked && <Dialog key={asked.at} question={asked.question} close={close} />}
    </Ask.Provider>
  );
}

function Dialog({ question, close }: { question: Question; close(): void }) {
  const { title, body, label, variant, doing = 'Sending', about } = question;
  const sending = useSending(question.send);
  const { send, isSending, answer } = sending;
  const now = useReadings(about ? [about.source] : [])[0]?.data;
  const obstacle = !isSending && now !== undefined && about?.obstacle(now);
  const isOver = answer && now !== undefined && about?.hasMovedOn(now);
  useEffect(() => {
    if (isOver) close();
  }, [isOver, close]);

  if (answer)
    return (
      <Toast show={!isOver} autohide delay={NOTICE_MS} onClose={close} animation={false} className="notice">
        <Toast.Body>{answer.message}</Toast.Body>
      </Toast>
    );
  return (
    // What has been sent cannot be called back, so nothing may look as if it could.
    <Modal show scrollable animation={false} onHide={() => isSending || close()} aria-labelledby="question">
      <Modal.Header>
        <Modal.Title as="h2" className="h5" id="question">
          {title}
        </Modal.Title>
      </Modal.Header>
      <Modal.Body tabIndex={0}>
        <div className="mb-3">{body}</div>
        {isSending && <Busy doing={doing} />}
        {obstacle ? <Alert variant="warning">{obstacle}</Alert> : <NotSent of={sending} />}
      </Modal.Body>
      <Modal.Footer>
        <Button variant="plain" disabled={isSending} onClick={close}>
          {sending.error || sending.isBack || obstacle ? 'Close' : 'Cancel'}
        </Button>
        <Button variant={variant} disabled={isSending || Boolean(obstacle)} onClick={() => send(undefined)}>
          {label}
        </Button>
      </Modal.Footer>
    </Modal>
  );
}
