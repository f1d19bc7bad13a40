/** Label selectors, as objects hold them and as kubectl writes them: `env=prod,tier!=edge,region in (eu,us),!legacy`. */
import { z } from 'zod';

type Labels = Record<string, string>;

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

/** `Gt` and `Lt` are for node affinity. An unknown operator matches nothing. */
export function meets(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const isListed = value !== undefined && values.includes(value);
  if (operator === 'In' || operator === 'NotIn') return isListed === (operator === 'In');
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === (value === undefined ? 'DoesNotExist' : 'Exists');
}

export function hasLabels(labels: Labels, wanted: Labels): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}

/** As the API server reads a selector: an empty one matches everything. */
export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels = {}): boolean {
  return hasLabels(labels, matchLabels) && matchExpressions.every((each) => meets(labels, each));
}

const KEY = String.raw`(\w[\w./-]*)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w.,\s-]+)\)$`);
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]*\))/;

function requirementOf(text: string): Requirement | undefined {
  const [, not, present] = PRESENCE.exec(text) ?? [];
  if (present) return { key: present, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, list = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  const values = list.split(',').map((value) => value.trim());
  if (!key || values.some((value) => /\s/.test(value))) return undefined;
  return { key, values, operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In' };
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
  return (labels = {}) => requirements.every((each) => each && meets(labels, each));
}
