/** Label selectors as kubectl writes them: `env=prod,tier!=edge,region in (eu,us),!legacy`. */
import { z } from 'zod';

type Labels = Record<string, string>;

interface Requirement {
  key: string;
  /** Absent where any value will do. */
  values?: string[];
  negated: boolean;
}

const KEY = String.raw`(\w[\w./-]*)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w.,\s-]+)\)$`);
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;

function requirementOf(text: string): Requirement | undefined {
  const [, not, present] = PRESENCE.exec(text) ?? [];
  if (present) return { key: present, negated: not === '!' };
  const [, key, operator, list = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  const values = list.split(',').map((value) => value.trim());
  if (!key || values.some((value) => /\s/.test(value))) return undefined;
  return { key, values, negated: operator === '!=' || operator === 'notin' };
}

function requirementsOf(selector: string): (Requirement | undefined)[] {
  return selector.split(COMMA_OUTSIDE_BRACKETS).map((each) => requirementOf(each.trim()));
}

export const labelSelector = z
  .string()
  .max(2000, { abort: true })
  .refine(
    (selector) => requirementsOf(selector).every(Boolean),
    'expected a label selector such as "env=prod,region in (eu,us),!legacy"',
  );

/** No selector selects everything. */
export function matcherOf(selector: string | undefined): (labels?: Labels) => boolean {
  const requirements = selector === undefined ? [] : requirementsOf(selector);
  const meets = (labels: Labels, { key, values, negated }: Requirement) =>
    negated !== (Object.hasOwn(labels, key) && (values?.includes(labels[key] ?? '') ?? true));
  return (labels = {}) => requirements.every((each) => each && meets(labels, each));
}
