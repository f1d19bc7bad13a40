/** The YAML files of a commit: it finds documents in them, and rewrites those that are this cluster's alone. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { type Cause, Refusal, refusal } from '../../api/errors.js';
import { type Sentence, say, type Text } from '../../api/reasons.js';
import type { SuppliedValue } from '../../config/git.js';
import { dig, groupOf, type KubeObject, nameOf } from '../../kube/objects.js';
import type { Path } from '../../kube/paths.js';
import { withLine } from '../../lib/text/lines.js';
import { withValue } from '../../lib/text/yaml-edit.js';
import type { IncludeGraph } from './include-graph.js';
import { isBelow, lineIn, type Position, type Section, textOf } from './sections.js';

export interface Document extends Position {
  value: unknown;
  isPatch?: boolean;
}

interface Source {
  /** Names the folder for people. */
  where: string;
  /** Only files below it, and those of `values`, are edited. */
  path: string;
  values: SuppliedValue[];
  includeGraph: IncludeGraph;
  /** Other clusters, and their folders in the same branch. */
  neighbours: { name: string; path: string }[];
}

const WHOLE_FILE = ['git/encrypted', 'git/shared-file', 'git/other-clusters-file'];

export class Documents {
  /** As they are in Git, where `files` are being edited. */
  private readonly committed: Documents['files'];
  /** By an object's name, the files that hold it or have held it. All edits of one commit share it. */
  private readonly filesByName: Map<unknown, Set<string>>;

  constructor(
    readonly files: ReadonlyMap<string, readonly Section[]>,
    protected readonly source: Source,
    /** What `files` began as. */
    earlier?: Documents,
  ) {
    this.committed = earlier?.files ?? files;
    this.filesByName = earlier?.filesByName ?? new Map();
    for (const [file, sections] of earlier ? [] : files) this.noteNames(file, sections);
  }

  get includeGraph(): IncludeGraph {
    return this.source.includeGraph;
  }

  /** With `exactly`, a document that leaves its namespace to Kustomize or Flux does not count. */
  has(object: KubeObject, exactly = false): boolean {
    return this.documentsOf(object, exactly).length > 0 || this.suppliedValuesOf(object).length > 0;
  }

  /** Those with a document of its name. */
  filesOf(object: KubeObject): string[] {
    return this.documentsOf(object).map(({ file }) => file);
  }

  isOwn(file: string): boolean {
    return isBelow(file, this.source.path) && !this.sharingOf(file);
  }

  onlyDocumentOf(object: KubeObject): unknown {
    const [document, another] = this.documentsOf(object);
    return another ? undefined : document?.value;
  }

  suppliedValuesOf({ kind, metadata }: KubeObject): SuppliedValue[] {
    return this.source.values.filter(
      (each) => each.kind === kind && each.namespace === metadata.namespace && each.name === metadata.name,
    );
  }

  filesChangedSince(earlier: Documents): string[] {
    return [...this.files.keys()].filter((file) => this.files.get(file) !== earlier.files.get(file));
  }

  /** The text of each file that differs from an earlier state. */
  changedSince(earlier: Documents): Map<string, string> {
    return new Map(this.filesChangedSince(earlier).map((file) => [file, textOf(this.files.get(file) ?? [])]));
  }

  /** By file, the text of the sections that only one of the two has. */
  editedSince(earlier: Documents): Map<string, Set<string>> {
    const edited = (file: string) => {
      const [was, is] = [earlier, this].map(({ files }) => new Set(files.get(file)?.map(({ text }) => text)));
      return new Set([...(was ?? []), ...(is ?? [])].filter((text) => !was?.has(text) || !is?.has(text)));
    };
    return new Map(this.filesChangedSince(earlier).map((file) => [file, edited(file)]));
  }

  /** The sentence, with the line of a document or of one of its fields. */
  protected at(position: Position, text: Text, path?: Path): Sentence {
    return withLine(text, position.file, lineIn(this.committed.get(position.file) ?? [], position, path));
  }

  /** Adds that line to a refusal of the edit. */
  protected editing<Result>(position: Position, path: Path, edit: () => Result): Result {
    try {
      return edit();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // A file that is shared or encrypted is so in no one line.
      const isOfField = ({ code }: Cause) => !WHOLE_FILE.includes(code);
      throw new Refusal(
        error.causes.map((each) => (isOfField(each) ? { ...each, ...this.at(position, each, path) } : each)),
      );
    }
  }

  protected rewrite(document: Document, value: unknown, what: string): void {
    if (isDeepStrictEqual(value, document.value)) return;
    this.replace(document, [{ text: this.textFor(document, value, what), value }]);
  }

  protected textFor({ file, index, value: before }: Document, after: unknown, what: string): string {
    if (dig(before, 'sops'))
      throw refusal('git/encrypted', say`${{ file }} is encrypted with SOPS.`, `Keep ${what} in a file that is not.`);
    const text = withValue(this.files.get(file)?.[index]?.text ?? '', before, after);
    if (text !== undefined) return text;
    const message = say`${{ what }} cannot be changed in ${{ file }} without changing something else.`;
    throw refusal('git/shared-value', message, 'If a YAML anchor shares it, write the value out in each place.');
  }

  protected replace({ file, index }: Document, sections: Section[]): void {
    const shared = this.sharingOf(file);
    if (shared) throw shared;
    (this.files as Map<string, Section[]>).set(file, (this.files.get(file) ?? []).toSpliced(index, 1, ...sections));
    this.noteNames(file, sections);
  }

  private noteNames(file: string, sections: readonly Section[]): void {
    for (const { value } of isBelow(file, this.source.path) ? sections : []) {
      const name = dig(value, 'metadata', 'name');
      this.filesByName.set(name, (this.filesByName.get(name) ?? new Set<string>()).add(file));
    }
  }

  /** The refusal of a file whose edit would change more than this cluster. */
  protected sharingOf(file: string): Error | undefined {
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

  protected absent(object: KubeObject): Sentence {
    return say`${{ object: nameOf(object) }} is not in ${{ repository: this.source.where }}`;
  }

  protected documentsOf({ apiVersion, kind, metadata }: KubeObject, exactly = false): Document[] {
    const files = [...(this.filesByName.get(metadata.name) ?? [])];
    const named = files
      .flatMap((file) => this.documentsIn(file))
      .filter(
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

  protected get documents(): Document[] {
    return [...this.files.keys()].flatMap((file) => (isBelow(file, this.source.path) ? this.documentsIn(file) : []));
  }

  protected documentsIn(file: string): Document[] {
    return (this.files.get(file) ?? []).flatMap(({ value }, index) => (value ? { file, index, value } : []));
  }
}
