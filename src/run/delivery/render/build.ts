/** The objects that a recipe gives: kustomize, and then Flux's substitution. */
import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { dig, type KubeObject, keyOf } from '../../../kube/objects.js';
import { Template } from '../../../lib/text/substitute.js';
import { parseYaml } from '../../../lib/text/yaml.js';
import { type BuildOptions, kustomize } from '../../../lib/tools/kustomize.js';
import { digestOf } from '../../../releases/digest.js';
import { patched } from '../change.js';
import { type Position, type Section, sectionsOf } from '../sections.js';
import { type Layer, listAt } from './layout.js';
import type { Recipe } from './recipes.js';
import { type Focus, type Part, Selection } from './selection.js';
import { Unrenderable } from './tree.js';

export interface Rendering {
  /** By `keyOf`. */
  objects: Map<string, KubeObject>;
  parts: Part[];
  sources: (Position & Section)[];
  /** It took kustomize, and one run could have served these objects and others. */
  isShareable: boolean;
}

/** Undefined where Flux substitutes nothing. */
export type Variables = ReadonlyMap<string, string> | undefined;

const SUBSTITUTE = 'kustomize.toolkit.fluxcd.io/substitute';
/** Without quotes, kustomize takes `on` for text where kubectl has a boolean, and a date for a time. */
const READ_OTHERWISE = /[:,[-]\s*(y|n|yes|no|on|off|\d{4}-\d\d?-\d\d?)\s*([#,\]}]|$)/im;

/**
 * By the digest of the files, or of what one object is made from: one commit's result is the next one's start, and a
 * step looks again at each poll.
 */
const built = new LRUCache<string, Section[]>({ maxSize: 32 * 1024 * 1024 });

/** `layer` is the recipe's. */
export async function build(
  { recipe, variables }: { recipe: Recipe; variables: Variables },
  layer: Layer,
  focus: Focus,
  options: BuildOptions,
): Promise<Rendering> {
  const { file, kustomization, namespace, metadata } = recipe;
  const filled = (text: string) =>
    variables && text.includes('$') ? new Template(text, file).render((name) => variables.get(name)) : text;
  const substituted = ({ text, value }: Section) => {
    const isOff = ['labels', 'annotations'].some((key) => dig(value, 'metadata', key, SUBSTITUTE) === 'disabled');
    const after = isOff || dig(value, 'sops') ? text : filled(text);
    return after === text ? value : parseYaml(after, file);
  };
  const finished = (values: unknown[]) =>
    values
      .filter((value) => dig(value, 'metadata', 'name') !== undefined)
      .map((value) => inNamespace(value, dig(value, 'metadata', 'namespace') ?? namespace))
      .map((value) => (metadata ? patched(value, { metadata }) : value) as KubeObject);
  try {
    const id = digestOf([namespace, variables && [...variables]]);
    const selection = new Selection(layer, focus, { id, text: filled, namespace });
    const { parts, sources } = selection;
    const needsKustomize = ({ text }: Section) =>
      (variables && text.includes('$')) || (!recipe.isDirect && READ_OTHERWISE.test(text));
    const isPlain = selection.isPlain && !sources.some(needsKustomize);
    const digests = isPlain ? undefined : selection.digests;
    const known = digests && builtBefore(digests);
    const sections = isPlain ? [] : (known ?? (await run(selection.files(), posix.dirname(file), options)));
    const values = isPlain
      ? parts.flatMap(({ value }) => itemsOf(value)).map((each) => inNamespace(each, kustomization.namespace))
      : sections.map(substituted);
    const objects = new Map(finished(values).map((object) => [keyOf(object), object]));
    if (digests && !known) keepEach(sections, [...objects.keys()], digests);
    return { objects, parts, sources, isShareable: digests !== undefined };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const [cause] = error.causes;
    if (cause?.check === 'tool-missing')
      throw new Unrenderable('render/no-kustomize', say`${{ why: cause.message }}`, cause.remedy);
    const text = say`What ${{ folder: posix.dirname(file) }} renders to is not valid once its variables are filled in.`;
    throw new Unrenderable('render/substitution', text, 'See why with `flux build kustomization`.');
  }
}

function builtBefore(digests: Map<string, string>): Section[] | undefined {
  const sections = [...digests.values()].flatMap((digest) => built.get(digest) ?? []);
  return sections.length === digests.size ? sections : undefined;
}

/** Only where each document has become one object, with the key that was expected. */
function keepEach(sections: Section[], keys: string[], digests: Map<string, string>): void {
  if (keys.length !== sections.length || keys.length !== digests.size || !keys.every((key) => digests.has(key))) return;
  for (const [index, section] of sections.entries())
    built.set(digests.get(keys[index] as string) as string, [section], { size: section.text.length + 1 });
}

async function run(files: Map<string, string>, folder: string, options: BuildOptions): Promise<Section[]> {
  const key = digestOf([folder, ...files]);
  const known = built.get(key);
  if (known) return known;
  const output = await kustomize(files, folder, options);
  if (output === undefined) {
    const text = say`kustomize fails on ${{ folder }}.`;
    const remedy = 'See why with `kustomize build`. pawl uses the kustomize on PATH, which must be v5 or later.';
    throw new Unrenderable('render/build-failed', text, remedy);
  }
  const sections = sectionsOf(output, folder);
  built.set(key, sections, { size: output.length + 1 });
  return sections;
}

function itemsOf(value: unknown): unknown[] {
  return String(dig(value, 'kind')).endsWith('List') && dig(value, 'items') ? listAt(value, 'items') : [value];
}

function inNamespace(value: unknown, namespace: unknown): unknown {
  return namespace ? patched(value, { metadata: { namespace } }) : value;
}
