/** How large an input or a message may be. Workflows import this, to refuse one before they pass it on. */
import { type Cause, cause } from './errors.js';
import { say } from './reasons.js';

const KIB = 1024;

/** A run's lock keeps its input, and a fleet hands its `upgrade` to every cluster. */
export const LARGEST_REQUEST = 64 * KIB;
/** With the statements of a wave's approvers. */
export const LARGEST_RUN_INPUT = 512 * KIB;
export const LARGEST_FLEET_INPUT = 1024 * KIB;
export const LARGEST_MESSAGE = 256 * KIB;
export const LONGEST_DURATION = '10000d';
export const LONGEST_NAME = 200;
export const LONGEST_STATEMENT = 8000;
/** Temporal's own default. */
export const LONGEST_WORKFLOW_ID = 1000;

/** As JSON, in UTF-8. */
export function sizeOf(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

export function overLimit(what: string, value: unknown, limit: number): Cause | undefined {
  const size = sizeOf(value);
  if (size <= limit) return undefined;
  const text = say`${what} has ${{ kib: Math.ceil(size / KIB) }} KiB, and the limit is ${{ limitKib: limit / KIB }} KiB.`;
  return cause('limit/too-large', text, 'Shorten its longest list or text.');
}

export function runInputOverLimit(input: unknown): Cause | undefined {
  const unsigned = typeof input === 'object' ? { ...input, signed: undefined } : input;
  return overLimit('The input', unsigned, LARGEST_REQUEST) ?? overLimit('The signed input', input, LARGEST_RUN_INPUT);
}
