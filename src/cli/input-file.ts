import { type Cause, isMistake, refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { upgradeFleetSchema } from '../fleet/input.js';
import { dig, isJsonObject, type JsonObject } from '../kube/objects.js';
import { readTextFile } from '../lib/text/decode.js';
import { Lines, schemaPathOf, type Where } from '../lib/text/lines.js';
import { withTypesOf } from '../lib/text/typed.js';
import { parseYaml } from '../lib/text/yaml.js';

/** A workflow's input from a YAML or JSON file. It is not validated yet. */
export async function readInputFile(file: string): Promise<JsonObject> {
  const text = await readTextFile(file, 'the input file');
  const input = parseYaml(text, file, { uniqueKeys: true });
  const lines = new Lines(file, text);
  if (!isJsonObject(input)) {
    const message = lines.at([], say`${{ file }} does not hold a mapping of keys to values.`);
    throw refusal('input/not-a-mapping', message, 'See examples/ for what it should look like.');
  }
  // The worker reads names and labels as they are written, so `no` and `1.10` must stay that here too.
  const written = parseYaml(text, file, { asWritten: true }) as JsonObject;
  const lists = ['waves', 'stages'].filter((key) => Array.isArray(input[key]));
  for (const key of lists) input[key] = withTexts(input[key], written[key]);
  return lines.keep(lists.length > 0 ? (withTypesOf(upgradeFleetSchema, input) as JsonObject) : input);
}

/** Of a list of waves or of stages. */
function withTexts(list: unknown, written: unknown): unknown {
  if (!Array.isArray(list) || !Array.isArray(written)) return list;
  return list.map((each, index) => {
    if (!isJsonObject(each)) return written[index];
    const texts = ['name', 'clusters', 'labels', 'workloadLabels', 'except'].filter((key) => key in each);
    const waves = 'waves' in each && { waves: withTexts(each.waves, written[index].waves) };
    return { ...each, ...Object.fromEntries(texts.map((key) => [key, written[index][key]])), ...waves };
  });
}

/** Runs a check of what `readInputFile` gave, and adds the line to each cause of its refusal. */
export function withLines<Result>(written: JsonObject, check: () => Result): Result {
  return Lines.of(written).checking(check, (cause) => whereIs(cause, written));
}

export function causesWithLines(causes: Cause[], written: JsonObject): Cause[] {
  return Lines.of(written).causes(causes, (cause) => whereIs(cause, written));
}

/** A worker has only the input, and never the file, so its causes are placed by what they name. */
function whereIs(cause: Cause, input: JsonObject): Where | undefined {
  if (cause.check === 'cluster' && !isMistake(cause)) return undefined;
  const { wave, stage, cluster, waiver, gate, provider, key, labels } = cause.facts ?? {};
  const within = partsOf(input).get(String(wave ?? stage)) ?? [];
  const name = waiver ?? gate ?? provider ?? key ?? cluster;
  const isIt = (path: string[], value: unknown) =>
    provider || key ? path.at(-1) === name : value === name || (isJsonObject(value) && memberText(value) === name);
  const named =
    name === undefined ? [] : pathsIn(dig(input, ...within), within).filter(([path, value]) => isIt(path, value));
  // Of two that clash, the later one is the surprise.
  const [path] = named.at(cause.code === 'waves/named-twice' ? -1 : 0) ?? [];
  const selector = labels && (dig(input, ...within, 'workloadLabels') ? 'workloadLabels' : 'labels');
  return (
    schemaPathOf(cause) ?? path ?? (within.length === 0 ? undefined : [...within, ...(selector ? [selector] : [])])
  );
}

/** The path of each stage and wave, by the name that messages have for it. */
function partsOf(input: JsonObject): Map<string, string[]> {
  const listAt = (...path: string[]) => [dig(input, ...path) ?? []].flat().map((_, nth) => [...path, String(nth)]);
  const wavesAt = (path: string[], prefix = '') =>
    listAt(...path, 'waves').map((at, nth) => [prefix + (dig(input, ...at, 'name') ?? `wave-${nth + 1}`), at] as const);
  const stages = listAt('stages').flatMap((at, nth) => {
    const name = String(dig(input, ...at, 'name') ?? `stage-${nth + 1}`);
    return [[name, at] as const, ...wavesAt(at, `${name}/`)];
  });
  return new Map([...wavesAt([]), ...stages]);
}

function memberText({ cluster, namespace, name }: JsonObject): string {
  return `${cluster}/${namespace}/${name}`;
}

function pathsIn(value: unknown, path: string[]): [string[], unknown][] {
  const inner = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return [[path, value], ...inner.flatMap(([key, each]) => pathsIn(each, [...path, key]))];
}
