import { constructFromEvents, dump, type Event, parseEvents, YAMLException } from 'js-yaml';
import { Refusal } from '../../api/errors.js';
import { MAX_TEXT_BYTES, tooLarge } from './decode.js';
import { aliasExpansionOf, MAX_ALIAS_EXPANSION, MAX_DEPTH } from './yaml-limits.js';
import { AS_WRITTEN_SCHEMA, KUBECTL_SCHEMA, WRITING_SCHEMA } from './yaml-schemas.js';

export interface YamlOptions {
  /** Every scalar but null stays text, so that `1.10`, `0123` and `no` are not changed by reading them. */
  asWritten?: boolean;
  /** Refuses a repeated key. Without it the last one wins, as in kubectl. */
  uniqueKeys?: boolean;
  /** Lets the caller reuse the result for a document whose text it has seen before. */
  memo?: (text: string, parse: () => ParsedSection) => ParsedSection;
}

export interface ParsedSection {
  documents: unknown[];
  aliasExpansion: number;
}

/** Reads YAML or JSON as kubectl does, leaving out empty documents. `source` names the file in messages. */
export function parseYamlDocuments(text: string, source: string, options: YamlOptions = {}): unknown[] {
  if (text.length > MAX_TEXT_BYTES) throw tooLarge(source);
  const documents: unknown[] = [];
  const budget = { aliases: MAX_ALIAS_EXPANSION, rereading: MAX_TEXT_BYTES };
  let offset = 0;
  for (const section of splitDocuments(text)) {
    try {
      const parse = () => parseSection(section, source, options, budget);
      const parsed = options.memo ? options.memo(section, parse) : parse();
      budget.aliases -= parsed.aliasExpansion;
      if (budget.aliases < 0) throw tooManyAliases(source);
      documents.push(...parsed.documents);
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      throw syntaxRefusal(error, source, text.slice(0, offset).split('\n').length);
    }
    offset += section.length;
  }
  return documents;
}

/** The only document of a file, or undefined where it is empty. */
export function parseYaml(text: string, source: string, options: YamlOptions = {}): unknown {
  const documents = parseYamlDocuments(text, source, options);
  if (documents.length <= 1) return documents[0];
  throw new Refusal({
    check: 'yaml',
    message: `${source} holds ${documents.length} YAML documents, where one is expected.`,
    remedy: 'Join them, or remove the extra ones.',
  });
}

export function dumpYaml(value: unknown): string {
  return dump(value, { schema: WRITING_SCHEMA, noRefs: true, lineWidth: -1, skipInvalid: true, seqNoIndent: true });
}

/** A boolean that was read with `asWritten`; undefined for anything else. */
export function booleanOf(value: unknown): boolean | undefined {
  if (/^(true|yes|y|on)$/i.test(String(value))) return true;
  return /^(false|no|n|off)$/i.test(String(value)) ? false : undefined;
}

/** Cuts a file before each `---` line. The pieces add up to the whole text. */
export function splitDocuments(text: string): string[] {
  // A directive stands before the line that starts its document, so such a file stays whole.
  if (text.startsWith('%') || text.includes('\n%')) return [text];
  const starts = [0, ...Array.from(text.matchAll(/\n---(?=\s|$)/g), ({ index }) => index + 1)];
  return starts.map((start, position) => text.slice(start, starts[position + 1]));
}

interface Budget {
  aliases: number;
  rereading: number;
}

function parseSection(section: string, source: string, options: YamlOptions, budget: Budget): ParsedSection {
  const { events, text } = eventsOf(section, budget);
  const aliasExpansion = aliasExpansionOf(events, text);
  if (aliasExpansion > budget.aliases) throw tooManyAliases(source);
  const documents = constructFromEvents(events, {
    source: text,
    schema: options.asWritten ? AS_WRITTEN_SCHEMA : KUBECTL_SCHEMA,
    json: !options.uniqueKeys,
    maxTotalMergeKeys: MAX_ALIAS_EXPANSION,
  });
  return { documents: documents.filter((each) => each !== null && each !== undefined), aliasExpansion };
}

/**
 * Go accepts any indentation inside brackets and quotes, such as a `]` under its key, and the YAML standard does not.
 * Leading space means nothing there, so such a line is indented and the document read again.
 */
function eventsOf(section: string, budget: Budget): { events: Event[]; text: string } {
  let text = section;
  let firstError: unknown;
  let mendedLine = -1;
  for (;;) {
    try {
      return { events: parseEvents(text, { maxDepth: MAX_DEPTH }), text };
    } catch (error) {
      firstError ??= error;
      budget.rereading -= text.length;
      const mark = error instanceof YAMLException && error.reason === 'deficient indentation' ? error.mark : undefined;
      if (!mark || mark.line <= mendedLine || budget.rereading < 0) throw firstError;
      mendedLine = mark.line;
      const lineStart = text.lastIndexOf('\n', mark.position - 1) + 1;
      text = text.slice(0, lineStart) + ' '.repeat(MAX_DEPTH) + text.slice(lineStart);
    }
  }
}

function tooManyAliases(source: string): Refusal {
  return new Refusal({
    check: 'limit',
    message: `The YAML aliases in ${source} expand beyond the limit of ${MAX_ALIAS_EXPANSION / 1e6} million characters or ${MAX_DEPTH} levels.`,
    remedy: 'Remove aliases that contain themselves or multiply each other.',
  });
}

function syntaxRefusal(error: YAMLException, source: string, firstLine: number): Refusal {
  const place = `${source}, line ${firstLine + (error.mark?.line ?? 0)}`;
  if (error.reason.includes('maxDepth')) {
    const message = `${place}: nested deeper than the limit of ${MAX_DEPTH} levels.`;
    return new Refusal({ check: 'limit', message, remedy: 'Check that it is the right file.' });
  }
  // The parser quotes aliases and tags, and an unquoted password that starts with * or ! reads as one.
  const reason = error.reason.replace(/\s*(!<|"|: ).*/s, '');
  return new Refusal({
    check: 'yaml',
    message: `${place}: not valid YAML (${reason}).`,
    remedy: 'Correct that line or the one before it, and quote values that hold special characters.',
  });
}
