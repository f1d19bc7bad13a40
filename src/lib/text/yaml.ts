import { dump, type LoadOptions, loadAll, type State, YAMLException } from 'js-yaml';
import { type Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { CHECK_FILE, countOf, lineAt, MAX_LINES, MAX_TEXT_BYTES, overLimit, tooLarge } from './decode.js';
import { AS_WRITTEN_SCHEMA, KUBECTL_SCHEMA, WRITING_SCHEMA } from './yaml-schemas.js';

export interface YamlOptions {
  /** Every scalar but null stays text, so that `1.10`, `0123` and `no` are not changed by reading them. */
  asWritten?: boolean;
  /** Refuses a repeated key. Without it the last one wins, as in kubectl. */
  uniqueKeys?: boolean;
  /** Lets the caller reuse the result for a document whose text it has seen before. */
  memo?: (text: string, parse: () => ParsedSection) => ParsedSection;
}

export interface ParsedSection extends Size {
  documents: unknown[];
}

/** Spaces that web pages and word processors leave in copied text, and that YAML takes for letters. */
const NO_BREAK_SPACE = /[\u00a0\u2007\u202f]/;
const MISPLACED_SPACE = new RegExp(`(^ *|[:-])${NO_BREAK_SPACE.source}`, 'm');

const CONTENT = /^\uFEFF?(?:---[ \t]+|(?!\uFEFF|---|\.\.\.|%)[ \t]*)[^\s#]/m;

const MAX_DEPTH = 200;
const MAX_DOCUMENTS = 10_000;
/** Keys, values and list items. They, and not a file's bytes, are what takes memory and time. */
const MAX_NODES = 1_000_000;
/** How many characters all the aliases of one file may add to it. */
const MAX_ALIAS_TEXT = 8_000_000;

export interface Size {
  nodes: number;
  characters: number;
}

/** Reads YAML or JSON as kubectl does, leaving out empty documents. `source` names the file in messages. */
export function parseYamlDocuments(text: string, source: string, options: YamlOptions = {}): unknown[] {
  if (text.length > MAX_TEXT_BYTES) throw tooLarge(source);
  // Within one long text, each of these costs the parser as much as a node.
  if (text.length > MAX_LINES && countOf(text, /\n|\\|''/g) > MAX_LINES)
    throw overLimit('limit/escapes', source, `${MAX_LINES / 1e6} million lines and escapes`);
  const left = { nodes: MAX_NODES, characters: text.length + MAX_ALIAS_TEXT };
  let offset = 0;
  return splitDocuments(text, source).flatMap((section) => {
    try {
      const parse = () => parseSection(section, source, options);
      const { documents, nodes, characters } = options.memo ? options.memo(section, parse) : parse();
      left.nodes -= nodes;
      left.characters -= characters;
      if (left.nodes < 0) throw tooManyNodes(source);
      if (left.characters < 0)
        throw refusal(
          'limit/aliases',
          say`${{ source }} has aliases that add over ${MAX_ALIAS_TEXT / 1e6} million characters.`,
          CHECK_FILE,
        );
      offset += section.length;
      return documents;
    } catch (error) {
      throw error instanceof YAMLException ? syntaxRefusal(error, source, text, offset) : error;
    }
  });
}

/** The only document of a file, or undefined where it is empty. */
export function parseYaml(text: string, source: string, options: YamlOptions = {}): unknown {
  const documents = parseYamlDocuments(text, source, options);
  if (documents.length <= 1) return documents[0];
  const [, second] = filledDocuments(text, source);
  const where = second ? say` The second starts in line ${{ line: lineAt(text, second.offset) }}.` : '';
  const fault = say`${{ source }} holds ${{ count: documents.length }} YAML documents, where one is expected.${where}`;
  throw refusal('yaml/several-documents', fault, 'Join them, or remove the extra ones.');
}

export function dumpYaml(value: unknown): string {
  return dump(value, { schema: WRITING_SCHEMA, noRefs: true, lineWidth: -1, skipInvalid: true, noArrayIndent: true });
}

/** A boolean that was read with `asWritten`; undefined for anything else. */
export function booleanOf(value: unknown): boolean | undefined {
  if (/^(true|yes|y|on)$/i.test(String(value))) return true;
  return /^(false|no|n|off)$/i.test(String(value)) ? false : undefined;
}

/** Cuts a file before each `---` line. The pieces add up to the whole text. */
export function splitDocuments(text: string, source: string): string[] {
  // A directive stands before the line that starts its document, so such a file stays whole.
  if (text.startsWith('%') || text.includes('\n%')) return [text];
  const starts = [0];
  for (const { index } of text.matchAll(/\n---(?=\s|$)/g)) {
    if (starts.push(index + 1) > MAX_DOCUMENTS)
      throw overLimit('limit/documents', source, `${MAX_DOCUMENTS} documents`);
  }
  return starts.map((start, nth) => text.slice(start, starts[nth + 1]));
}

/** Those pieces of `splitDocuments` that have more than comments, directives and markers, with where each starts. */
export function* filledDocuments(text: string, source: string): Generator<{ text: string; offset: number }> {
  let offset = 0;
  for (const section of splitDocuments(text, source)) {
    if (CONTENT.test(section)) yield { text: section, offset };
    offset += section.length;
  }
}

function parseSection(section: string, source: string, { asWritten, uniqueKeys }: YamlOptions): ParsedSection {
  let nodes = 0;
  const settings: LoadOptions & { maxDepth: number; maxTotalMergeKeys: number } = {
    schema: asWritten ? AS_WRITTEN_SCHEMA : KUBECTL_SCHEMA,
    json: !uniqueKeys,
    maxDepth: MAX_DEPTH,
    maxTotalMergeKeys: MAX_NODES,
    listener(event, state) {
      if (event !== 'open') return;
      if (++nodes > MAX_NODES) throw tooManyNodes(source);
      if (isMisindented(state)) throw Object.assign(new YAMLException('bad indentation'), { mark: state });
    },
  };
  const documents = loadAll(section, null, settings).filter((each) => each !== null && each !== undefined);
  const size =
    section.includes('*') && section.includes('&') ? sizeOf(documents) : { nodes, characters: section.length };
  return { documents, characters: size.characters, nodes: Math.max(nodes, size.nodes) };
}

/** The parser would take such a space for the start of a key, and put that key at the wrong level. */
function isMisindented({ input, position, lineStart }: State): boolean {
  return NO_BREAK_SPACE.test(input.charAt(position)) && /^[ -]*$/.test(input.slice(lineStart, position));
}

/** `offset` is where the document that has the fault starts. */
function syntaxRefusal({ reason, mark }: YAMLException, source: string, text: string, offset: number): Refusal {
  // The parser puts a fault at the end of the text on a line after the last.
  const line = Math.min(lineAt(text, offset) + (mark?.line ?? 0), lineAt(text, text.trimEnd().length));
  const where = say`${{ source }}, line ${{ line }}:`;
  if (reason.includes('maxDepth'))
    return refusal('limit/depth', say`${where} nested deeper than the limit of ${MAX_DEPTH} levels.`, CHECK_FILE);
  if (reason.includes('maxTotalMergeKeys')) return tooManyNodes(source);
  // The parser may notice such a space only some lines later.
  const space = text.slice(offset, offset + (mark?.position ?? 0) + 1).search(MISPLACED_SPACE);
  if (space >= 0) {
    const fault = say`${{ source }}, line ${{ line: lineAt(text, offset + space) }}: there is a no-break space where YAML needs a plain one.`;
    return refusal('yaml/no-break-space', fault, 'Replace each with a plain space.');
  }
  // The parser quotes aliases and tags, and an unquoted password that starts with * or ! reads as one.
  const fault = say`${where} not valid YAML (${reason.replace(/\s*(!<|"|: ).*/s, '')}).`;
  return refusal(
    'yaml/syntax',
    fault,
    'Correct that line or the one before it, and quote values that hold special characters.',
  );
}

function tooManyNodes(source: string): Refusal {
  return overLimit('limit/nodes', source, `${MAX_NODES / 1e6} million keys and values, with its aliases written out`);
}

/**
 * A value's size with its aliases written out: the parser shares aliased nodes, so their cost would only show later,
 * in JSON. Counting stops past `MAX_NODES`, which is also where an alias ends that contains itself or nests too deeply.
 */
function sizeOf(value: unknown, size: Size = { nodes: 0, characters: 0 }, parents = new Set<unknown>()): Size {
  size.nodes += parents.has(value) || parents.size > MAX_DEPTH ? Number.POSITIVE_INFINITY : 1;
  if (typeof value === 'string') size.characters += value.length;
  if (typeof value !== 'object' || value === null || size.nodes > MAX_NODES) return size;
  parents.add(value);
  if (!Array.isArray(value)) for (const key of Object.keys(value)) sizeOf(key, size, parents);
  for (const each of Object.values(value)) sizeOf(each, size, parents);
  parents.delete(value);
  return size;
}
