import { Refusal } from '../../api/errors.js';
import { dig, indexIn, type Key } from '../../lib/json.js';
import { countOf } from '../../lib/text/decode.js';
import { Lines } from '../../lib/text/lines.js';
import { parseYamlDocuments, splitDocuments } from '../../lib/text/yaml.js';

/** One YAML document with the comments around it. `value` is absent where it is empty or is not YAML, as a chart is. */
export interface Section {
  readonly text: string;
  readonly value?: unknown;
  readonly isBroken?: true;
}

/** Which section of which file. */
export interface Position {
  file: string;
  index: number;
}

export function isBelow(file: string, path: string): boolean {
  return path === '' || file === path || file.startsWith(`${path}/`);
}

export function sectionsOf(text: string, file: string): Section[] {
  return splitDocuments(text, file).map((section) => {
    try {
      const [value, another] = parseYamlDocuments(section, file);
      return another ? { text: section, isBroken: true } : { text: section, value };
    } catch {
      return { text: section, isBroken: true };
    }
  });
}

export function textOf(sections: readonly Section[]): string {
  return sections.map(({ text }) => text).join('');
}

/** The line of a document's field in its file, or else of the document. */
export function lineIn(sections: readonly Section[], { file, index }: Position, path: Key[] = []): number | undefined {
  const { text = '', value } = sections[index] ?? {};
  // A path may give an item by its name.
  const keys = path.map((key, depth) => {
    const holder = dig(value, ...path.slice(0, depth));
    return typeof key !== 'object' ? key : Array.isArray(holder) ? indexIn(holder, key) : key.name;
  });
  const lines = new Lines(file, text);
  const line = lines.find(keys) ?? lines.find([]);
  return line && line + countOf(textOf(sections.slice(0, index)), /\n/g);
}

/** Where a file is not YAML. */
export function brokenLineIn(sections: readonly Section[], file: string): number | undefined {
  try {
    parseYamlDocuments(textOf(sections), file);
    return undefined;
  } catch (error) {
    return (error instanceof Refusal && Number(error.causes[0]?.facts.line)) || undefined;
  }
}

/** Of a file that holds one document. */
export function valueIn(sections: readonly Section[]): unknown {
  return sections.find(({ value }) => value !== undefined)?.value;
}
