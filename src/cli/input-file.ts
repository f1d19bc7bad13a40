import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { upgradeFleetSchema } from '../fleet/input.js';
import { isJsonObject, type JsonObject } from '../kube/objects.js';
import { readTextFile } from '../lib/text/decode.js';
import { withTypesOf } from '../lib/text/typed.js';
import { parseYaml } from '../lib/text/yaml.js';

/** A workflow's input from a YAML or JSON file. It is not validated yet. */
export async function readInputFile(file: string): Promise<JsonObject> {
  const text = await readTextFile(file, 'the input file');
  const input = parseYaml(text, file, { uniqueKeys: true });
  if (!isJsonObject(input)) {
    const message = say`${{ file }} does not hold a mapping of keys to values.`;
    throw refusal('input/not-a-mapping', message, 'See examples/ for what it should look like.');
  }
  // The worker reads names and labels as they are written, so `no` and `1.10` must stay that here too.
  const written = parseYaml(text, file, { asWritten: true }) as JsonObject;
  const lists = ['waves', 'stages'].filter((key) => Array.isArray(input[key]));
  for (const key of lists) input[key] = withTexts(input[key], written[key]);
  return lists.length > 0 ? (withTypesOf(upgradeFleetSchema, input) as JsonObject) : input;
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
