/** The YAML files of a commit: it finds objects in them, and works a change into their text. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { refusalsOf } from '../../api/errors.js';
import type { SuppliedValue } from '../../config/git.js';
import { type Difference, differences, satisfies } from '../../kube/compare.js';
import { dig, groupOf, type KubeObject, nameOf } from '../../kube/objects.js';
import { formatPointer, type Path, parsePointer, startsWith, withValueAt } from '../../kube/paths.js';
import { parseYamlDocuments, splitDocuments } from '../../lib/text/yaml.js';
import { lineEndOf, withValue } from '../../lib/text/yaml-edit.js';
import { type Change, patched, type Update } from './change.js';
import type { Includers } from './includers.js';

/** One YAML document with the comments around it. `value` is absent where it is empty or is not YAML, as a chart is. */
export interface Section {
  readonly text: string;
  readonly value?: unknown;
}

interface Place {
  file: string;
  index: number;
  value: unknown;
}

interface Source {
  /** Names the folder for people. */
  where: string;
  /** Objects are looked for only below it. */
  path: string;
  values: SuppliedValue[];
  includers: Includers;
  /** Other clusters, and their folders in the same branch. */
  neighbours: { name: string; path: string }[];
}

const refusal = refusalsOf('git');
const NAME_IT =
  "If Helm or Kustomize supplies it, name its file and key under git.values in the worker's configuration.";

export function sectionsOf(text: string, file: string): Section[] {
  return splitDocuments(text, file).map((section) => {
    try {
      const [value, another] = parseYamlDocuments(section, file);
      return { text: section, value: another ? undefined : value };
    } catch {
      return { text: section };
    }
  });
}

export class Manifests {
  constructor(
    private readonly files: ReadonlyMap<string, readonly Section[]>,
    private readonly source: Source,
  ) {}

  /** With `exactly`, a document that leaves its namespace to Kustomize or Flux does not count. */
  has(object: KubeObject, exactly = false): boolean {
    return this.placesOf(object, exactly).length > 0 || this.suppliedValuesOf(object).length > 0;
  }

  /** A chart renders it, so only the fields that the configuration names can be changed. */
  hasOnlyValuesOf(object: KubeObject): boolean {
    return this.has(object) && this.placesOf(object).length === 0;
  }

  /** The files afterwards. Where they have the change already, they stay as they are. */
  with({ copies = [], updates, removals = [] }: Change): Manifests {
    const draft = new Manifests(new Map(this.files), this.source);
    for (const { model, copy } of copies) draft.add(model, copy);
    for (const update of updates) draft.update(update);
    for (const object of removals) draft.remove(object);
    return draft;
  }

  /** The text of each file that differs from an earlier state. */
  changedSince(earlier: Manifests): Map<string, string> {
    const changed = [...this.files].filter(([file, sections]) => sections !== earlier.files.get(file));
    return new Map(changed.map(([file, sections]) => [file, sections.map(({ text }) => text).join('')]));
  }

  private update({ live, patch, aliases = [] }: Update): void {
    const wanted = patched(live, patch);
    for (const field of differences(live, wanted)) {
      const what = `${formatPointer(field.path)} of ${nameOf(live)}`;
      const spellings = spellingsOf(field.path, aliases);
      const supplied = this.suppliedValuesOf(live).flatMap(({ field: mapped, file, key }) => {
        const prefix = parsePointer(mapped, wanted);
        const path = spellings.find((each) => startsWith(each, prefix));
        return path ? { file, key, below: path.slice(prefix.length) } : [];
      });
      for (const { file, key, below } of supplied) {
        const holders = this.placesIn(file).filter(
          ({ value }) => valueAt(value, parsePointer(key, value)) !== undefined,
        );
        const missing = `${file} has no ${key}, which git.values names for ${what}.`;
        const holder = this.only(holders, what, missing, 'Correct git.values.');
        this.write(holder, [...parsePointer(key, holder.value), ...below], field, what);
      }
      if (supplied.length === 0) this.writeInObject(live, wanted, field, spellings, what);
    }
  }

  private writeInObject(live: KubeObject, wanted: KubeObject, field: Difference, spellings: Path[], what: string) {
    const places = this.placesOf(live);
    const holders = places.flatMap((place) => {
      const path = spellings.find((each) => valueAt(place.value, each) !== undefined);
      return path ? { ...place, path } : [];
    });
    if (holders.length > 0) {
      const holder = this.only(holders, what, '', NAME_IT);
      return this.write(holder, holder.path, field, what);
    }
    if (field.after === undefined && places.length > 0) return;
    const place = this.only(places, nameOf(live), `${nameOf(live)} is not in ${this.source.where}.`, NAME_IT);
    // Cluster API fills in a variable's default, so a file may lack one that the cluster has.
    const list = field.path.findIndex((key) => key === 'variables' || key === 'overrides');
    if (field.before !== undefined && list < 0)
      throw refusal(`${place.file} does not set ${what}, so something else supplies it.`, NAME_IT);
    if (spellings.length > 1 && dig(place.value, 'apiVersion') !== live.apiVersion)
      throw refusal(`${what} has another name in the API version of ${place.file}.`, `Write it in ${live.apiVersion}.`);
    const item = field.path.slice(0, field.path.indexOf('value', list));
    const isNewVariable = list >= 0 && field.path.includes('value', list) && !valueAt(place.value, item);
    const path = isNewVariable ? item : field.path;
    this.rewrite(place, withValueAt(place.value, path, valueAt(wanted, path)), what);
  }

  private write(place: Place, path: Path, { before, after }: Difference, what: string): void {
    const written = unlessEmpty(valueAt(place.value, path));
    // Charts and Cluster API's webhooks put a "v" before a version that has none.
    const bare = (value: unknown) => (typeof value === 'string' ? value.replace(/^v(?=\d+\.\d+\.\d)/, '') : value);
    if (isDeepStrictEqual(bare(written), bare(unlessEmpty(after)))) return;
    const isBare = written !== before && written === bare(before);
    if (!isBare && written !== undefined && (before === undefined || !satisfies(before, written))) {
      throw refusal(
        `${place.file} has another value for ${what} than the cluster has, or than the plan wants.`,
        `If it is a change that has not arrived yet, wait for it or revert it. ${NAME_IT}`,
      );
    }
    this.rewrite(place, withValueAt(place.value, path, isBare ? bare(after) : after), what);
  }

  private add(model: KubeObject, copy: KubeObject): void {
    if (this.placesOf(copy).length > 0) return;
    const { name } = model.metadata;
    const missing = `${nameOf(model)} is not in ${this.source.where}, so no new template can be put beside it.`;
    const place = this.only(this.placesOf(model), nameOf(model), missing, 'Keep it there as plain YAML.');
    const patcher = this.places.find(
      ({ value }) => dig(value, 'kind') === 'Kustomization' && isPatchTarget(value, model),
    );
    if (patcher) {
      const message = `${patcher.file} patches ${model.kind} ${name} by name, and would not patch a new template.`;
      throw refusal(message, "Move that patch's fields into the template.");
    }
    if (place.file.endsWith('.json'))
      throw refusal(`${place.file} is JSON, and cannot take a second template.`, 'Keep it there as YAML.');
    for (const { path, before: live } of differences({ spec: model.spec }, { spec: copy.spec })) {
      const written = unlessEmpty(valueAt(place.value, path));
      if (written === undefined || satisfies(live, written)) continue;
      const message = `${place.file} has another value for ${formatPointer(path)} of ${nameOf(model)} than the cluster has.`;
      throw refusal(message, 'If a patch or a substitution supplies it, write it into the template.');
    }
    // Of the copy's metadata, only its name and pawl's marks are for the file; the rest belongs to the cluster.
    const before = { metadata: { name, labels: {}, annotations: {} }, spec: model.spec };
    const { labels, annotations } = copy.metadata;
    const metadata = { name: copy.metadata.name, labels: marksIn(labels), annotations: marksIn(annotations) };
    const value = [...differences(before, { metadata, spec: copy.spec })].reduce(
      (result, { path, after }) => withValueAt(result, path, after),
      place.value,
    );
    const sections = this.files.get(place.file) ?? [];
    const { text } = sections[place.index] as Section;
    const end = lineEndOf(text);
    const body = this.textFor(place, value, nameOf(copy)).replace(/^\uFEFF/, '');
    const opened = /^---(\s|$)/.test(body) ? body : `---${end}${body}`;
    const pair = [
      { text: text.endsWith('\n') ? text : text + end, value: place.value },
      { text: opened, value },
    ];
    this.replace(place, pair);
  }

  /** Not where it is shared or still named, nor where a file would be left empty, which a kustomization may refuse. */
  private remove(object: KubeObject): void {
    const [place, another] = this.placesOf(object);
    if (!place || another || this.placesIn(place.file).length < 2 || this.sharingOf(place.file)) return;
    const isReference = (value: unknown): boolean =>
      typeof value === 'object' &&
      value !== null &&
      ((dig(value, 'kind') === object.kind && dig(value, 'name') === object.metadata.name) ||
        Object.values(value).some(isReference));
    if (!this.places.some(({ value }) => isReference(value))) this.replace(place, []);
  }

  private rewrite(place: Place, value: unknown, what: string): void {
    this.replace(place, [{ text: this.textFor(place, value, what), value }]);
  }

  private textFor({ file, index, value: before }: Place, after: unknown, what: string): string {
    if (dig(before, 'sops')) throw refusal(`${file} is encrypted with SOPS.`, `Keep ${what} in a file that is not.`);
    const text = withValue(this.files.get(file)?.[index]?.text ?? '', before, after);
    if (text !== undefined) return text;
    const message = `${what} cannot be changed in ${file} without changing something else.`;
    throw refusal(message, 'If a YAML anchor shares it, write the value out in each place.');
  }

  private replace({ file, index }: Place, sections: Section[]): void {
    const shared = this.sharingOf(file);
    if (shared) throw shared;
    (this.files as Map<string, Section[]>).set(file, (this.files.get(file) ?? []).toSpliced(index, 1, ...sections));
  }

  /** The refusal of a file whose edit would change more than this cluster. */
  private sharingOf(file: string): Error | undefined {
    const { includers, neighbours, path } = this.source;
    const sharers = includers.sharersOf(file).slice(0, 5).join(' and ');
    if (sharers) {
      return refusal(
        `${file} is shared by ${sharers}, so an edit there could change other clusters too.`,
        'Give this cluster a copy or a patch of its own, and let git.path name the folder with that.',
      );
    }
    // Of two folders that hold a file, it belongs to the inner one.
    const neighbour = neighbours.find(
      (each) => isBelow(file, each.path) && !(isBelow(file, path) && path.length > each.path.length),
    );
    return (
      neighbour &&
      refusal(
        `${file} is in the git.path of the cluster "${neighbour.name}", so an edit there could change that one too.`,
        "Give each cluster a folder of its own in the worker's configuration.",
      )
    );
  }

  private only<Found extends Place>(places: Found[], what: string, missing: string, remedy: string): Found {
    const [first, second] = places;
    if (!first) throw refusal(missing, remedy);
    if (!second) return first;
    const files = [...new Set(places.map(({ file }) => file))].slice(0, 5).join(' and ');
    throw refusal(
      `${what} is written more than once, in ${files}.`,
      "Narrow git.path in the worker's configuration, or name the file and key that count under git.values.",
    );
  }

  private suppliedValuesOf({ kind, metadata }: KubeObject): SuppliedValue[] {
    return this.source.values.filter(
      (each) => each.kind === kind && each.namespace === metadata.namespace && each.name === metadata.name,
    );
  }

  private placesOf({ apiVersion, kind, metadata }: KubeObject, exactly = false): Place[] {
    const named = this.places.filter(
      ({ value }) =>
        dig(value, 'kind') === kind &&
        dig(value, 'metadata', 'name') === metadata.name &&
        groupOf(String(dig(value, 'apiVersion'))) === groupOf(apiVersion),
    );
    const writtenIn = ({ value }: Place) => dig(value, 'metadata', 'namespace');
    const within = (namespace: unknown) =>
      named.filter((place) => this.source.includers.namespaceOf(place.file, writtenIn(place)) === namespace);
    const exact = within(metadata.namespace);
    if (exactly) return exact.filter(writtenIn);
    return exact.length > 0 ? exact : within(undefined);
  }

  private get places(): Place[] {
    return [...this.files.keys()].flatMap((file) => (isBelow(file, this.source.path) ? this.placesIn(file) : []));
  }

  private placesIn(file: string): Place[] {
    return (this.files.get(file) ?? []).flatMap(({ value }, index) => (value ? { file, index, value } : []));
  }
}

/** A field that a file leaves empty is absent. */
function valueAt(document: unknown, path: Path): unknown {
  return dig(document, ...path) ?? undefined;
}

function isBelow(file: string, path: string): boolean {
  return path === '' || file === path || file.startsWith(`${path}/`);
}

function spellingsOf(path: Path, aliases: Path[][]): Path[] {
  const others = aliases.flatMap((names) => {
    const own = names.find((name) => startsWith(path, name));
    return own ? names.filter((name) => name !== own).map((name) => [...name, ...path.slice(own.length)]) : [];
  });
  return [path, ...others];
}

/** The API server drops an empty map or list that a file may have. */
function unlessEmpty(value: unknown): unknown {
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0 ? undefined : value;
}

function marksIn(entries: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => key.startsWith('pawl.dev/')));
}

function isPatchTarget(kustomization: unknown, { kind, metadata }: KubeObject): boolean {
  const patches = [['patches'], ['patchesJson6902'], ['spec', 'patches']].flatMap((path) =>
    dig(kustomization, ...path),
  );
  return patches.some((each) => {
    const text = JSON.stringify(each ?? '');
    return text.includes(kind) && text.split(/\\n|[^\w.-]/).includes(metadata.name);
  });
}
