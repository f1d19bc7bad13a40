/** The files that a kustomization is made of. kustomize gets no others, and never one that would make it fetch or run anything. */
import { posix } from 'node:path';
import { say } from '../../../api/reasons.js';
import { leavesOf } from '../../../kube/paths.js';
import { dig, isJsonObject, type JsonObject } from '../../../lib/json.js';
import { withLine } from '../../../lib/text/lines.js';
import { brokenLineIn, lineIn, type Section, sectionsOf, valueIn } from '../sections.js';
import { type Tree, Unrenderable } from './tree.js';

export interface Layer {
  /** The kustomization's file. A tool may have made it up. */
  file: string;
  value: JsonObject;
  /** What is written in that file. */
  sections: readonly Section[];
  resources: Resource[];
  components: Layer[];
  /** Patches, and whatever else it reads. */
  inputs: Map<string, readonly Section[]>;
  /** It matters only to a rendering that needs this layer. */
  fault?: Unrenderable;
}

export type Resource = { entry: string } & ({ file: string; sections: readonly Section[] } | { layer: Layer });

const NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const REMOTE = /^([\w+.-]+:|[\w.-]+@|github\.com\/)/i;
const DOCUMENT = /^\s*\{|^\s*(apiVersion|kind|metadata):\s/m;
const PLUGINS = ['generators', 'transformers', 'validators'];
const READERS = [
  ...['crds', 'configurations', 'openapi', 'replacements', 'configMapGenerator', 'secretGenerator'],
  ...['patches', 'patchesJson6902', 'patchesStrategicMerge'],
];
/** These treat each object by itself, and read no file. */
export const PER_OBJECT = [
  ...['apiVersion', 'kind', 'metadata', 'resources', 'bases', 'namespace', 'namePrefix', 'nameSuffix', 'images'],
  ...['imageTags', 'labels', 'commonLabels', 'commonAnnotations', 'generatorOptions', 'buildMetadata', 'sortOptions'],
];
const KNOWN = new Set([...PER_OBJECT, ...READERS, ...PLUGINS, 'components', 'replicas', 'vars']);
/** kustomize reads a key in any case, and takes some letters outside ASCII for those in it. */
const NAMES_FILES = /^(paths?|files|envs?|targetFilePath)$/iu;
/** Here a `path` is a field's, or a label. */
const NAMES_NO_FILES = /^(\w*[fF]ieldSpecs?|metadata|options|labels|annotations)$/;

export function listAt(holder: unknown, ...path: string[]): unknown[] {
  return [dig(holder, ...path) ?? []].flat();
}

export function kustomizationIn(tree: Tree, folder: string): string | undefined {
  return NAMES.map((name) => posix.join(folder, name)).find((file) => tree.isFile(file));
}

export async function readKustomization(tree: Tree, file: string): Promise<JsonObject> {
  const sections = await tree.read(file);
  const value = valueIn(sections);
  if (isJsonObject(value)) return value;
  throw broken(file, brokenLineIn(sections, file));
}

export function pathFrom(folder: string, entry: string): string {
  return posix.join(folder, entry).replace(/\/+$/, '');
}

/** Throws where the tool itself could not build it. Of `earlier`, from another edit of one commit, it keeps what still holds. */
export async function layerOf(
  tree: Tree,
  file: string,
  value: JsonObject,
  earlier?: Layer,
  above: string[] = [],
): Promise<Layer> {
  const sections = tree.isFile(file) ? await tree.read(file) : [];
  const layer: Layer = { file, value, sections, resources: [], components: [], inputs: new Map() };
  // Of the key or the entry, unless a tool has made it up.
  const lineOf = (written: string) => {
    const index = sections.findIndex((each) => each.value !== undefined);
    const leaves = [...leavesOf(sections[index]?.value)];
    const leaf = leaves.find(({ path, value }) => value === written || path[0] === written);
    return leaf && lineIn(sections, { file, index }, leaf.path[0] === written ? [written] : leaf.path);
  };
  const locate = (entry: string) => {
    const path = pathFrom(posix.dirname(file), entry);
    if (!entry.startsWith('/') && (tree.isFile(path) || tree.isFolder(path))) return path;
    const text = say`${{ file }} names ${{ path }}, which is no plain file or folder in what the tool gets of the repository.`;
    throw new Unrenderable(
      'render/missing-file',
      withLine(text, file, lineOf(entry)),
      'Add it, or take it out. pawl follows no link or submodule.',
    );
  };
  const inner = async (folder: string, was?: Layer) => {
    const found = kustomizationIn(tree, folder);
    if (!found || above.includes(found)) throw broken(file);
    return layerOf(tree, found, await readKustomization(tree, found), was, [...above, file]);
  };
  const read = async (entry: string) => {
    if (REMOTE.test(entry)) layer.fault = remote(file, lineOf(entry));
    else if (tree.isFolder(locate(entry))) layer.fault = plugin(file, 'a folder of plugins', lineOf(entry));
    else return layer.inputs.set(locate(entry), await tree.read(locate(entry))).get(locate(entry));
    return undefined;
  };
  const readResource = async (entry: string, was?: Resource): Promise<Resource> => {
    const path = locate(entry);
    if (tree.isFolder(path)) return { entry, layer: await inner(path, was && 'layer' in was ? was.layer : undefined) };
    const held = await tree.read(path);
    const index = held.findIndex((each) => each.isBroken || (each.value !== undefined && !dig(each.value, 'kind')));
    if (index >= 0) throw broken(path, brokenLineIn(held, path) ?? lineIn(held, { file: path, index }));
    return { entry, file: path, sections: held };
  };
  const entriesOf = (...keys: string[]) =>
    ([] as unknown[]).concat(...keys.map((key) => dig(value, key) ?? [])).map(String);
  // kustomize takes what it cannot read as a document for a path or an address, and so it must lead nowhere.
  const isInline = (entry: string) => {
    const path = pathFrom(posix.dirname(file), entry);
    const leadsOn = posix.normalize(entry).startsWith('../') || /^(\/|[\w+.-]+:\/)/.test(entry);
    if (leadsOn || tree.isFile(path) || tree.isFolder(path)) return false;
    return DOCUMENT.test(entry) && DOCUMENT.test(posix.normalize(entry));
  };

  const isLocal = (entry: string) => !REMOTE.test(entry);
  const outside = entriesOf('resources', 'bases', 'components').find((entry) => !isLocal(entry));
  if (outside) layer.fault = remote(file, lineOf(outside));
  const known = earlier?.file === file ? earlier.resources : [];
  const reading: Promise<unknown>[] = [];
  for (const [index, entry] of entriesOf('resources', 'bases').filter(isLocal).entries()) {
    const was = known[index]?.entry === entry ? known[index] : undefined;
    if (was && isCurrent(tree, was)) layer.resources[index] = was;
    else reading.push(readResource(entry, was).then((resource) => (layer.resources[index] = resource)));
  }
  await Promise.all(reading);
  for (const entry of entriesOf('components').filter(isLocal)) layer.components.push(await inner(locate(entry)));
  const named = READERS.flatMap((key) => filesIn(value[key], true));
  for (const entry of entriesOf(...PLUGINS)) {
    const configs = isInline(entry) ? sectionsOf(entry, file) : await read(entry);
    for (const { value: config, isBroken } of configs ?? []) {
      if (config === undefined && !isBroken) continue;
      const isBuiltIn = dig(config, 'apiVersion') === 'builtin' && !/Helm|List$/.test(String(dig(config, 'kind')));
      if (isBuiltIn) named.push(...filesIn(config));
      else layer.fault = plugin(file, 'a plugin', lineOf(entry));
    }
  }
  await Promise.all(named.filter((entry) => !isInline(entry)).map(read));
  const other = Object.keys(value).find((key) => !KNOWN.has(key));
  if (other) layer.fault = plugin(file, other, lineOf(other));
  return layer;
}

function isCurrent(tree: Tree, resource: Resource | { layer: Layer }): boolean {
  if (!('layer' in resource)) return tree.atHand(resource.file) === resource.sections;
  const { file, sections, inputs, resources, components } = resource.layer;
  return (
    tree.atHand(file) === sections &&
    [...inputs].every(([path, held]) => tree.atHand(path) === held) &&
    resources.every((each) => isCurrent(tree, each)) &&
    components.every((layer) => isCurrent(tree, { layer }))
  );
}

function filesIn(value: unknown, isFile = false): string[] {
  if (Array.isArray(value)) return value.flatMap((each) => filesIn(each, isFile));
  if (!isJsonObject(value)) return isFile && value ? [String(value)] : [];
  return Object.entries(value).flatMap(([key, each]) => {
    if (NAMES_NO_FILES.test(key)) return [];
    const files = filesIn(each, NAMES_FILES.test(key));
    // A generator's file may be given as KEY=PATH.
    return /^files$/iu.test(key) ? files.map((file) => file.replace(/^[^=]*=/, '')) : files;
  });
}

/** The address may hold a token, so it is not named. */
function remote(file: string, line: number | undefined): Unrenderable {
  const text = say`${{ file }} names something outside the repository, which pawl does not fetch.`;
  return new Unrenderable('render/remote', withLine(text, file, line), 'Keep a copy of that in the repository.');
}

function plugin(file: string, what: string, line: number | undefined): Unrenderable {
  const text = say`${{ file }} uses ${{ what }}, which pawl does not run.`;
  return new Unrenderable(
    'render/plugin',
    withLine(text, file, line),
    "Give the cluster's objects a kustomization of their own without it.",
  );
}

function broken(file: string, line?: number): Unrenderable {
  const text = say`kustomize cannot read ${{ file }}.`;
  return new Unrenderable(
    'render/broken-file',
    withLine(text, file, line),
    'Correct it, or keep it out of what the tool applies.',
  );
}
