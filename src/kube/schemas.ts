import { isJsonObject, type JsonObject } from './objects.js';

/** Says why an object does not fit, or undefined where it does. It fills in the object's defaults. */
export type Validator = (object: JsonObject) => string | undefined;

const PLAIN_KEYWORDS = [
  ...['type', 'required', 'enum', 'default', 'multipleOf', 'minimum', 'maximum'],
  ...['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'],
];

/** Checks a CRD's structural schema. CEL rules and formats are left to the API server. */
export async function validatorOf(schema: JsonObject): Promise<Validator> {
  const { Ajv } = await import('ajv');
  const options = { strict: false, useDefaults: true, validateSchema: false, meta: false, unicodeRegExp: false };
  const validate = new Ajv({ ...options, code: { optimize: false } }).compile(toJsonSchema(schema));
  return (object) => {
    const [error] = validate(object) ? [] : (validate.errors ?? []);
    return error && `${error.instancePath.slice(1).replaceAll('/', '.') || 'the object'} ${error.message}`;
  };
}

function toJsonSchema(schema: JsonObject): JsonObject {
  const result: JsonObject = Object.fromEntries(
    PLAIN_KEYWORDS.filter((key) => key in schema).map((key) => [key, schema[key]]),
  );
  if (schema.nullable && schema.type) result.nullable = true;
  if (schema.exclusiveMinimum) result.exclusiveMinimum = schema.minimum;
  if (schema.exclusiveMaximum) result.exclusiveMaximum = schema.maximum;
  if (typeof schema.pattern === 'string' && meansTheSameInJavaScript(schema.pattern)) result.pattern = schema.pattern;
  for (const key of ['items', 'additionalProperties', 'not']) {
    if (isJsonObject(schema[key])) result[key] = toJsonSchema(schema[key]);
  }
  for (const key of ['allOf', 'anyOf', 'oneOf']) {
    if (Array.isArray(schema[key])) result[key] = schema[key].map(toJsonSchema);
  }
  const properties = propertiesOf(schema).map(([name, inner]) => [name, toJsonSchema(inner)]);
  return properties.length > 0 ? { ...result, properties: Object.fromEntries(properties) } : result;
}

function meansTheSameInJavaScript(goPattern: string): boolean {
  try {
    return Boolean(new RegExp(goPattern)) && !/\\[pPAzQ]|\[:\w+:\]/.test(goPattern);
  } catch {
    return false;
  }
}

/** Paths of the chosen fields. */
export function fieldsIn(schema: unknown, path: string, isChosen: (field: JsonObject) => boolean): string[] {
  if (!isJsonObject(schema)) return [];
  return [
    ...(isChosen(schema) ? [path] : []),
    ...fieldsIn(schema.items, `${path}[]`, isChosen),
    ...propertiesOf(schema).flatMap(([name, inner]) => fieldsIn(inner, `${path}.${name}`, isChosen)),
  ];
}

export function defaultedFields(schema: unknown, path: string): string[] {
  return fieldsIn(schema, path, (field) => 'default' in field);
}

/** A small value that has what a schema requires. It does not try to satisfy patterns or CEL rules. */
export function exampleOf(schema: JsonObject): unknown {
  if ('default' in schema) return schema.default;
  if (Array.isArray(schema.enum)) return schema.enum.at(-1);
  switch (schema.type) {
    case 'string':
      return 'x'.repeat(Number(schema.minLength ?? 1) || 1);
    case 'boolean':
      return false;
    case 'array':
      return Array.from({ length: Number(schema.minItems ?? 0) }, () => exampleOf(schema.items as JsonObject));
    case 'object': {
      const required = (schema.required ?? []) as string[];
      const all = propertiesOf(schema);
      const chosen = all.filter(([name]) => required.includes(name));
      const enough = chosen.length > 0 ? chosen : all.slice(0, Number(schema.minProperties ?? 0));
      return Object.fromEntries(enough.map(([name, inner]) => [name, exampleOf(inner)]));
    }
    default:
      return schema.minimum ?? 1;
  }
}

function propertiesOf(schema: JsonObject): [string, JsonObject][] {
  return Object.entries(isJsonObject(schema.properties) ? (schema.properties as Record<string, JsonObject>) : {});
}
