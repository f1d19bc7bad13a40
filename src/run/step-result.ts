import type { StepResult, Waiting } from '../api/activities.js';
import { type About, blockage } from '../api/errors.js';
import { type Reason, reason, type Text } from '../api/reasons.js';
import { advised } from '../api/remedies.js';

export const DONE: StepResult = { state: 'done' };

export function done(warnings: Reason[]): StepResult & { state: 'done' } {
  return { state: 'done', warnings: warnings.map(({ message }) => message), warningReasons: warnings };
}

/** `text` completes "waiting on". The object and the remedy are shown if the wait ends in a block. */
export function waiting(
  code: string,
  text: Text,
  { remedy, ...rest }: About & Pick<Waiting, 'progress' | 'askAgainInMs' | 'dueAt'> = {},
): Waiting {
  const { message: on, facts } = reason(code, text);
  return { state: 'waiting', on, code, facts, ...rest, ...advised(remedy) };
}

export function blocked(code: string, text: Text, about?: About): StepResult & { state: 'blocked' } {
  return { state: 'blocked', ...blockage(code, text, about) };
}
