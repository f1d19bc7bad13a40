/** Says in which line of a file a fault is. The file is read for that only once there is a fault, and is never quoted. */
import { createRequire } from 'node:module';
import type * as Yaml from 'yaml';
import { type Cause, Refusal } from '../../api/errors.js';
import { type Sentence, say, type Text } from '../../api/reasons.js';
import { isJsonObject } from '../json.js';
import { lineAt } from './decode.js';
import { filledDocuments } from './yaml.js';

/** Keys and indexes, or the same with dots between them, as messages have it. `*` is whichever key comes first. */
export type Where = string | readonly PropertyKey[];

export interface LineOptions {
  /** For a format other than YAML and JSON. */
  parse?(text: string): unknown;
  ignoreCase?: boolean;
}

/** Past these a message goes without its line, which would take seconds to find. */
const LONGEST_DOCUMENT = 1_000_000;
const MOST_REPARSED = 4_000_000;
const MOST_MERGES = 100;

const origins = new WeakMap<object, Lines>();

/** Loading it takes as long as reading a configuration does, and callers cannot wait for an import. */
const yaml = (): typeof Yaml => createRequire(import.meta.url)('yaml');

export class Lines {
  private readonly parsed = new Map<number, Yaml.Document.Parsed>();

  constructor(
    readonly source: string,
    private readonly text: string,
    private readonly options: LineOptions = {},
  ) {}

  /** Those of the file that `keep` says a value is from. */
  static of(value: object): Lines {
    return origins.get(value) ?? new Lines('', '');
  }

  keep<Value extends object>(value: Value): Value {
    origins.set(value, this);
    return value;
  }

  /** The sentence, and where to look. `document` counts those that are not empty, from 0. */
  at(where: Where | undefined, text: Text, document = 0): Sentence {
    return withLine(text, this.source, where === undefined ? undefined : this.find(where, document));
  }

  /** Runs a check of the file's content, such as `parseInput`, and adds the lines to its refusal. */
  checking<Result>(check: () => Result, whereIs = schemaPathOf): Result {
    try {
      return check();
    } catch (error) {
      throw this.explain(error, whereIs);
    }
  }

  /** A refusal of the same class, with a line for each cause that `whereIs` can place. Any other error as it is. */
  explain(error: unknown, whereIs = schemaPathOf): unknown {
    if (!(error instanceof Refusal)) return error;
    return new (error.constructor as typeof Refusal)(this.causes(error.causes, whereIs));
  }

  causes(causes: Cause[], whereIs = schemaPathOf): Cause[] {
    return causes.map((cause) => (cause.facts?.line ? cause : { ...cause, ...this.at(whereIs(cause), cause) }));
  }

  /** Of what is there or else of the nearest thing around it. Nothing where the file has no part of the path. */
  find(where: Where, document = 0): number | undefined {
    const path = typeof where === 'string' ? where.split(/[.[\]]+/).filter(Boolean) : where.map(String);
    const { parse } = this.options;
    return parse ? this.inStatements(path, parse) : this.inYaml(path, document);
  }

  private inYaml(path: string[], nth: number): number | undefined {
    const section = [...filledDocuments(this.text, this.source)][nth];
    if (!section || section.text.length > LONGEST_DOCUMENT) return undefined;
    const document =
      this.parsed.get(nth) ?? yaml().parseDocument(section.text, { schema: 'failsafe', uniqueKeys: false });
    this.parsed.set(nth, document);
    const offset = this.offsetIn(document, path);
    return offset === undefined ? undefined : lineAt(this.text, section.offset + offset);
  }

  private offsetIn(document: Yaml.Document.Parsed, path: string[]): number | undefined {
    let node: unknown = document.contents;
    let offset = path.length === 0 ? document.contents?.range[0] : undefined;
    for (let rest = path; rest.length > 0; ) {
      const step = this.stepInto(entriesOf(node, document), rest);
      if (!step) break;
      rest = step.rest;
      [node, offset] = [step.value.node, step.value.offset ?? offset];
    }
    return offset;
  }

  /** These parsers keep no positions, so this looks for the shortest start of the file that has the path. */
  private inStatements(path: string[], parse: (text: string) => unknown): number | undefined {
    const lines = this.text.split('\n');
    let budget = MOST_REPARSED;
    const depthUpTo = (last: number) => {
      // A statement may go on for some lines.
      for (let count = last; count <= lines.length && budget > 0; count++) {
        const text = lines.slice(0, count).join('\n');
        budget -= text.length;
        try {
          return this.depthIn(parse(text), path);
        } catch {}
      }
      return 0;
    };
    const depth = depthUpTo(lines.length);
    let [low, high] = [1, lines.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (depthUpTo(middle) === depth) high = middle;
      else low = middle + 1;
    }
    return depth > 0 && budget > 0 ? low : undefined;
  }

  private depthIn(value: unknown, path: string[]): number {
    const step = this.stepInto(isJsonObject(value) || Array.isArray(value) ? Object.entries(value) : [], path);
    return step ? path.length - step.rest.length + this.depthIn(step.value, step.rest) : 0;
  }

  /** A key with dots, such as a label, takes several parts of a path. Of equal keys the last counts. */
  private stepInto<Value>(entries: [string, Value][], path: string[]): { value: Value; rest: string[] } | undefined {
    const plain = (key: string) => (this.options.ignoreCase ? key.toLowerCase() : key);
    const values = new Map(entries.map(([key, value]) => [plain(key), value]));
    for (let taken = path.length; taken > 0; taken--) {
      const key = plain(path.slice(0, taken).join('.'));
      const value = values.get(key) ?? (key === '*' ? entries[0]?.[1] : undefined);
      if (value !== undefined) return { value, rest: path.slice(taken) };
    }
    return undefined;
  }
}

type Entry = [key: string, { node: unknown; offset: number | undefined }];

/** What is merged in comes before what overrides it. An alias leads to where its value is written. */
function entriesOf(written: unknown, document: Yaml.Document.Parsed, left = { merges: MOST_MERGES }): Entry[] {
  const { isAlias, isMap, isNode, isScalar, isSeq } = yaml();
  const resolved = (each: unknown) => (isAlias(each) ? each.resolve(document) : each);
  const offsetOf = (each: unknown) => (isNode(each) ? each.range?.[0] : undefined);
  const node = resolved(written);
  if (isSeq(node)) return node.items.map((item, index) => [String(index), { node: item, offset: offsetOf(item) }]);
  if (!isMap(node) || left.merges-- <= 0) return [];
  const own = node.items.map(({ key, value }): Entry => {
    const name = resolved(key);
    return [String(isScalar(name) ? name.value : name), { node: value, offset: offsetOf(key) }];
  });
  const merged = own.flatMap(([key, { node: value }]) => {
    const sources = key === '<<' ? resolved(value) : undefined;
    return isSeq(sources) ? sources.items.toReversed() : (sources ?? []);
  });
  return [...merged.flatMap((each) => entriesOf(each, document, left)), ...own];
}

export function withLine(text: Text, file: string, line: number | undefined): Sentence {
  const sentence = say`${text}`;
  if (line === undefined) return sentence;
  const of = sentence.message.includes(file) ? '' : ` of ${file}`;
  return say`${sentence} See line ${{ line, file }}${of}.`;
}

/** Where a cause of `parseInput` is. A key that the top level lacks is placed at its start. */
export function schemaPathOf({ code, facts }: Cause): Where | undefined {
  const path = String(facts?.path ?? '');
  if (code === 'input/missing-key') return path.replace(/\.?[^.]*$/, '');
  return code === 'input/unknown-key' || (code === 'input/invalid' && path) ? path : undefined;
}

/** For a check of only that part of a file. */
export function below(part: string): (cause: Cause) => Where | undefined {
  return (cause) => (cause.check === 'input' ? `${part}.${String(schemaPathOf(cause) ?? '')}` : undefined);
}
