import { mkdir, readdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Parser } from 'tar';
import { messageOf, Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject, type KubeObject } from '../../../kube/objects.js';
import { edit } from '../../../kube/paths.js';
import { CRD } from '../../../kube/types.js';
import { MAX_TEXT_BYTES, readBytesIfPresent, tooLarge } from '../../../lib/text/decode.js';
import { dumpYaml, parseYaml, parseYamlDocuments } from '../../../lib/text/yaml.js';

/** A chart as the saved plan has it: each file's base64, by its path inside the chart. */
export type ChartFiles = Record<string, string>;

export interface Chart {
  version: string;
  files: ChartFiles;
}

const MANIFEST = 'Chart.yaml';
const UNSTAMPED = '0.0.0';

/** Constellation's own charts say 0.0.0 in its source tree; such a chart gets the version of `release`, if given. */
export async function loadChart(path: string, release?: string): Promise<Chart> {
  const files = await readChart(path).catch((error: unknown) => {
    if (error instanceof Refusal) throw error;
    throw refusal(
      'constellation/chart-unreadable',
      say`Cannot read the chart ${{ path }}: ${{ error: messageOf(error) }}.`,
      'Correct the catalogue.',
    );
  });
  const manifest = parseYaml(textOf(files[MANIFEST] ?? ''), join(path, MANIFEST), { asWritten: true });
  if (!isJsonObject(manifest) || typeof manifest.version !== 'string') {
    throw refusal(
      'constellation/chart-no-version',
      say`${{ path }} has no ${MANIFEST} with a version.`,
      'Correct the catalogue.',
    );
  }
  if (manifest.version !== UNSTAMPED || !release) return { version: manifest.version, files };
  return { version: release, files: stamped(files, release) };
}

/** As upstream does it: the chart and its direct subcharts, whose versions end up in labels. */
function stamped(files: ChartFiles, release: string): ChartFiles {
  const stamp = (version: unknown) => (version === UNSTAMPED ? release : version);
  const entries = Object.entries(files).map(([name, content]) => {
    if (!/^(charts\/[^/]+\/)?Chart\.yaml$/.test(name)) return [name, content];
    const own = edit(parseYaml(textOf(content), name), ['version'], stamp);
    // A packaged subchart keeps its version, and must still be found by it.
    const stampFolder = (each: unknown) =>
      files[`charts/${dig(each, 'name')}/${MANIFEST}`] ? edit(each, ['version'], stamp) : each;
    const manifest = name === MANIFEST ? edit(own, ['dependencies', '*'], stampFolder) : own;
    return [name, Buffer.from(dumpYaml(manifest)).toString('base64')];
  });
  return Object.fromEntries(entries);
}

export async function writeChart(files: ChartFiles, folder: string): Promise<void> {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, inside(name));
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, 'base64');
  }
}

/** The CRDs in the `crds` folders of a chart and its subcharts, which Helm installs once and never updates. */
export async function crdsOf(files: ChartFiles): Promise<KubeObject[]> {
  const crds: KubeObject[] = [];
  for (const [name, content] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (/^(charts\/[^/]+\/)*crds\/.+\.(ya?ml|json)$/.test(name)) {
      crds.push(...objectsIn(textOf(content), name).filter(({ kind }) => kind === CRD.kind));
    } else if (/^(charts\/[^/]+\/)*charts\/[^/]+\.tgz$/.test(name)) {
      crds.push(...(await crdsOf(await unpack(Buffer.from(content, 'base64'), name))));
    }
  }
  return crds;
}

/** The objects of a manifest, with any List opened. */
export function objectsIn(manifest: string, source: string): KubeObject[] {
  return parseYamlDocuments(manifest, source)
    .flatMap((document) => (String(dig(document, 'kind')).endsWith('List') && dig(document, 'items')) || [document])
    .filter((each): each is KubeObject => ['apiVersion', 'kind', 'metadata'].every((key) => dig(each, key)));
}

async function readChart(path: string): Promise<ChartFiles> {
  const read = async (file: string) => (await readBytesIfPresent(file, 'the chart')) ?? Buffer.alloc(0);
  if (!(await stat(path)).isDirectory()) return unpack(await read(path), path);
  const files: ChartFiles = {};
  let size = 0;
  for (const name of await readdir(path, { recursive: true })) {
    if (/(^|\/)\.git\//.test(name) || !(await stat(join(path, name))).isFile()) continue;
    const content = await read(join(path, name));
    size += content.length;
    if (size > MAX_TEXT_BYTES) throw tooLarge(path);
    files[name] = content.toString('base64');
  }
  return files;
}

async function unpack(archive: Buffer, source: string): Promise<ChartFiles> {
  const entries: [path: string, chunks: Buffer[]][] = [];
  let size = 0;
  await new Promise<void>((resolve, reject) => {
    const parser: Parser = new Parser({
      strict: true,
      onReadEntry(entry) {
        size += entry.size;
        if (size > MAX_TEXT_BYTES) return parser.abort(tooLarge(source));
        const chunks: Buffer[] = [];
        if (entry.type === 'File') entries.push([entry.path, chunks]);
        entry.on('data', (chunk) => chunks.push(chunk));
      },
    });
    const unreadable = (error: unknown) => {
      const text = say`${{ path: source }} is not a packaged chart: ${{ error: messageOf(error).replace(/\.$/, '') }}.`;
      reject(refusal('constellation/chart-not-packaged', text, 'Package it again.'));
    };
    parser.on('end', resolve).on('error', unreadable).end(archive);
  });
  // An archive holds one folder, named after the chart.
  const named = entries.map(([path, chunks]) => [inside(path.replace(/^(\.\/)?[^/]+\//, '')), chunks] as const);
  return Object.fromEntries(named.map(([name, chunks]) => [name, Buffer.concat(chunks).toString('base64')]));
}

function inside(name: string): string {
  if (!name.startsWith('/') && !name.split('/').includes('..')) return name;
  throw refusal(
    'constellation/chart-path-outside',
    say`The chart's file "${{ name }}" lies outside it.`,
    'Package it again.',
  );
}

function textOf(base64: string): string {
  return Buffer.from(base64, 'base64').toString();
}
