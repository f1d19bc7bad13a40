import type { z } from 'zod';
import { type Form, formsAt, formsOf } from '../../api/parse.js';
import { isJsonObject } from '../json.js';
import { booleanOf } from './yaml.js';

/** A file's content with each text, such as `"5"`, turned into a number or boolean where the schema has no use for text. */
export function withTypesOf(schema: z.ZodType, written: unknown): unknown {
  return typed(written, formsOf(schema));
}

function typed(value: unknown, forms: Form[]): unknown {
  const allow = (type: string) => forms.filter((form) => [form.type ?? type].flat().includes(type));
  if (forms.length === 0) return value;
  if (Array.isArray(value)) return value.map((each, index) => typed(each, formsAt(forms, index)));
  if (isJsonObject(value)) {
    return Object.fromEntries(Object.keys(value).map((key) => [key, typed(value[key], formsAt(forms, key))]));
  }
  if (typeof value !== 'string' || allow('string').some(({ pattern = '' }) => new RegExp(pattern).test(value)))
    return value;
  if (/^-?\d+(\.\d+)?$/.test(value) && ['integer', 'number'].flatMap(allow).length > 0) return Number(value);
  return allow('boolean').length > 0 ? (booleanOf(value) ?? value) : value;
}
