/** Reads and merges kubeconfig files by kubectl's rules, which are not those of client-node's `KubeConfig`. */
import { delimiter, join, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { refusal } from '../../api/errors.js';
import { type Sentence, say, type Text } from '../../api/reasons.js';
import { readTextFile, readTextFileIfPresent } from '../../lib/text/decode.js';
import { type Environment, homeOf } from '../../lib/text/environment.js';
import { Lines } from '../../lib/text/lines.js';
import { parseYaml } from '../../lib/text/yaml.js';

export const CORRECT_IT = 'Correct the kubeconfig.';

export interface KubeconfigSource {
  /** Files that must exist, as with `--kubeconfig`. Without them or `inline`: `KUBECONFIG`, else `~/.kube/config`. */
  paths?: string[] | undefined;
  inline?: KubeconfigFile;
  env: Environment;
}

export interface KubeconfigFile {
  /** Names it in messages. */
  source: string;
  path?: string;
  text: string;
}

/** A named cluster, user or context. Its body is checked only when it is used. */
export interface KubeconfigEntry {
  name: string;
  body: unknown;
  file: KubeconfigFile;
  /** Where the body is in the file. */
  path: PropertyKey[];
}

/** The sentence, with the line of an entry or of one of its fields. */
export function atEntry({ file, path }: KubeconfigEntry, text: Text, ...field: PropertyKey[]): Sentence {
  return new Lines(file.source, file.text).at([...path, ...field], text);
}

export type MergedKubeconfig = Record<'cluster' | 'user' | 'context', Map<string, KubeconfigEntry>> & {
  source: string;
  currentContext?: string | undefined;
  /** The file that sets it. */
  currentFrom?: KubeconfigFile;
};

const entries = z.array(z.looseObject({ name: z.string().nullish() })).nullish();
const documentSchema = z.object({
  kind: z.literal('Config').nullish(),
  'current-context': z.string().nullish(),
  clusters: entries,
  users: entries,
  contexts: entries,
});

export function defaultKubeconfigPaths(env: Environment): string[] {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? [...new Set(listed)] : [join(homeOf(env), '.kube', 'config')];
}

/** The first file to name an entry, or a current context, wins it whole. Undefined where there is no file. */
export async function readKubeconfig(from: KubeconfigSource): Promise<MergedKubeconfig | undefined> {
  const files = from.inline ? [from.inline] : await readFiles(from);
  if (files.length === 0) return undefined;
  const source = files.map((file) => file.source).join(', ');
  const merged: MergedKubeconfig = { source, cluster: new Map(), user: new Map(), context: new Map() };
  for (const file of files) {
    const document = documents.memo(file.text, { context: file.source });
    if (!merged.currentContext) merged.currentFrom = file;
    merged.currentContext ||= document['current-context'] || undefined;
    for (const kind of ['cluster', 'user', 'context'] as const) {
      for (const [index, item] of (document[`${kind}s`] ?? []).entries()) {
        const name = item.name ?? '';
        const entry = { name, body: item[kind] ?? {}, file, path: [`${kind}s`, index, kind] };
        if (merged[kind].get(name)?.file === file) {
          const text = say`${{ file: file.source }} has two ${{ kind }}s named "${{ name }}".`;
          throw refusal(
            'kubeconfig/duplicate-name',
            atEntry({ ...entry, path: [`${kind}s`, index] }, text, 'name'),
            'Remove or rename one.',
          );
        }
        if (!merged[kind].has(name)) merged[kind].set(name, entry);
      }
    }
  }
  return merged;
}

async function readFiles({ paths, env }: KubeconfigSource): Promise<KubeconfigFile[]> {
  const read = paths?.length ? readTextFile : readTextFileIfPresent;
  const files: KubeconfigFile[] = [];
  for (const path of paths?.length ? paths : defaultKubeconfigPaths(env)) {
    const text = await read(path, 'the kubeconfig');
    if (text !== undefined) files.push({ source: path, path: resolve(path), text });
  }
  return files;
}

/** Every activity reads the kubeconfig again, and that of a fleet can be megabytes. */
const documents = new LRUCache<string, z.output<typeof documentSchema>, string>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (_parsed, text) => text.length + 1024,
  memoMethod(text, _stale, { context: file }) {
    const { data, error } = documentSchema.safeParse(parseYaml(text, file, { asWritten: true }) ?? {});
    if (data) return data;
    const field = error.issues[0]?.path.join('.');
    const fault = say`${{ file }} is not a kubeconfig${field ? say`: "${{ field }}" is not valid` : ''}.`;
    throw refusal('kubeconfig/malformed', new Lines(file, text).at(field, fault), 'Check that it is the right file.');
  },
});
