import { stripVTControlCharacters } from 'node:util';
import type { Redactor } from '../../api/redactor.js';

const LONGEST_OUTPUT = 1500;

/** What a gate said, fit for a status and a history. Redacted before it is cut: half a secret is not recognised. */
export function excerptOf(output: string, redactor: Redactor, keep: 'start' | 'end'): string {
  const plain = stripVTControlCharacters(redactor.text(output)).replace(/[^\P{Cc}\n\t]/gu, '');
  // Again, since a colour code may have stood in the middle of a secret.
  const clean = redactor.text(plain).trim();
  if (clean.length <= LONGEST_OUTPUT) return clean;
  return (keep === 'start' ? `${clean.slice(0, LONGEST_OUTPUT)}…` : `…${clean.slice(-LONGEST_OUTPUT)}`).toWellFormed();
}
