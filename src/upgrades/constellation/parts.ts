import { Refusal, refusalsOf } from '../../api/errors.js';
import type { Check } from '../../api/run.js';
import type { Part } from './input.js';

/** A verdict, and for a part that is applied, what its steps need. */
export interface Judged<Change> {
  part: Part;
  change?: Change;
}

type Subject = Pick<Part, 'name' | 'from' | 'to'>;

/** Refuses the part that is being judged. */
export const refusal = refusalsOf('constellation');

/** `decide` returns the change, or nothing where it is already there, or throws a Refusal. It may amend the subject. */
export async function judge<Change>(
  subject: Subject,
  decide: (subject: Subject) => Promise<Change | undefined>,
): Promise<Judged<Change>> {
  try {
    const change = await decide(subject);
    return { part: { ...subject, state: change === undefined ? 'alreadyThere' : 'applied' }, change };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const joined = (field: 'message' | 'remedy') => [...new Set(error.causes.map((cause) => cause[field]))].join(' ');
    return refuse(subject, joined('message'), joined('remedy'));
  }
}

export function refuse(subject: Subject, reason: string, remedy: string): Judged<never> {
  return { part: { ...subject, state: 'refused', reason, remedy } };
}

export function describePart({ name, state, from, to, reason }: Part): string {
  if (state === 'applied' && !from && name !== 'measurements') return `${name}: installs ${to}`;
  if (state === 'applied') return `${name}: ${[from, to].filter(Boolean).join(' to ')}`;
  if (state === 'alreadyThere') return `${name}: already there${from ? ` (${from})` : ''}`;
  return `${name}: ${state === 'refused' ? 'refused' : "left to upstream's CLI"}. ${reason}`;
}

/** One refused part refuses the run, unless a partial run is allowed and has something to do. */
export function checksOf(parts: Part[], allowPartial: boolean): Check[] {
  const othersApply = parts.some(({ state }) => state === 'applied');
  return parts.map((part): Check => {
    const check = { name: part.name, message: describePart(part) };
    if (part.state === 'leftToUpstream') return { ...check, level: 'warn', message: `${check.message} ${part.remedy}` };
    if (part.state !== 'refused') return { ...check, level: 'pass' };
    if (allowPartial && othersApply) return { ...check, level: 'warn', remedy: part.remedy };
    const partial = othersApply ? ' Or apply only the other parts: --allow-partial.' : '';
    return { ...check, level: 'fail', remedy: `${part.remedy}${partial}` };
  });
}
