/** The YAML files of a commit: it finds objects in them, and works a change into their text. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { refusal } from '../../api/errors.js';
import { type Sentence, say } from '../../api/reasons.js';
import type { SuppliedValue } from '../../config/git.js';
import { type Difference, differences, satisfies } from '../../kube/compare.js';
import { dig, groupOf, type KubeObject, nameOf } from '../../kube/objects.js';
import { formatPointer, type Path, parsePointer, startsWith, withValueAt } from '../../kube/paths.js';
import { parseYamlDocuments, splitDocuments } from '../../lib/text/yaml.js';
import { lineEndOf, withValue } from '../../lib/text/yaml-edit.js';
import { type Change, patched, type Update } from './change.js';
import type { IncludeGraph } from './include-graph.js';

/** One YAML document with the comments around it. `value` is absent where it is empty or is not YAML, as a chart is. */
export interface Section {
  readonly text: string;
  readonly value?: unknown;
}

interface Document {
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
  includeGraph: IncludeGraph;
  /** Other clusters, and their folders in the same branch. */
  neighbours: { name: string; path: string }[];
}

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
    return this.documentsOf(object, exactly).length > 0 || this.suppliedValuesOf(object).length > 0;
  }

  /** A chart renders it, so only the fields that the configuration names can be changed. */
  hasOnlyValuesOf(object: KubeObject): boolean {
    return this.has(object) && this.documentsOf(object).length === 0;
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
        const holders = this.documentsIn(file).filter(
          ({ value }) => valueAt(value, parsePointer(key, value)) !== undefined,
        );
        const holder = atMostOne(holders, what);
        const missing = say`${{ file }} has no ${{ key }}, which git.values names for ${{ what }}.`;
        if (!holder) throw refusal('git/no-supplied-value', missing, 'Correct git.values.');
        this.write(holder, [...parsePointer(key, holder.value), ...below], field, what);
      }
      if (supplied.length === 0) this.writeInObject(live, wanted, field, spellings, what);
    }
  }

  private writeInObject(live: KubeObject, wanted: KubeObject, field: Difference, spellings: Path[], what: string) {
    const documents = this.documentsOf(live);
    const holders = documents.flatMap((document) => {
      const path = spellings.find((each) => valueAt(document.value, each) !== undefined);
      return path ? { ...document, path } : [];
    });
    const holder = atMostOne(holders, what);
    if (holder) return this.write(holder, holder.path, field, what);
    if (field.after === undefined && documents.length > 0) return;
    const document = atMostOne(documents, nameOf(live));
    if (!document) throw refusal('git/no-object', say`${this.absent(live)}.`, NAME_IT);
    const { file } = document;
    // Cluster API fills in a variable's default, so a file may lack one that the cluster has.
    const list = field.path.findIndex((key) => key === 'variables' || key === 'overrides');
    if (field.before !== undefined && list < 0)
      throw refusal('git/no-field', say`${{ file }} does not set ${{ what }}, so something else supplies it.`, NAME_IT);
    if (spellings.length > 1 && dig(document.value, 'apiVersion') !== live.apiVersion) {
      const text = say`${{ what }} has another name in the API version of ${{ file }}.`;
      throw refusal('git/other-api-version', text, `Write it in ${live.apiVersion}.`);
    }
    const item = field.path.slice(0, field.path.indexOf('value', list));
    const isNewVariable = list >= 0 && field.path.includes('value', list) && !valueAt(document.value, item);
    const path = isNewVariable ? item : field.path;
    this.rewrite(document, withValueAt(document.value, path, valueAt(wanted, path)), what);
  }

  private write(document: Document, path: Path, { before, after }: Difference, what: string): void {
    const written = unlessEmpty(valueAt(document.value, path));
    // Charts and Cluster API's webhooks put a "v" before a version that has none.
    const bare = (value: unknown) => (typeof value === 'string' ? value.replace(/^v(?=\d+\.\d+\.\d)/, '') : value);
    if (isDeepStrictEqual(bare(written), bare(unlessEmpty(after)))) return;
    const isBare = written !== before && written === bare(before);
    if (!isBare && written !== undefined && (before === undefined || !satisfies(before, written))) {
      const text = say`${{ file: document.file }} has another value for ${{ what }} than the live object has, or than the plan wants.`;
      const remedy = `If it is a change that has not arrived yet, wait for it or revert it. ${NAME_IT}`;
      throw refusal('git/other-value', text, remedy);
    }
    this.rewrite(document, withValueAt(document.value, path, isBare ? bare(after) : after), what);
  }

  private add(model: KubeObject, copy: KubeObject): void {
    if (this.documentsOf(copy).length > 0) return;
    const { name } = model.metadata;
    const document = atMostOne(this.documentsOf(model), nameOf(model));
    const missing = say`${this.absent(model)}, so no new template can be put beside it.`;
    if (!document) throw refusal('git/no-template', missing, 'Keep it there as plain YAML.');
    const { file } = document;
    const patcher = this.documents.find(
      ({ value }) => dig(value, 'kind') === 'Kustomization' && isPatchTarget(value, model),
    );
    if (patcher) {
      const message = say`${{ file: patcher.file }} patches ${{ kind: model.kind }} ${{ name }} by name, and would not patch a new template.`;
      throw refusal('git/patched-by-name', message, "Move that patch's fields into the template.");
    }
    if (file.endsWith('.json'))
      throw refusal('git/json', say`${{ file }} is JSON, and cannot take a second template.`, 'Keep it there as YAML.');
    for (const { path, before: live } of differences({ spec: model.spec }, { spec: copy.spec })) {
      const written = unlessEmpty(valueAt(document.value, path));
      if (written === undefined || satisfies(live, written)) continue;
      const message = say`${{ file }} has another value for ${{ field: formatPointer(path) }} of ${{ object: nameOf(model) }} than the live object has.`;
      const remedy = 'If a patch or a substitution supplies it, write it into the template.';
      throw refusal('git/other-template-value', message, remedy);
    }
    // Of the copy's metadata, only its name and pawl's marks are for the file; the rest belongs to the cluster.
    const before = { metadata: { name, labels: {}, annotations: {} }, spec: model.spec };
    const { labels, annotations } = copy.metadata;
    const metadata = { name: copy.metadata.name, labels: marksIn(labels), annotations: marksIn(annotations) };
    const value = [...differences(before, { metadata, spec: copy.spec })].reduce(
      (result, { path, after }) => withValueAt(result, path, after),
      document.value,
    );
    const sections = this.files.get(document.file) ?? [];
    const { text } = sections[document.index] as Section;
    const end = lineEndOf(text);
    const body = this.textFor(document, value, nameOf(copy)).replace(/^\uFEFF/, '');
    const opened = /^---(\s|$)/.test(body) ? body : `---${end}${body}`;
    const pair = [
      { text: text.endsWith('\n') ? text : text + end, value: document.value },
      { text: opened, value },
    ];
    this.replace(document, pair);
  }

  /** Not where it is shared or still named, nor where a file would be left empty, which a kustomization may refuse. */
  private remove(object: KubeObject): void {
    const [document, another] = this.documentsOf(object);
    if (!document || another || this.documentsIn(document.file).length < 2 || this.sharingOf(document.file)) return;
    const isReference = (value: unknown): boolean =>
      typeof value === 'object' &&
      value !== null &&
      ((dig(value, 'kind') === object.kind && dig(value, 'name') === object.metadata.name) ||
        Object.values(value).some(isReference));
    if (!this.documents.some(({ value }) => isReference(value))) this.replace(document, []);
  }

  private rewrite(document: Document, value: unknown, what: string): void {
    this.replace(document, [{ text: this.textFor(document, value, what), value }]);
  }

  private textFor({ file, index, value: before }: Document, after: unknown, what: string): string {
    if (dig(before, 'sops'))
      throw refusal('git/encrypted', say`${{ file }} is encrypted with SOPS.`, `Keep ${what} in a file that is not.`);
    const text = withValue(this.files.get(file)?.[index]?.text ?? '', before, after);
    if (text !== undefined) return text;
    const message = say`${{ what }} cannot be changed in ${{ file }} without changing something else.`;
    throw refusal('git/shared-value', message, 'If a YAML anchor shares it, write the value out in each place.');
  }

  private replace({ file, index }: Document, sections: Section[]): void {
    const shared = this.sharingOf(file);
    if (shared) throw shared;
    (this.files as Map<string, Section[]>).set(file, (this.files.get(file) ?? []).toSpliced(index, 1, ...sections));
  }

  /** The refusal of a file whose edit would change more than this cluster. */
  private sharingOf(file: string): Error | undefined {
    const { includeGraph, neighbours, path } = this.source;
    const users = includeGraph.sharedBy(file).slice(0, 5).join(' and ');
    if (users) {
      const text = say`${{ file }} is shared by ${{ users }}, so an edit there could change other clusters too.`;
      const remedy = 'Give this cluster a copy or a patch of its own, and let git.path name the folder with that.';
      return refusal('git/shared-file', text, remedy);
    }
    // Of two folders that hold a file, it belongs to the inner one.
    const neighbour = neighbours.find(
      (each) => isBelow(file, each.path) && !(isBelow(file, path) && path.length > each.path.length),
    );
    if (!neighbour) return undefined;
    const text = say`${{ file }} is in the git.path of the cluster "${{ cluster: neighbour.name }}", so an edit there could change that one too.`;
    return refusal(
      'git/other-clusters-file',
      text,
      "Give each cluster a folder of its own in the worker's configuration.",
    );
  }

  private absent(object: KubeObject): Sentence {
    return say`${{ object: nameOf(object) }} is not in ${{ repository: this.source.where }}`;
  }

  private suppliedValuesOf({ kind, metadata }: KubeObject): SuppliedValue[] {
    return this.source.values.filter(
      (each) => each.kind === kind && each.namespace === metadata.namespace && each.name === metadata.name,
    );
  }

  private documentsOf({ apiVersion, kind, metadata }: KubeObject, exactly = false): Document[] {
    const named = this.documents.filter(
      ({ value }) =>
        dig(value, 'kind') === kind &&
        dig(value, 'metadata', 'name') === metadata.name &&
        groupOf(String(dig(value, 'apiVersion'))) === groupOf(apiVersion),
    );
    const writtenIn = ({ value }: Document) => dig(value, 'metadata', 'namespace');
    const within = (namespace: unknown) =>
      named.filter(
        (document) => this.source.includeGraph.namespaceOf(document.file, writtenIn(document)) === namespace,
      );
    const exact = within(metadata.namespace);
    if (exactly) return exact.filter(writtenIn);
    return exact.length > 0 ? exact : within(undefined);
  }

  private get documents(): Document[] {
    return [...this.files.keys()].flatMap((file) => (isBelow(file, this.source.path) ? this.documentsIn(file) : []));
  }

  private documentsIn(file: string): Document[] {
    return (this.files.get(file) ?? []).flatMap(({ value }, index) => (value ? { file, index, value } : []));
  }
}

/** A field that a file leaves empty is absent. */
function valueAt(document: unknown, path: Path): unknown {
  return dig(document, ...path) ?? undefined;
}

function atMostOne<Found extends Document>(documents: Found[], what: string): Found | undefined {
  if (documents.length < 2) return documents[0];
  const files = [...new Set(documents.map(({ file }) => file))].slice(0, 5).join(' and ');
  const remedy = "Narrow git.path in the worker's configuration, or name the file and key that count under git.values.";
  throw refusal('git/written-twice', say`${{ what }} is written more than once, in ${{ files }}.`, remedy);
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
