/** How a run or a fleet hears its operators. */
import { CancellationScope, defineSignal, defineUpdate, setHandler } from '@temporalio/workflow';
import type { ControlEntry } from '../../api/approval.js';
import { describeCause } from '../../api/errors.js';
import { LARGEST_MESSAGE, LONGEST_NAME, LONGEST_STATEMENT, overLimit } from '../../api/limits.js';
import type { Control } from '../../api/remedies.js';
import { type ControlAnswer, type ControlRequest, Message, type RunView } from '../../api/run.js';
import { refuse } from './calls.js';
import { now } from './shell.js';

/** The lock keeps them, and they reach the record long before so many more have come. */
const MOST_CONTROLS = 20;

/** As a caller sent it. `clusters` is for a fleet's `skip`. */
export type Request = (ControlRequest & { clusters?: unknown }) | null | undefined;

export interface Controls<Name> {
  names: readonly Name[];
  /** Why not, where it is refused. */
  objectionTo(name: Name, request: Request): string | false | undefined;
  /** Changes the state, and gives the answer. The workflow's own loop does the rest. */
  act(name: Name, request: Request): string | Promise<string>;
  onCancel(): void;
}

/** Each control is an update. One that meets an objection is refused, and leaves nothing in the history. */
export function handleControls<Name extends string>(controls: Controls<Name | Control>): void {
  const { names, objectionTo, act, onCancel } = controls;
  for (const name of names) {
    const answer = (request: Request) => {
      const message = act(name, request);
      return typeof message === 'string' ? { message } : message.then((text) => ({ message: text }));
    };
    const validator = (request: Request) => {
      const objection = objectionToSize(request) ?? objectionTo(name, request);
      if (objection) refuse(objection);
    };
    setHandler(defineUpdate<ControlAnswer, [Request]>(name), answer, { validator });
  }
  // Workflows cannot send updates, so a fleet resumes its runs by signal.
  setHandler(defineSignal<[Request?]>(Message.resume), (request) => {
    if (!objectionTo('resume', undefined)) void act('resume', request);
  });
  CancellationScope.current().cancelRequested.catch(onCancel);
}

function objectionToSize(request: Request): string | undefined {
  const by = request?.by;
  if (typeof by === 'string' && by.length > LONGEST_NAME) return `"by" has at most ${LONGEST_NAME} characters.`;
  const cause = overLimit('The message', request, LARGEST_MESSAGE);
  return cause && describeCause(cause);
}

/** As much of a request as is kept: a signal can be of any size. */
export function senderOf(request: Request): Pick<ControlEntry, 'by' | 'statement'> {
  const { by, statement } = request ?? {};
  return {
    by: typeof by === 'string' ? by.slice(0, LONGEST_NAME) : undefined,
    statement: typeof statement === 'string' && statement.length <= LONGEST_STATEMENT ? statement : undefined,
  };
}

export function noteControl(view: RunView, control: string, request?: Request): ControlEntry {
  const entry = { control, at: now(), ...senderOf(request) };
  view.controls = [...(view.controls ?? []), entry].slice(-MOST_CONTROLS);
  return entry;
}
