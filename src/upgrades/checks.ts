/** How a plan words what it finds. */
import type { Check } from '../api/run.js';

const ITEMS_SHOWN = 6;

export function failure(name: string, message: string, remedy: string): Check {
  return { name, level: 'fail', message, remedy };
}

export function warning(name: string, message: string, remedy?: string): Check {
  return { name, level: 'warn', message, ...(remedy && { remedy }) };
}

/** The findings, or one line that says that the check passed. */
export function orPass(name: string, findings: Check[], message: string): Check[] {
  return findings.length > 0 ? findings : [{ name, level: 'pass', message }];
}

/** `total` is for a caller that has kept only the first few. */
export function listed(items: string[], most = ITEMS_SHOWN, total = items.length): string {
  return items.slice(0, most).join(', ') + (total > most ? ` and ${total - most} more` : '');
}
