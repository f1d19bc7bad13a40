import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { lineAt, MAX_TEXT_BYTES, tooLarge } from './decode.js';
import { applyOperator } from './substitute-operators.js';

/** One `${…}`. */
export interface Reference {
  name: string;
  /** Empty for a plain `${NAME}`, and `length` for `${#NAME}`. */
  operator: string;
  args: Part[];
}

export type Part = string | Reference;

export interface TemplateVariable {
  name: string;
  required: boolean;
}

const MAX_NESTING = 32;
const NAME = /[\p{L}\p{Nd}_]+/uy;
const SPACED_NAME = /[ \t]*([A-Za-z0-9_]+)[ \t]*\}/y;
const OPERATOR = /:[-=?+]|[=:]|\^\^?|,,?|##?|%%?|\/[/#%]?/y;
const DEFAULT_OPERATOR = /^(:[-=?+]|=)$/;

/** Text with variables, in clusterctl's dialect. It looks like a shell's, and differs in many details. */
export class Template {
  private readonly parts: Part[];

  constructor(
    text: string,
    private readonly source: string,
  ) {
    this.parts = new Parser(text, source).parse();
  }

  /** Sorted by name. The first use decides whether a variable is required; one used only in an argument never is. */
  variables(): TemplateVariable[] {
    const required = new Map<string, boolean>();
    for (const part of this.parts) {
      if (typeof part !== 'string' && !required.has(part.name)) required.set(part.name, part.args.length === 0);
    }
    for (const { name } of referencesIn(this.parts)) if (!required.has(name)) required.set(name, false);
    return [...required].map(([name, is]) => ({ name, required: is })).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** The text of the defaults that the template gives a variable. */
  defaultsOf(name: string): string[] {
    return referencesIn(this.parts)
      .filter((each) => each.name === name && DEFAULT_OPERATOR.test(each.operator))
      .map((each) => each.args.filter((arg) => typeof arg === 'string').join(''));
  }

  /** A variable with no value counts as empty. */
  render(valueFor: (name: string) => string | undefined): string {
    let size = 0;
    const evaluate = (part: Part): string => {
      if (typeof part === 'string') return part;
      const value = valueFor(part.name) ?? '';
      const args = part.args.map(evaluate);
      const result = DEFAULT_OPERATOR.test(part.operator)
        ? value || args.join('')
        : applyOperator(part.operator, value, args);
      size += result?.length ?? Number.POSITIVE_INFINITY;
      if (result === undefined || size > MAX_TEXT_BYTES)
        throw tooLarge(`${this.source}, with its variables filled in,`);
      return result;
    };
    return this.parts.map(evaluate).join('');
  }
}

function referencesIn(parts: Part[]): Reference[] {
  return parts.flatMap((part) => (typeof part === 'string' ? [] : [part, ...referencesIn(part.args)]));
}

class Parser {
  private position = 0;
  private referenceStart = 0;

  constructor(
    private readonly text: string,
    private readonly source: string,
  ) {}

  parse(): Part[] {
    const parts: Part[] = [];
    const special = /\$[${]/g;
    for (let match = special.exec(this.text); match; match = special.exec(this.text)) {
      parts.push(this.text.slice(this.position, match.index));
      this.referenceStart = match.index;
      this.position = match.index + 2;
      parts.push(match[0] === '$$' ? '$' : this.reference(1));
      special.lastIndex = this.position;
    }
    return [...parts, this.text.slice(this.position)];
  }

  private reference(depth: number): Reference {
    if (depth > MAX_NESTING) this.fail();
    const plain = this.match(SPACED_NAME)?.[1];
    if (plain) return { name: plain, operator: '', args: [] };
    const isLength = this.skip('#');
    const name = this.match(NAME)?.[0] ?? this.fail();
    const operator = isLength ? 'length' : (this.match(OPERATOR)?.[0] ?? '');
    const args = this.argsOf(operator, depth);
    if (!this.skip('}')) this.fail();
    return { name, operator, args };
  }

  private argsOf(operator: string, depth: number): Part[] {
    const args: Part[] = [];
    const atEnd = () => this.text[this.position] === '}';
    if (DEFAULT_OPERATOR.test(operator)) {
      while (!atEnd()) args.push(this.argument('}', depth));
    } else if (operator === ':') {
      args.push(this.argument(':}', depth));
      if (this.match(/:+/y)) args.push(this.argument('}', depth));
    } else if (operator.startsWith('/')) {
      args.push(this.argument('/', depth, true));
      if (!this.match(/\/+/y)) this.fail();
      if (!atEnd()) args.push(this.argument('}', depth, true));
    } else if (/^[#%]/.test(operator)) {
      args.push(this.argument('}', depth));
    }
    return args;
  }

  /** One nested reference, or text up to a stop character or the next reference. */
  private argument(stops: string, depth: number, escapes = false): Part {
    if (this.skip('${')) return this.reference(depth + 1);
    let value = '';
    for (; this.position < this.text.length; this.position++) {
      const character = this.text.charAt(this.position);
      const pair = this.text.slice(this.position, this.position + 2);
      if (escapes && ['\\/', '\\\\', '$$'].includes(pair)) value += this.text.charAt(++this.position);
      else if (stops.includes(character) || pair === '${') break;
      else value += character;
    }
    return value || this.fail();
  }

  private match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text) ?? undefined;
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  private skip(expected: string): boolean {
    const found = this.text.startsWith(expected, this.position);
    if (found) this.position += expected.length;
    return found;
  }

  private fail(): never {
    const line = lineAt(this.text, this.referenceStart);
    // One line may be a single value of a file, and only the caller knows where that is.
    const where = this.text.includes('\n') ? say`, line ${{ line }}` : '';
    const text = say`${{ source: this.source }}${where}: "\${" does not start a valid variable.`;
    throw refusal('substitution/syntax', text, 'Write ${NAME} or ${NAME:=default}, or $${ for a literal "${".');
  }
}
