import { existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { parseEnv } from 'node:util';
import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { dig, isJsonObject, type JsonObject } from '../kube/objects.js';
import { download } from '../lib/net/http.js';
import { decodeText, readTextFile } from '../lib/text/decode.js';
import { type Environment, homeOf } from '../lib/text/environment.js';
import { type LineOptions, Lines } from '../lib/text/lines.js';
import { withoutCredentials } from '../lib/text/url.js';
import { parseYaml } from '../lib/text/yaml.js';

export interface ConfigFile {
  source: string;
  /** Keys are in lower case at every depth, and every scalar is text. */
  values: JsonObject;
  lines: Lines;
}

/** In the order in which clusterctl looks for them. */
const EXTENSIONS = 'json toml yaml yml properties props prop hcl tfvars dotenv env ini'.split(' ');
const UNSUPPORTED = new Set('properties props prop hcl tfvars ini'.split(' '));

export const CORRECT_FILE = 'Correct the file.';

/** The folders that hold clusterctl's file and overrides, the preferred one first. */
export function configFolders(env: Environment): string[] {
  const usual = process.platform === 'darwin' ? join('Library', 'Application Support') : '.config';
  return [join(env.XDG_CONFIG_HOME || join(homeOf(env), usual), 'cluster-api'), join(homeOf(env), '.cluster-api')];
}

export function findConfigFile(env: Environment): string | undefined {
  return configFolders(env)
    .flatMap((folder) => EXTENSIONS.map((extension) => join(folder, `clusterctl.${extension}`)))
    .find((path) => existsSync(path));
}

export function isRemote(path: string): boolean {
  return /^https?:\/\//i.test(path);
}

export async function readConfigFile(path: string, env: Environment, signal?: AbortSignal): Promise<ConfigFile> {
  const source = withoutCredentials(path);
  const format = isRemote(path) ? 'yaml' : extname(path).slice(1).toLowerCase();
  if (UNSUPPORTED.has(format)) {
    throw refusal(
      'config/format',
      say`pawl does not read the ${{ format }} format of ${{ source }}.`,
      'Convert it to YAML, JSON or TOML.',
    );
  }
  const text = isRemote(path)
    ? decodeText(await download(path, { env, signal }), source)
    : await readTextFile(path, 'the clusterctl config');
  const parse = await parserOf(format, source);
  const written = parse ? parse(text) : parseYaml(text, source, { asWritten: true, uniqueKeys: true });
  const values = normalize(written ?? {}, new Lines(source, text, { parse }));
  const lines = new Lines(source, text, { parse, ignoreCase: true });
  if (isJsonObject(values)) return { source, values, lines };
  throw refusal('config/not-a-mapping', lines.at([], say`${{ source }} does not hold keys and values.`), CORRECT_FILE);
}

/** None for YAML and JSON. */
async function parserOf(format: string, source: string): Promise<LineOptions['parse']> {
  if (format === 'env' || format === 'dotenv') return (text) => ({ ...parseEnv(text) });
  if (format !== 'toml') return undefined;
  const toml = await import('smol-toml');
  return (text) => parseToml(toml, text, source);
}

function parseToml(toml: typeof import('smol-toml'), text: string, source: string): unknown {
  try {
    return toml.parse(text, { integersAsBigInt: true });
  } catch (error) {
    // The parser's message quotes the text.
    throw refusal(
      'config/toml-syntax',
      say`${{ source }}, line ${{ line: Number(dig(error, 'line')) }}: not valid TOML.`,
      'Correct that line.',
    );
  }
}

function normalize(value: unknown, lines: Lines, path: PropertyKey[] = []): unknown {
  if (Array.isArray(value)) return value.map((each, index) => normalize(each, lines, [...path, index]));
  if (value instanceof Date) return value.toISOString();
  if (!isJsonObject(value)) return value === null ? undefined : String(value);
  const entries = new Map<string, unknown>();
  for (const [key, each] of Object.entries(value)) {
    if (entries.has(key.toLowerCase())) {
      const fault = say`${{ source: lines.source }} has the key "${{ key }}" twice, in different case.`;
      throw refusal('config/duplicate-key', lines.at([...path, key], fault), 'Keys ignore case: keep one.');
    }
    entries.set(key.toLowerCase(), normalize(each, lines, [...path, key]));
  }
  return Object.fromEntries(entries);
}
