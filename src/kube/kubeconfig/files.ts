import { delimiter, join, resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../api/errors.js';
import { readTextFile, readTextFileIfPresent } from '../../lib/text/decode.js';
import { type Environment, homeOf } from '../../lib/text/environment.js';
import { parseYaml } from '../../lib/text/yaml.js';
import { dig, isJsonObject, type JsonObject } from '../objects.js';

export interface KubeconfigSource {
  /** Files that must exist, as with `--kubeconfig`. Without them or `text`: `KUBECONFIG`, else `~/.kube/config`. */
  paths?: string[] | undefined;
  text?: string | undefined;
  /** Names `text` in messages. */
  textSource?: string;
  env: Environment;
}

export interface KubeconfigFile {
  source: string;
  /** Absent for a kubeconfig that was given as text. */
  path?: string;
  text: string;
}

/** The body of a named cluster, user or context, and the file that it comes from. */
export interface Entry {
  name: string;
  body: JsonObject;
  file: KubeconfigFile;
}

export interface MergedKubeconfig {
  source: string;
  currentContext: string | undefined;
  clusters: Map<string, Entry>;
  users: Map<string, Entry>;
  contexts: Map<string, Entry>;
}

export function kubeconfigRefusal(message: string, remedy = 'Correct the kubeconfig.'): Refusal {
  return new Refusal({ check: 'kubeconfig', message, remedy });
}

export function defaultKubeconfigPaths(env: Environment): string[] {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? [...new Set(listed)] : [join(homeOf(env), '.kube', 'config')];
}

export async function readKubeconfigFiles(source: KubeconfigSource): Promise<KubeconfigFile[]> {
  const { paths, text, textSource = 'the kubeconfig', env } = source;
  if (text !== undefined) return [{ source: textSource, text }];
  const read = paths?.length ? readTextFile : readTextFileIfPresent;
  const files: KubeconfigFile[] = [];
  for (const path of paths?.length ? paths : defaultKubeconfigPaths(env)) {
    const content = await read(path, 'the kubeconfig');
    if (content !== undefined) files.push({ source: path, path: resolve(path), text: content });
  }
  return files;
}

/** kubectl's rules: the first file to name an entry, or a current context, wins it whole. */
export function mergeKubeconfigs(files: KubeconfigFile[]): MergedKubeconfig {
  const merged: MergedKubeconfig = {
    source: files.map((file) => file.source).join(', '),
    currentContext: undefined,
    clusters: new Map(),
    users: new Map(),
    contexts: new Map(),
  };
  for (const file of files) {
    const { document } = documents.memo(file.text, { context: file.source });
    if (!isJsonObject(document) || (document.kind ?? 'Config') !== 'Config') {
      throw kubeconfigRefusal(`${file.source} is not a kubeconfig.`, 'Check that it is the right file.');
    }
    const current = document['current-context'];
    if (typeof current === 'string' && current) merged.currentContext ??= current;
    for (const kind of ['cluster', 'user', 'context'] as const) {
      const known = merged[`${kind}s`];
      for (const entry of entriesOf(document, kind, file)) {
        if (known.get(entry.name)?.file === file) {
          throw kubeconfigRefusal(`${file.source} has two ${kind}s named "${entry.name}".`, 'Remove or rename one.');
        }
        if (!known.has(entry.name)) known.set(entry.name, entry);
      }
    }
  }
  return merged;
}

/** Every activity reads the kubeconfig again, and that of a fleet can be megabytes. */
const documents = new LRUCache<string, { document: unknown }, string>({
  maxSize: 16 * 1024 * 1024,
  sizeCalculation: (_parsed, text) => text.length + 1024,
  memoMethod: (text, _stale, { context: source }) => ({ document: parseYaml(text, source, { asWritten: true }) ?? {} }),
});

function entriesOf(document: JsonObject, kind: string, file: KubeconfigFile): Entry[] {
  const list = document[`${kind}s`] ?? [];
  if (!Array.isArray(list)) throw kubeconfigRefusal(`In ${file.source}, "${kind}s" is not a list.`);
  return list.map((item) => {
    const body = dig(item, kind);
    return { name: String(dig(item, 'name') ?? ''), body: isJsonObject(body) ? body : {}, file };
  });
}
