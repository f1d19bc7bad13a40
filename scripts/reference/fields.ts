import type { z } from 'zod';
import { DURATION_PATTERN } from '../../src/api/duration.js';
import { LONGEST_DURATION } from '../../src/api/limits.js';
import { code, linkTo, page, type Row, sharedSections, table, tableWithout } from './markdown.js';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const HEAD = ['Field', 'Type', 'Meaning'];

const NOTATION = `In a field's name, \`[]\` stands for an item of a list and \`*\` for a key that you choose. A required field is
required only where its parent is given. A duration is text such as \`90s\`, \`1h30m\` or \`7d\`.`;

const LIMITS = `A duration is at most \`${LONGEST_DURATION}\`, unless its field says less. [Workflows](workflows.md#limits) has the
limits on a whole input.`;

const INPUTS_OPENING = `Look up the fields of a workflow's input here, to start it without the \`pawl\` command:

\`\`\`sh
temporal workflow execute --task-queue pawl --type upgradeProviders --input '{"cluster":"prod","contract":"v1beta2"}'
\`\`\`

[Workflows](workflows.md) says what each one does and returns.`;

const FILES_OPENING = `Look up the keys of the files that you write for pawl here:

\`\`\`sh
pawl worker --config pawl.yaml                            # worker-config
pawl constellation upgrade --catalogue catalogue.yaml     # constellation-catalogue
\`\`\`

[Configuration](configuration.md) has an example of the first, and [Constellation](../guides/constellation.md#make-a-catalogue)
of the second. A fleet's file is [the input of \`upgradeFleet\`](inputs.md#upgradefleet).`;

export function inputsPage(inputs: Record<string, JsonSchema>, ofEveryRun: JsonSchema): string {
  const shared = { 'Fields of every run': rowsOf(ofEveryRun) };
  const sections = Object.entries(inputs).flatMap(([name, schema]) => [
    ...headingOf(name),
    ...tableWithout(shared, HEAD, rowsOf(schema)),
  ]);
  return page('Workflow inputs', 'the zod schemas in src/', [
    INPUTS_OPENING,
    NOTATION,
    LIMITS,
    Object.keys(inputs).map(linkTo).join(' · '),
    ...sections,
    ...sharedSections(shared, HEAD),
  ]);
}

export function filesPage(files: Record<string, JsonSchema>): string {
  const sections = Object.entries(files).flatMap(([name, schema]) => [...headingOf(name), table(HEAD, rowsOf(schema))]);
  return page('Configuration files', 'the zod schemas in src/', [FILES_OPENING, NOTATION, ...sections]);
}

function headingOf(name: string): string[] {
  return [`## ${name}`, `JSON Schema: [${code(`${name}.json`)}](../../schemas/${name}.json)`];
}

/** A row for every field below `schema`, at any depth. The forms of a `oneOf` are whole inputs with their own tables. */
function rowsOf(schema: JsonSchema, path = ''): Row[] {
  const { properties = {}, required = [], anyOf = [], items, additionalProperties } = schema;
  const fields = Object.entries(properties).flatMap(([key, field]) => {
    if (!isSchema(field)) return [];
    const name = path ? `${path}.${key}` : key;
    const type = typeOf(field) + (required.includes(key) ? ', required' : '');
    return [[code(name), type, meaningOf(field)], ...rowsOf(field, name)];
  });
  return [
    ...fields,
    ...anyOf.flatMap((form) => rowsOf(form, path)),
    ...(isSchema(items) ? rowsOf(items, `${path}[]`) : []),
    ...(isSchema(additionalProperties) ? rowsOf(additionalProperties, `${path}.*`) : []),
  ];
}

function isSchema(value: unknown): value is JsonSchema {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function meaningOf({ description = '', default: fallback }: JsonSchema): string {
  return fallback === undefined || isSchema(fallback)
    ? description
    : `${description} Default: ${code(String(fallback))}.`;
}

function typeOf(schema: JsonSchema): string {
  const { type, items, minimum, maximum = Number.MAX_SAFE_INTEGER, maxItems, maxLength, maxProperties } = schema;
  const forms = schema.anyOf ?? schema.oneOf;
  const values = schema.const === undefined ? schema.enum : [schema.const];
  if (forms) return [...new Set(forms.map(typeOf))].join(' or ');
  if (values) return values.map((value) => code(String(value))).join(' or ');
  if (schema.pattern === DURATION_PATTERN.source) return 'duration';
  if (schema.format === 'date') return 'date';
  if (type === 'array' && isSchema(items)) return listOf(typeOf(items), maxItems);
  if (type === 'object' && !schema.properties) return maxProperties ? `map, at most ${maxProperties} keys` : 'map';
  if (type === 'string' && maxLength) return `string of up to ${maxLength}`;
  if (type === 'integer' && minimum !== undefined)
    return `integer from ${minimum}${maximum < Number.MAX_SAFE_INTEGER ? ` to ${maximum}` : ''}`;
  return String(type ?? 'any');
}

function listOf(item: string, most: number | undefined): string {
  return `list of ${item.includes(' or ') ? `(${item})` : item}${most ? `, at most ${most}` : ''}`;
}
