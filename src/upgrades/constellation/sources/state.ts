/** Terraform's outputs, as upstream's CLI keeps them in a workspace. The secrets beside them stay behind. */
import { join } from 'node:path';
import { refusal } from '../../../api/errors.js';
import { parseInput } from '../../../api/parse.js';
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject } from '../../../lib/json.js';
import { readTextFileIfPresent } from '../../../lib/text/decode.js';
import { Lines } from '../../../lib/text/lines.js';
import { parseYaml } from '../../../lib/text/yaml.js';
import { type Infrastructure, infrastructureSchema } from '../input.js';

/** From v2.12 on. */
const STATE_FILE = 'constellation-state.yaml';
const ID_FILE = 'constellation-id.json';

/** `name` is the configuration's. Nothing where the workspace has neither file. */
export async function readInfrastructure(workspace: string, name?: string): Promise<Infrastructure | undefined> {
  const state = await read(join(workspace, STATE_FILE));
  if (state) {
    const at = (...path: string[]) => dig(state, 'infrastructure', ...path);
    const keys = ['uid', 'name', 'clusterEndpoint', 'inClusterEndpoint', 'apiServerCertSANs'];
    const whereIs = (key: string) => `infrastructure.${key.startsWith('ipCidr') && !at(key) ? 'gcp.' : ''}${key}`;
    return checked(STATE_FILE, state, whereIs, {
      ...Object.fromEntries(keys.map((key) => [key, at(key)])),
      ipCidrNode: at('ipCidrNode') || at('gcp', 'ipCidrNode'),
      ipCidrPod: at('gcp', 'ipCidrPod'),
    });
  }
  const id = await read(join(workspace, ID_FILE));
  if (!id) return undefined;
  const { uid, ip: clusterEndpoint, apiServerCertSANs } = id;
  return checked(ID_FILE, id, (key) => (key === 'clusterEndpoint' ? 'ip' : key), {
    uid,
    name: name && uid && `${name}-${uid}`,
    clusterEndpoint,
    apiServerCertSANs,
  });
}

async function read(path: string) {
  const text = await readTextFileIfPresent(path, "the cluster's state");
  if (text === undefined) return undefined;
  // As written, or an id of digits would be a number.
  const content = parseYaml(text, path, { asWritten: true });
  const lines = new Lines(path, text);
  if (isJsonObject(content)) return lines.keep(content);
  throw refusal(
    'constellation/state-file-malformed',
    lines.at([], say`${{ path }} is empty, or not a map.`),
    'Restore it, or move it away.',
  );
}

/** Upstream writes what it does not know as empty text. */
function checked(
  file: string,
  content: object,
  whereIs: (key: string) => string,
  fields: Record<string, unknown>,
): Infrastructure {
  const filled = Object.entries(fields).map(([key, value]) => [
    key,
    Array.isArray(value) ? value.filter(Boolean) : value,
  ]);
  const parse = () => parseInput(infrastructureSchema, Object.fromEntries(filled.filter(([, value]) => value)), file);
  return Lines.of(content).checking(parse, ({ facts }) => whereIs(String(facts.path ?? '')));
}
