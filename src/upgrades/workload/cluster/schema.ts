import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { didYouMean } from '../../../api/suggest.js';
import { dig } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';
import { type Edit, formatPath } from './edits.js';

/** The part of an OpenAPI schema that pawl reads, in a CRD or a ClusterClass variable. */
export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  enum?: unknown[];
  pattern?: string;
  format?: string;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-int-or-string'?: boolean;
}

/** The schema of a field, or undefined where anything goes. The API server would drop an unknown field in silence. */
export function schemaAt(root: Schema | undefined, path: Path, subject: string): Schema | undefined {
  let schema = root;
  for (const [depth, key] of path.entries()) {
    if (!schema) return undefined;
    const { properties = {}, additionalProperties: others, items } = schema;
    const known = typeof key !== 'string' ? items : (dig(properties, key) as Schema | undefined);
    const inner = known ?? (typeof key === 'string' && typeof others === 'object' ? others : undefined);
    if (!inner && others !== true && !schema['x-kubernetes-preserve-unknown-fields']) {
      const names = Object.keys(properties);
      const listed = names.length > 0 ? `The fields there are: ${names.join(', ')}.` : 'Correct the path.';
      const text = say`${{ subject }} has no field ${{ path: formatPath(path.slice(0, depth + 1)) }}.`;
      throw refusal('set/unknown-field', text, didYouMean(String(key), names) ?? listed);
    }
    schema = inner;
  }
  return schema;
}

/** Checks an edit's path, and reads its text as the field's type, so that `1.30` stays text and `100` is a size. */
export function typed({ path, value }: Edit, root: Schema | undefined, subject: string): Edit {
  const schema = schemaAt(root, path, subject);
  const read = typeof value === 'string' && schema?.type !== 'string' ? fromText(value, schema) : value;
  if (read === null) return { path, value: read };
  const type = Array.isArray(read) ? 'array' : Number.isInteger(read) ? 'integer' : typeof read;
  if (schema?.type && schema.type !== type && !(schema.type === 'number' && type === 'integer')) {
    const text = say`${{ path: formatPath(path) }} of ${{ subject }} takes a value of type ${{ type: schema.type }}, not ${JSON.stringify(value)}.`;
    throw refusal('set/wrong-type', text, 'Correct the value. Write a list or an object as JSON.');
  }
  if (typeof read === 'object') {
    for (const [key, inner] of Object.entries(read)) {
      typed({ path: [...path, Array.isArray(read) ? Number(key) : key], value: inner }, root, subject);
    }
  }
  return { path, value: read };
}

function fromText(text: string, schema: Schema | undefined): unknown {
  try {
    const value: unknown = JSON.parse(text);
    // With no type to go by, a number that would not read back the same, such as 1.30, is meant as text.
    return !schema?.type && typeof value === 'number' && !/^-?\d{1,15}$/.test(text) ? text : value;
  } catch {
    return text;
  }
}
