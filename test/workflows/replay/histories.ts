import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { historyFromJSON, historyToJSON } from '@temporalio/common/lib/proto-utils';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const HISTORIES = join(ROOT, 'test/histories');
const SUFFIX = '.json.gz';

export const VERSION = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version;

/** Of every release, each named `VERSION/NAME`. */
export function readHistories() {
  const files = readdirSync(HISTORIES, { recursive: true }).filter((file) => file.endsWith(SUFFIX));
  return files.sort().map((file) => {
    const { workflowId, history } = JSON.parse(gunzipSync(readFileSync(join(HISTORIES, file))).toString());
    return { name: file.slice(0, -SUFFIX.length), workflowId, history: historyFromJSON(history) };
  });
}

/** Replaces this version's histories. Those of earlier releases stay, as their runs may still be open somewhere. */
export function writeHistories(recorded: Map<string, { workflowId: string; history }>, folder = VERSION): void {
  const dir = join(HISTORIES, folder);
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { recursive: true });
  for (const [name, { workflowId, history }] of recorded) {
    anonymise(history);
    const json = JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history)) });
    writeFileSync(join(dir, name + SUFFIX), gzipSync(json, { level: 9 }));
  }
}

/** Takes the recording machine's name and paths out of strings and payloads, in place. */
function anonymise(holder): void {
  const clean = (text: string) =>
    text.replaceAll(`@${hostname()}`, '@host').replaceAll(ROOT, '').replaceAll(`${tmpdir()}/`, '');
  for (const [key, value] of Object.entries(holder)) {
    if (key === 'stackTrace') holder[key] = '';
    else if (typeof value === 'string') holder[key] = clean(value);
    else if (value instanceof Uint8Array)
      holder[key] = Buffer.from(clean(Buffer.from(value).toString('latin1')), 'latin1');
    else if (typeof value === 'object' && value !== null) anonymise(value);
  }
}
