import { z } from 'zod';
import { type Cause, Refusal } from './errors.js';
import { didYouMean } from './suggest.js';

/** Checks a workflow input or one of pawl's files, and refuses it with every fault at once. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Refusal(parsed.error.issues.flatMap((issue) => causesOf(issue, schema, value, what)));
}

function causesOf(issue: z.core.$ZodIssue, schema: z.ZodType, value: unknown, what: string): Cause[] {
  const at = (...rest: string[]) => [...issue.path, ...rest].map(String).join('.');
  if (issue.code === 'unrecognized_keys') {
    const known = keysAt(schema, issue.path);
    return issue.keys.map((key) => ({
      check: 'input',
      message: `${capitalise(what)} has an unknown key "${at(key)}".`,
      remedy: didYouMean(key, known) ?? (known.length ? `The keys are: ${known.join(', ')}.` : 'Remove it.'),
    }));
  }
  if (issue.code === 'invalid_union' && issue.message === 'Invalid input') {
    // Where only one form has the value's type, its faults say more than that no form fits.
    const [meant, other] = issue.errors.filter(([first]) => first?.code !== 'invalid_type' || first.path.length > 0);
    if (meant && !other) {
      return meant.flatMap((each) => causesOf({ ...each, path: [...issue.path, ...each.path] }, schema, value, what));
    }
  }
  const found = issue.path.reduce<unknown>(
    (inner, key) => (inner as Record<PropertyKey, unknown> | null)?.[key],
    value,
  );
  if (issue.code === 'invalid_type' && found === undefined && issue.path.length > 0) {
    return [{ check: 'input', message: `${capitalise(what)} lacks "${at()}".`, remedy: 'Add it.' }];
  }
  const detail = (issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue).message;
  const hint = issue.code === 'invalid_value' ? didYouMean(String(found), issue.values.map(String)) : undefined;
  return [
    {
      check: 'input',
      message: `${capitalise(what)} is not valid${issue.path.length ? ` at "${at()}"` : ''}: ${detail.replace(/^Invalid input: |\.$/g, '')}.`,
      remedy: hint ?? 'Correct it and try again.',
    },
  ];
}

function keysAt(schema: z.ZodType, path: PropertyKey[]): string[] {
  type Node = z.core.JSONSchema.JSONSchema;
  const isNode = (node: unknown): node is Node => typeof node === 'object' && node !== null && !Array.isArray(node);
  const branches = (node: Node): Node[] => [node, ...[...(node.anyOf ?? []), ...(node.oneOf ?? [])].flatMap(branches)];
  let nodes = branches(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as Node);
  for (const key of path) {
    const children = nodes.map((node) => node.properties?.[String(key)] ?? node.items ?? node.additionalProperties);
    nodes = children.filter(isNode).flatMap(branches);
  }
  return [...new Set(nodes.flatMap((node) => Object.keys(node.properties ?? {})))];
}

function capitalise(text: string): string {
  return /^(the|a|an) /.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}
