/** Works a change into the documents of a commit. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { SuppliedValue } from '../../config/git.js';
import { type Difference, satisfies } from '../../kube/compare.js';
import { dig, type KubeObject, keyOf, nameOf } from '../../kube/objects.js';
import { formatPointer, type Path, parsePointer, startsWith } from '../../kube/paths.js';
import { lineEndOf } from '../../lib/text/yaml-edit.js';
import type { Change } from './change.js';
import { type Document, Documents } from './documents.js';
import {
  copyOf,
  type Field,
  fieldsOf,
  fieldsOfCopy,
  NAME_IT,
  placeIn,
  respelt,
  suppliedElsewhere,
  valueAt,
  withAdded,
  withChanged,
} from './fields.js';
import { mapTexts, type Origin } from './render/trace.js';
import { isBelow, type Section } from './sections.js';

/** What a rendering has shown of an object. Without one, only a document with its name and its values will do. */
export interface Sight {
  rendered: KubeObject;
  /** All that was rendered with it, by `keyOf`. */
  objects: ReadonlyMap<string, KubeObject>;
  /** Its own, and then its patches. */
  documents: Document[];
  /** By a field's `what`. */
  origins: Map<string, Origin>;
  /** What Flux fills in from Secrets. */
  secrets: string[];
}

/** A shorter text is found by chance. */
const SHORTEST_SECRET = 6;
const WIDEN = "If it is in another folder, let git.path in the worker's configuration hold that.";

export class Manifests extends Documents {
  /** The files afterwards. Where they have the change already, they stay as they are. `sights` go by `keyOf`. */
  with({ copies = [], updates, removals = [] }: Change, sights: ReadonlyMap<string, Sight> = new Map()): Manifests {
    const draft = new Manifests(new Map(this.files), this.source, this);
    const added = copies.flatMap(({ model, copy }) => this.copied(model, copy, sights.get(keyOf(model))));
    const moved = updates.flatMap((update) =>
      fieldsOf(update).flatMap((field) => draft.update(field, sights.get(keyOf(update.live)))),
    );
    if (moved.length > 0 && draft.filesChangedSince(this).length > 0) this.assertUnshared(moved);
    // From the end, since each moves the documents after it.
    for (const { model, copy } of added.sort((a, b) => b.model.index - a.model.index)) draft.insert(model, copy);
    for (const object of removals) draft.remove(object, sights.get(keyOf(object)));
    return draft;
  }

  /** Says which of the configured values it has used. */
  private update(field: Field, sight: Sight | undefined): SuppliedValue[] {
    const { what, wanted, spellings, before, after } = field;
    const supplied = this.suppliedValuesOf(wanted).flatMap((entry) => {
      const prefix = parsePointer(entry.field, wanted);
      const path = spellings.find((each) => startsWith(each, prefix));
      return path ? { entry, below: path.slice(prefix.length) } : [];
    });
    for (const { entry, below } of supplied) {
      const { file, key } = entry;
      const holders = this.documentsIn(file).filter(
        ({ value }) => valueAt(value, parsePointer(key, value)) !== undefined,
      );
      const holder = this.atMostOne(holders, what);
      const missing = say`${{ file }} has no ${{ key }}, which git.values names for ${{ what }}.`;
      if (!holder) throw refusal('git/no-supplied-value', missing, 'Correct git.values.');
      const place = { path: [...parsePointer(key, holder.value), ...below], before, after };
      this.editing(holder, place.path, () => this.rewrite(holder, withChanged(holder.value, place, file, what), what));
    }
    const origin = sight?.origins.get(what);
    if (supplied.length === 0 && origin) this.writeAt(origin, field);
    else if (supplied.length === 0) this.writeInObject(field, sight);
    return supplied.map(({ entry }) => entry);
  }

  private writeInObject(field: Field, sight: Sight | undefined): void {
    const { what, wanted, after, path } = field;
    const rendered = sight && placeIn(sight.rendered, field);
    if (sight && (rendered ? satisfiedBy(sight.rendered, rendered, what) : after === undefined)) return;
    const documents = this.documentsFor(wanted, sight);
    const write = (document: Document, at: Path, edited: () => unknown) =>
      this.editing(document, at, () => {
        const value = edited();
        assertNoSecret(document, value, [field], sight);
        this.rewrite(document, value, what);
      });
    const holders = documents.flatMap((document) => {
      const place = placeIn(document.value, field);
      return place ? { ...document, place } : [];
    });
    this.atMostOne(sight ? ownOf(documents) : holders, what);
    // The last patch wins, and brings a list whole. What is taken out of a map must go from all.
    const inList = path.findIndex((key) => typeof key !== 'string');
    for (const { place, ...holder } of holders.slice(after === undefined && inList < 0 ? 0 : -1))
      write(holder, place.path, () => withChanged(holder.value, place, holder.file, what, Boolean(sight)));
    if (holders.length > 0) return;
    const hasList = ({ value }: Document) => inList > 0 && valueAt(value, path.slice(0, inList)) !== undefined;
    const document = documents.findLast(hasList) ?? documents.at(-1);
    if (!document) throw refusal('git/no-object', say`${this.absent(wanted)}.`, `${WIDEN} ${NAME_IT}`);
    if (!rendered && after !== undefined) this.atMostOne(ownOf(documents), nameOf(wanted));
    write(document, path, () => {
      if (rendered) throw suppliedElsewhere(document.file, what);
      return withAdded(document.value, field, document.file);
    });
  }

  private writeAt({ file, index, pointer }: Origin, { what, before, after }: Field): void {
    if (!isBelow(file, this.source.path)) {
      const text = say`${{ what }} comes from ${{ file }}, which is not in ${{ repository: this.source.where }}.`;
      const remedy = "Name its file and key under git.values in the worker's configuration, or let git.path hold it.";
      throw refusal('git/outside-path', this.at({ file, index }, text), remedy);
    }
    const value = this.files.get(file)?.[index]?.value;
    const change = (text: string, at: string) =>
      (at === pointer && respelt(text, String(before), String(after))) || text;
    const document = { file, index, value };
    this.editing(document, parsePointer(pointer, value), () => this.rewrite(document, mapTexts(value, change), what));
  }

  /** A key that also feeds a field which this commit does not move would move that one too early, or for good. */
  private assertUnshared(moved: SuppliedValue[]): void {
    for (const { file, key } of moved) {
      const other = this.source.values.find((each) => each.file === file && each.key === key && !moved.includes(each));
      if (!other) continue;
      const text = say`${{ key }} in ${{ file }} also gives ${{ field: other.field }} to ${{ object: nameOf({ ...other, apiVersion: '' }) }}, which must not change in the same commit.`;
      throw refusal('git/shared-key', text, 'Give each of the two a key of its own, there and under git.values.');
    }
  }

  /** The model's document and its patches, each with its copy. */
  private copied(model: KubeObject, copy: KubeObject, sight: Sight | undefined): { model: Document; copy: Section }[] {
    if (sight ? sight.objects.has(keyOf(copy)) : this.documentsOf(copy).length > 0) return [];
    const documents = this.documentsFor(model, sight);
    const missing = say`${this.absent(model)}, so no new template can be put beside it.`;
    if (!this.atMostOne(ownOf(documents), nameOf(model)))
      throw refusal('git/no-template', missing, `Keep it there as plain YAML. ${WIDEN}`);

    const patcher = sight ? undefined : this.documents.find(({ value }) => patchesByName(value, model));
    if (patcher) {
      const message = say`${{ file: patcher.file }} patches ${{ kind: model.kind }} ${{ name: model.metadata.name }} by name, and would not patch a new template.`;
      throw refusal(
        'git/patched-by-name',
        this.at(patcher, message, ['patches']),
        "Move that patch's fields into the template.",
      );
    }
    const fields = fieldsOfCopy(model, copy);
    return documents.map((document) => {
      const { file, value, isPatch } = document;
      if (file.endsWith('.json'))
        throw refusal(
          'git/json',
          say`${{ file }} is JSON, and cannot take a second template.`,
          'Keep it there as YAML.',
        );
      const admit = (written: unknown, { path, before }: Field) => {
        // One word may be a default. A script or a list that the file lacks may come from something encrypted.
        const isWord = typeof before !== 'object' && !/\s/.test(String(before));
        if (sight || path[0] !== 'spec' || (written === undefined ? isWord : satisfies(before, written))) return;
        const message = say`${{ file }} has another value for ${{ field: formatPointer(path) }} of ${{ object: nameOf(model) }} than the live object has.`;
        const remedy = 'If a patch or a substitution supplies it, write it into the template.';
        throw refusal('git/other-template-value', this.at(document, message, path), remedy);
      };
      const own = isPatch ? fields.filter((field) => placeIn(value, field)) : fields;
      const copied = copyOf(value, own, admit);
      const text = this.editing(document, [], () => {
        assertNoSecret(document, copied, own, sight);
        return this.textFor(document, copied, nameOf(copy)).replace(/^\uFEFF/, '');
      });
      const opened = /^---(\s|$)/.test(text) ? text : `---${lineEndOf(text)}${text}`;
      return { model: document, copy: { text: opened, value: copied } };
    });
  }

  private insert(after: Document, copy: Section): void {
    const sections = this.files.get(after.file) ?? [];
    const ended = (section: Section) =>
      section.text.endsWith('\n') ? section : { ...section, text: section.text + lineEndOf(section.text) };
    this.replace(after, [
      ended(sections[after.index] as Section),
      after.index < sections.length - 1 ? ended(copy) : copy,
    ]);
  }

  /** Not where it is shared or still named, nor where a file would be left empty, which a kustomization may refuse. */
  private remove(object: KubeObject, sight: Sight | undefined): void {
    const documents = this.documentsFor(object, sight);
    const isLast = ({ file }: Document) =>
      this.documentsIn(file).length <= documents.filter((each) => each.file === file).length;
    if ((!sight && documents.length > 1) || documents.some((each) => isLast(each) || this.sharingOf(each.file))) return;
    const names = [object.metadata.name, ...documents.map(({ value }) => dig(value, 'metadata', 'name'))];
    const isReference = (value: unknown): boolean =>
      typeof value === 'object' &&
      value !== null &&
      ((dig(value, 'kind') === object.kind && names.includes(dig(value, 'name'))) ||
        Object.values(value).some(isReference));
    if (this.documents.some(({ value }) => isReference(value))) return;
    for (const document of documents.sort((a, b) => b.index - a.index)) this.replace(document, []);
  }

  private atMostOne<Found extends Document>(documents: Found[], what: string): Found | undefined {
    const [first, second] = documents;
    if (!second) return first;
    const files = [...new Set(documents.map(({ file }) => file))].slice(0, 5).join(' and ');
    const remedy =
      "Narrow git.path in the worker's configuration, or name the file and key that count under git.values.";
    throw refusal(
      'git/written-twice',
      this.at(second, say`${{ what }} is written more than once, in ${{ files }}.`),
      remedy,
    );
  }

  /** As they are now, and only those that may be edited. */
  private documentsFor(object: KubeObject, sight: Sight | undefined): Document[] {
    const documents =
      sight?.documents.filter(({ file }) => isBelow(file, this.source.path)) ?? this.documentsOf(object);
    return documents.map((each) => ({ ...each, value: this.files.get(each.file)?.[each.index]?.value }));
  }
}

/** A field's new value is made from the live one, in which Flux has filled in its variables. */
function assertNoSecret({ file, value }: Document, next: unknown, fields: Field[], sight: Sight | undefined): void {
  const holds = (holder: unknown, secret: string) =>
    JSON.stringify(holder ?? '').includes(JSON.stringify(secret).slice(1, -1));
  const added = (sight?.secrets ?? []).filter(
    (secret) => secret.length >= SHORTEST_SECRET && holds(dig(next, 'spec'), secret) && !holds(value, secret),
  );
  const field = fields.find(({ path, before }) => path[0] === 'spec' && added.some((secret) => holds(before, secret)));
  if (!field) return;
  const text = say`A part of ${{ what: field.what }} comes from a Secret, which pawl does not write into ${{ file }}.`;
  throw refusal('git/secret-value', text, 'Keep that part in a field of its own, or make that edit by hand first.');
}

function patchesByName(kustomization: unknown, { kind, metadata }: KubeObject): boolean {
  if (dig(kustomization, 'kind') !== 'Kustomization') return false;
  const patches = [['patches'], ['patchesJson6902'], ['spec', 'patches']].flatMap((path) =>
    dig(kustomization, ...path),
  );
  return patches.some((each) => {
    const text = JSON.stringify(each ?? '');
    return text.includes(kind) && text.split(/\\n|[^\w.-]/).includes(metadata.name);
  });
}

function ownOf(documents: Document[]): Document[] {
  return documents.filter(({ isPatch }) => !isPatch);
}

function satisfiedBy(rendered: KubeObject, place: Difference, what: string): boolean {
  return isDeepStrictEqual(withChanged(rendered, place, 'Git', what), rendered);
}
