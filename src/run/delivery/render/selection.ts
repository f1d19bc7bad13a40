/**
 * Which of a layout's files go to kustomize, whose time grows with the square of the objects. Where a kustomization
 * treats each resource by itself, those that an edit does not touch cannot change, and are left out. Pure.
 */
import { posix } from 'node:path';
import { dig, groupOf, type JsonObject } from '../../../kube/objects.js';
import { grouped } from '../../../lib/grouped.js';
import { perObject } from '../../../lib/memoize.js';
import { digestOf } from '../../../releases/digest.js';
import { type Position, type Section, textOf } from '../sections.js';
import { type Layer, listAt, PER_OBJECT, pathFrom, type Resource } from './layout.js';

/** A document, and what it will probably be called. Only the rendering shows whether it is. */
export interface Part extends Position {
  value: unknown;
  key: string;
  isPatch: boolean;
}

/** By file, the text of the sections that only one of two trees has. */
export type Edited = ReadonlyMap<string, ReadonlySet<string>>;

export interface Focus {
  /** Leaves nothing out. */
  whole: boolean;
  keys: ReadonlySet<string>;
  /** Such a file is needed even where its edited section has gone, so that both renderings hold the same objects. */
  edited: Edited;
  /** The names of those whose values an edit changes. */
  variables: string[];
}

/** What the tool does to a name or a namespace after kustomize. Two with one `id` do the same. */
interface Finish {
  id: string;
  text(text: string): string;
  namespace?: unknown;
}

interface Naming {
  prefix: string;
  suffix: string;
  namespace?: unknown;
  /** The kind and name of each document whose patch is touched. */
  patched: string[];
}

const SEPARABLE = new Set([...PER_OBJECT, 'patches', 'configMapGenerator', 'secretGenerator', 'configurations']);

const GENERATORS = ['configMapGenerator', 'secretGenerator'];

/** The files, keys and `idOf`s by which a focus can reach into a resource, under the naming of `stamp`. */
const handles = new WeakMap<Resource, { stamp: string; names: Set<string> }>();

export class Selection {
  /** In the order in which they take effect. */
  readonly parts: Part[] = [];
  /** The layers that are needed, each with those of its resources that are. */
  private readonly layers = new Map<string, { layer: Layer; entries: Set<string> }>();
  private readonly kept = new Map<string, { sections: readonly Section[]; indexes: Set<number> }>();
  /** For each object, all that decides what it renders to. Undefined where that may depend on the others. */
  private makings: Map<Part, unknown[]> | undefined = new Map();

  constructor(
    root: Layer,
    private readonly focus: Focus,
    private readonly finish: Finish,
  ) {
    this.visit(root, { prefix: '', suffix: '', patched: [] }, focus.whole || uses(root, 'vars'));
  }

  /** Whether there is nothing for kustomize to do but set a namespace. */
  get isPlain(): boolean {
    const plain = ['apiVersion', 'kind', 'resources', 'namespace'];
    const [only, another] = this.layers.values();
    return !another && Object.keys(only?.layer.value ?? {}).every((key) => plain.includes(key));
  }

  /** Every section that the rendering depends on. */
  get sources(): (Position & Section)[] {
    return [...this.kept].flatMap(([file, { sections, indexes }]) =>
      sections.flatMap((section, index) => (indexes.has(index) ? { ...section, file, index } : [])),
    );
  }

  /** By key, a digest of what each object is made from, where each renders the same in any company. */
  get digests(): Map<string, string> | undefined {
    const all = [...(this.makings ?? [])];
    const digests = new Map(all.map(([{ key }, from]) => [key, digestOf(from)]));
    // kustomize follows the references between Kubernetes' own kinds.
    const isCustom = (key: string) => /^[^/]*\./.test(key) && !/^[^/]*\.k8s\.io\//.test(key);
    return all.length > 0 && digests.size === all.length && [...digests.keys()].every(isCustom) ? digests : undefined;
  }

  /** For kustomize. A kustomization is printed again, so that it holds nothing but what pawl has read in it. */
  files(): Map<string, string> {
    const files = new Map<string, string>();
    for (const [file, { sections, indexes }] of this.kept)
      files.set(file, textOf(sections.filter((_, index) => indexes.has(index))));
    for (const [file, { layer, entries }] of this.layers) {
      const resources = layer.resources.map(({ entry }) => entry).filter((entry) => entries.has(entry));
      const isIdle = (path = '') => layer.inputs.has(path) && !files.get(path);
      const patches = listAt(layer.value, 'patches').filter((_, index) => !isIdle(patchFilesOf(layer)[index]));
      files.set(file, JSON.stringify({ ...layer.value, bases: undefined, resources, patches }));
    }
    return files;
  }

  /** Whether any of the layer is needed. */
  private visit(layer: Layer, outer: Naming, isAllNeeded: boolean): boolean {
    const { value, file, sections, inputs, components } = layer;
    const all = [[file, sections] as const, ...inputs];
    const byName = new Set(patchFilesOf(layer));
    const touched = all.flatMap(([path, held]) =>
      held.flatMap((section) => (this.touches(path, section) ? { path, id: idOf(section.value) } : [])),
    );
    const naming = { ...namingIn(layer, outer), patched: [...outer.patched, ...touched.map(({ id }) => id)] };
    const first = this.parts.length;
    const whole = isAllNeeded || touched.some(({ path }) => !byName.has(path));
    const entries = (whole ? layer.resources : this.withinReach(layer, naming)).flatMap((resource) => {
      if ('layer' in resource) return this.visit(resource.layer, naming, whole) ? resource.entry : [];
      const indexes = resource.sections.flatMap((section, index) => {
        if (section.value === undefined) return [];
        const key = this.keyOf(section.value, naming);
        const isReached = this.touches(resource.file, section) || naming.patched.includes(idOf(section.value));
        if (!whole && !isReached && !this.focus.keys.has(key)) return [];
        const part = { file: resource.file, index, value: section.value, key, isPatch: false };
        this.parts.push(part);
        this.makings?.set(part, [resource.file, section.text]);
        return index;
      });
      if (indexes.length === 0 && !this.focus.edited.has(resource.file)) return [];
      this.keep(resource.file, resource.sections, indexes);
      return resource.entry;
    });
    const inComponents = components.filter((each) => this.visit(each, naming, whole));
    const generates = this.generatedBy(layer, naming).some((key) => this.focus.keys.has(key));
    if (!whole && !generates && touched.length + entries.length + inComponents.length === 0) return false;
    if (layer.fault) throw layer.fault;
    const ids = new Set(this.parts.slice(first).map((part) => idOf(part.value)));
    if (!whole && !(isSeparable(layer) && touched.every(({ id }) => ids.has(id)))) {
      this.parts.length = first;
      return this.visit(layer, outer, true);
    }
    const known = this.layers.get(file)?.entries ?? [];
    this.layers.set(file, { layer, entries: new Set([...known, ...entries]) });
    for (const [path, held] of all) {
      const isAll = whole || !byName.has(path);
      const indexes = [...held.keys()].filter((index) => isAll || ids.has(idOf(held[index]?.value)));
      if (isAll || indexes.length > 0) this.keep(path, held, indexes);
    }
    if (whole || GENERATORS.some((key) => key in value)) this.makings = undefined;
    for (const part of this.makings ? this.parts.slice(first) : [])
      this.makings?.get(part)?.push(settingsOf(layer), patchesOf(layer).get(idOf(part.value)));
    // A component patches what the layer around it holds.
    if (value.kind !== 'Component') this.addPatches(layer, this.parts.slice(first), naming);
    return true;
  }

  private touches(file: string, { text }: Section): boolean {
    const { edited, variables } = this.focus;
    return edited.get(file)?.has(text) === true || variables.some((name) => text.includes(name));
  }

  /** So that a commit does not cost a look at every document of the repository. */
  private withinReach({ resources }: Layer, naming: Naming): Resource[] {
    const { keys, edited, variables } = this.focus;
    if (variables.length > 0) return resources;
    const sought = new Set([...keys, ...edited.keys(), ...naming.patched]);
    const stamp = this.stampOf(naming);
    return resources.filter((resource) => meet(sought, this.handlesOf(resource, naming, stamp)));
  }

  private stampOf({ prefix, suffix, namespace }: Naming): string {
    return JSON.stringify([prefix, suffix, namespace, this.finish.id]);
  }

  private handlesOf(resource: Resource, naming: Naming, stamp: string): Set<string> {
    const known = handles.get(resource);
    if (known?.stamp === stamp) return known.names;
    const ofSection = ({ value }: Section) => (value === undefined ? [] : [this.keyOf(value, naming), idOf(value)]);
    const names = new Set(
      'layer' in resource
        ? this.handlesIn(resource.layer, naming)
        : [resource.file, ...resource.sections.flatMap(ofSection)],
    );
    handles.set(resource, { stamp, names });
    return names;
  }

  private handlesIn(layer: Layer, outer: Naming): string[] {
    const naming = namingIn(layer, outer);
    const stamp = this.stampOf(naming);
    return [
      ...[layer.file, ...layer.inputs.keys(), ...this.generatedBy(layer, naming)],
      ...layer.resources.flatMap((resource) => [...this.handlesOf(resource, naming, stamp)]),
      ...layer.components.flatMap((component) => this.handlesIn(component, naming)),
    ];
  }

  private generatedBy({ value }: Layer, naming: Naming): string[] {
    return listAt(value, 'configMapGenerator').map((metadata) =>
      this.keyOf({ apiVersion: 'v1', kind: 'ConfigMap', metadata }, naming),
    );
  }

  private addPatches(layer: Layer, parts: Part[], naming: Naming): void {
    for (const component of layer.components) this.addPatches(component, parts, naming);
    for (const [file, sections] of layer.inputs) {
      for (const [index, { value }] of this.kept.has(file) ? sections.entries() : []) {
        const [key, id] = [this.keyOf(value, naming), idOf(value)];
        const namespace = dig(value, 'metadata', 'namespace');
        const named = parts.filter((part) => part.key === key || idOf(part.value) === id);
        const target = named.find((part) => part.key.includes(`/${namespace}/`)) ?? named[0];
        if (target) this.parts.push({ file, index, value, key: target.key, isPatch: true });
      }
    }
  }

  private keep(file: string, sections: readonly Section[], indexes: Iterable<number>): void {
    // A file that is used twice brings what one place needs to the other too.
    if (this.kept.has(file)) this.makings = undefined;
    this.kept.set(file, { sections, indexes: new Set([...(this.kept.get(file)?.indexes ?? []), ...indexes]) });
  }

  private keyOf(value: unknown, { prefix, suffix, namespace }: Naming): string {
    const home = namespace || dig(value, 'metadata', 'namespace') || this.finish.namespace || '';
    const name = this.finish.text(`${home}/${prefix}${dig(value, 'metadata', 'name')}${suffix}`);
    return `${groupOf(String(dig(value, 'apiVersion')))}/${dig(value, 'kind')}/${name}`;
  }
}

function namingIn({ value }: Layer, outer: Naming): Naming {
  return {
    ...outer,
    prefix: outer.prefix + (value.namePrefix ?? ''),
    suffix: (value.nameSuffix ?? '') + outer.suffix,
    namespace: outer.namespace || value.namespace,
  };
}

function meet(one: Set<string>, other: Set<string>): boolean {
  if (one.size > other.size) return meet(other, one);
  for (const each of one) if (other.has(each)) return true;
  return false;
}

function idOf(document: unknown): string {
  return `${dig(document, 'kind')}/${dig(document, 'metadata', 'name')}`;
}

/** For each of its patches: the file, if the documents in that each name the object that they are for. */
const patchFilesOf = perObject(({ file, value }: Layer) =>
  listAt(value, 'patches').map((patch) => {
    const path = dig(patch, 'path');
    return typeof path === 'string' && !dig(patch, 'target') ? pathFrom(posix.dirname(file), path) : undefined;
  }),
);

/** Those documents, by `idOf`. */
const patchesOf = perObject((layer: Layer) => {
  const all = patchFilesOf(layer).flatMap((file = '') =>
    (layer.inputs.get(file) ?? []).map(({ text, value }) => ({ file, text, id: idOf(value) })),
  );
  return grouped(all, ({ id }) => id);
});

/** A digest of all else that a layer does to its objects. */
const settingsOf = perObject((layer: Layer) => {
  const byName = new Set(patchFilesOf(layer));
  const inputs = [...layer.inputs].flatMap(([file, sections]) => (byName.has(file) ? [] : [file, textOf(sections)]));
  return digestOf([layer.file, { ...layer.value, resources: undefined, bases: undefined }, inputs]);
});

const isSeparable = perObject((layer: Layer): boolean => {
  const { value } = layer;
  // A patch may then name an object by a name that no document has.
  const hasOtherNames =
    uses(layer, 'configMapGenerator') || innerOf(layer).some((each) => uses(each, 'namePrefix', 'nameSuffix'));
  // With such a table, a new name goes into the other objects that refer to the old one.
  const renamesReferences = Boolean(value.namePrefix || value.nameSuffix) && uses(layer, 'configurations', 'crds');
  return (
    !renamesReferences &&
    Object.keys(value).every((key) => SEPARABLE.has(key)) &&
    listAt(value, 'patches').every(
      (patch, at) => dig(patch, 'target') || (patchFilesOf(layer)[at] && !hasOtherNames),
    ) &&
    !mergesInto(value)
  );
});

function mergesInto(value: JsonObject): boolean {
  return GENERATORS.flatMap((key) => listAt(value, key)).some((each) => dig(each, 'behavior'));
}

function innerOf({ components, resources }: Layer): Layer[] {
  return [...components, ...resources.filter((each) => 'layer' in each).map(({ layer }) => layer)];
}

/** Of it, and of all layers in it. */
const keysIn: (layer: Layer) => Set<string> = perObject((layer: Layer) => {
  const keys = new Set(Object.keys(layer.value));
  for (const inner of innerOf(layer)) for (const key of keysIn(inner)) keys.add(key);
  return keys;
});

function uses(layer: Layer, ...keys: string[]): boolean {
  return keys.some((key) => keysIn(layer).has(key));
}
