import { z } from 'zod';
import { type Cause, cause, Refusal, refusal } from './errors.js';
import { say } from './reasons.js';
import { didYouMean } from './suggest.js';

type Issue = z.core.$ZodIssue;

const MOST_FAULTS_SHOWN = 20;
const LONGEST_PATH = 200;
/** zod keeps every fault of every item, at a kilobyte or more each. */
const MOST_LIST_ITEMS = 100_000;

/** Checks a workflow input or one of pawl's files, and refuses it with its first faults and the count of all. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  if (listItemsIn(value) > MOST_LIST_ITEMS) {
    const message = say`${capitalise(what)} has more than the limit of ${{ limit: MOST_LIST_ITEMS }} list items.`;
    throw refusal('limit/list-items', message, 'Check that it is the right file.');
  }
  const parsed = schema.safeParse(value, { error: withoutPattern });
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.flatMap(faultsOf);
  const causes = faults.slice(0, MOST_FAULTS_SHOWN).map((fault) => causeOf(fault, schema, value, what));
  if (faults.length > causes.length) {
    const message = say`${capitalise(what)} has ${{ count: faults.length }} faults, of which these are the first ${causes.length}.`;
    causes.push(cause('input/more-faults', message, 'Check that it is the right file.'));
  }
  throw new Refusal(causes);
}

/** For a pattern with no words of its own, zod would show the regular expression. */
const withoutPattern: z.core.$ZodErrorMap = (issue) =>
  issue.code === 'invalid_format' && issue.format === 'regex' ? 'it does not have the expected form' : undefined;

function listItemsIn(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>(
    (sum, each) => sum + listItemsIn(each),
    Array.isArray(value) ? value.length : 0,
  );
}

/** One issue for each thing to correct. */
function faultsOf(issue: Issue): Issue[] {
  if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => ({ ...issue, keys: [key] }));
  if (issue.code !== 'invalid_union' || issue.message !== 'Invalid input') return [issue];
  // Where only one form has the value's type, its faults say more than that no form fits.
  const [meant, other] = issue.errors.filter(([first]) => first?.code !== 'invalid_type' || first.path.length > 0);
  return meant && !other
    ? meant.flatMap((each) => faultsOf({ ...each, path: [...issue.path, ...each.path] }))
    : [issue];
}

function causeOf(issue: Issue, schema: z.ZodType, value: unknown, what: string): Cause {
  const at = (...rest: string[]) => [...issue.path, ...rest].map(String).join('.').slice(0, LONGEST_PATH);
  if (issue.code === 'unrecognized_keys') {
    const [key = ''] = issue.keys;
    const forms = formsFitting(formsOf(schema), value, issue.path);
    const known = [...new Set(forms.flatMap((form) => Object.keys(form.properties ?? {})))];
    const remedy = didYouMean(key, known) ?? (known.length ? `The keys are: ${known.join(', ')}.` : 'Remove it.');
    return cause('input/unknown-key', say`${capitalise(what)} has an unknown key "${{ path: at(key) }}".`, remedy);
  }
  const found = issue.path.reduce<unknown>(
    (inner, key) => (inner as Record<PropertyKey, unknown> | null)?.[key],
    value,
  );
  if (issue.code === 'invalid_type' && found === undefined && issue.path.length > 0) {
    return cause('input/missing-key', say`${capitalise(what)} lacks "${{ path: at() }}".`, 'Add it.');
  }
  const detail = (issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue).message;
  const hint = issue.code === 'invalid_value' ? didYouMean(String(found), issue.values.map(String)) : undefined;
  const where = issue.path.length > 0 ? say` at "${{ path: at() }}"` : '';
  const text = say`${capitalise(what)} is not valid${where}: ${detail.replace(/^Invalid input: |\.$/g, '')}.`;
  return cause('input/invalid', text, hint ?? 'Correct it and try again.');
}

/** One shape that a value may have: a JSON Schema with no alternatives at its top. */
export type Form = z.core.JSONSchema.JSONSchema;

export function formsOf(schema: z.ZodType): Form[] {
  return alternativesOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
}

/** The forms of what is under one key or index of a value. */
export function formsAt(forms: Form[], key: PropertyKey): Form[] {
  return forms.flatMap((form) =>
    alternativesOf(
      typeof key === 'number' ? form.items : (form.properties?.[String(key)] ?? form.additionalProperties),
    ),
  );
}

/** Of the forms that `path` may lead to, those whose fixed fields, such as `type`, are the value's. */
function formsFitting(forms: Form[], value: unknown, [key, ...rest]: PropertyKey[]): Form[] {
  const fields = (value ?? {}) as Record<PropertyKey, unknown>;
  const fitting = forms.filter(({ properties = {} }) =>
    Object.entries(properties).every(
      ([name, field]) =>
        typeof field !== 'object' || !('const' in field) || (fields[name] ?? field.const) === field.const,
    ),
  );
  return key === undefined ? fitting : formsFitting(formsAt(fitting, key), fields[key], rest);
}

function alternativesOf(schema: unknown): Form[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { anyOf, oneOf } = schema as Form;
  return (anyOf ?? oneOf)?.flatMap(alternativesOf) ?? [schema as Form];
}

function capitalise(text: string): string {
  return /^(the|a|an) /.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}
