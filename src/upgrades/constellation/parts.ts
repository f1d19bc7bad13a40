import { type Cause, Refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, advised, joined, option, remedyOf } from '../../api/remedies.js';
import type { Check } from '../../api/run.js';
import { failure, finding, warning } from '../../run/checks.js';
import type { Part } from './input.js';

/** A verdict, and for a part that is applied, what its steps need. */
export interface PlannedPart<Change> {
  part: Part;
  change?: Change;
}

type PartVersions = Pick<Part, 'name' | 'from' | 'to'>;

/** `decide` returns the change, or nothing where it is already there, or throws a Refusal. It may fill in the versions. */
export async function planPart<Change>(
  part: PartVersions,
  decide: (part: PartVersions) => Promise<Change | undefined>,
): Promise<PlannedPart<Change>> {
  try {
    const change = await decide(part);
    return { part: { ...part, state: change === undefined ? 'alreadyThere' : 'applied' }, change };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return notApplied(part, error.causes);
  }
}

/** The first cause gives the code, under the part's name: `constellation/downgrade` becomes `image/downgrade`. */
export function notApplied(part: PartVersions, causes: Cause[], state: Part['state'] = 'refused'): PlannedPart<never> {
  const { code = '', facts } = causes[0] ?? {};
  const reason = [...new Set(causes.map(({ message }) => message))].join(' ');
  const remedy = joined([...new Map(causes.map((each) => [each.remedy, remedyOf(each)])).values()]);
  const detail = code.replace(/^constellation\//, '').replace('/', '-');
  return { part: { ...part, state, reason, code: `${part.name}/${detail}`, facts, ...advised(remedy) } };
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
  return parts.map((part) => {
    const { name, state, from, to, code = `${name}/ok` } = part;
    const text = { message: describePart(part), facts: { from, to, ...part.facts } };
    // A run's warnings show no remedy.
    if (state === 'leftToUpstream') return warning(code, say`${text} ${part.remedy ?? ''}`);
    if (state !== 'refused') return finding('pass', code, text);
    if (allowPartial && othersApply) return warning(code, text, remedyOf(part));
    const partial = othersApply && advice`Or apply only the other parts: ${option('allowPartial', true)}.`;
    return failure(code, text, joined([remedyOf(part), partial]));
  });
}
