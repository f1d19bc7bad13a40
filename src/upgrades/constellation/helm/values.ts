import { Redactor } from '../../../api/redactor.js';
import { isJsonObject, type JsonObject, type KubeObject } from '../../../kube/objects.js';
import { SECRET } from '../../../kube/types.js';

const SECRET_KEY = /(secret|password|token|salt|credentials?|(private|secret|access|api)key|keyjson)$/i;

/** Maps are merged, and anything else in `over`, a list too, replaces what is stored. */
export function mergeValues(stored: JsonObject, over: JsonObject): JsonObject {
  const merged = Object.entries(over).map(([key, value]) => {
    const under = Object.hasOwn(stored, key) ? stored[key] : undefined;
    return [key, isJsonObject(under) && isJsonObject(value) ? mergeValues(under, value) : value];
  });
  return { ...stored, ...Object.fromEntries(merged) };
}

/** The values that are known to be secret: those that a Secret holds, and those whose key says so. */
export function secretsOf(values: JsonObject, objects: KubeObject[]): string[] {
  const held = objects
    .filter(({ kind }) => kind === SECRET.kind)
    .flatMap(({ data, stringData }) => [
      ...leavesOf(data).map(([, encoded]) => Buffer.from(encoded, 'base64').toString()),
      ...leavesOf(stringData).map(([, text]) => text),
    ]);
  const named = leavesOf(values).filter(([key]) => SECRET_KEY.test(key));
  return [...new Set([...held, ...named.map(([, text]) => text)])];
}

/** For Helm's complaints, which can quote any value: hides every one that the deployed objects do not show anyway. */
export function valuesRedactor(values: JsonObject, deployed: KubeObject[]): Redactor {
  const redactor = new Redactor();
  const shown = leavesOf(deployed.filter(({ kind }) => kind !== SECRET.kind)).map(([, text]) => text);
  const open = shown.join('\n');
  for (const [, text] of leavesOf(values)) if (!open.includes(text)) redactor.add(text);
  for (const secret of secretsOf(values, deployed)) redactor.add(secret);
  return redactor;
}

function leavesOf(value: unknown, key = ''): [key: string, text: string][] {
  if (typeof value === 'string') return [[key, value]];
  if (Array.isArray(value)) return value.flatMap((each) => leavesOf(each, key));
  return isJsonObject(value) ? Object.entries(value).flatMap(([name, each]) => leavesOf(each, name)) : [];
}
