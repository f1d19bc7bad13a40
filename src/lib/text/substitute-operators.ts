import { MAX_TEXT_BYTES } from './decode.js';

/** Applies any operator but a default to a variable's value. Undefined where the result would be too large. */
export function applyOperator(operator: string, value: string, args: string[]): string | undefined {
  const [first = '', second] = args;
  switch (operator) {
    case 'length':
      return String(Buffer.byteLength(value));
    case '^':
      return value.replace(/^./su, (letter) => letter.toUpperCase());
    case '^^':
      return value.toUpperCase();
    case ',':
      return value.replace(/^./su, (letter) => letter.toLowerCase());
    case ',,':
      return value.toLowerCase();
    case ':':
      return substring(value, first, second);
    case '#':
    case '##':
      return trimPrefix([...value], globOf(first), operator === '##').join('');
    case '%':
    case '%%':
      return trimPrefix([...value].reverse(), globOf(first).reverse(), operator === '%%')
        .reverse()
        .join('');
    case '/':
      return value.replace(first, () => second ?? '');
    case '//': {
      const pieces = value.split(first);
      return pieces.length * (second ?? '').length > MAX_TEXT_BYTES ? undefined : pieces.join(second ?? '');
    }
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return value;
  }
}

/** Counts in bytes. A negative offset counts from the end. */
function substring(value: string, offset: string, length: string | undefined): string {
  if (![offset, length ?? '0'].every((each) => /^[-+]?\d+$/.test(each))) return value;
  const bytes = Buffer.from(value);
  const start = Number(offset) < 0 ? Math.max(0, bytes.length + Number(offset)) : Number(offset);
  return bytes.subarray(start, length === undefined ? undefined : start + Math.max(0, Number(length))).toString();
}

type GlobToken = '*' | ((character: string) => boolean);

function globOf(pattern: string): GlobToken[] {
  return [...pattern.matchAll(/\\(.)|\[(\^?)((?:\\.|[^\]\\])+)\]|./gsu)].map(([token, escaped, negated, members]) => {
    if (token === '*') return '*';
    if (members === undefined) return (character) => token === '?' || character === (escaped ?? token);
    const ranges = [...members.matchAll(/\\?(.)(?:-\\?(.))?/gsu)];
    return (character) => ranges.some(([, low = '', high = low]) => character >= low && character <= high) === !negated;
  });
}

/** Follows every way of matching at once, so that no pattern takes more than its length times the value's. */
function trimPrefix(characters: string[], glob: GlobToken[], longest: boolean): string[] {
  let states = new Set([0]);
  let matched = 0;
  for (let index = 0; index <= characters.length && states.size > 0; index++) {
    const next = new Set<number>();
    for (const state of states) {
      const token = glob[state];
      if (token === '*') {
        states.add(state + 1);
        next.add(state);
      } else if (token?.(characters[index] ?? '')) {
        next.add(state + 1);
      }
    }
    // clusterctl never tries the empty prefix, so `${V#*}` removes one character.
    if (index > 0 && states.has(glob.length)) {
      matched = index;
      if (!longest) break;
    }
    states = next;
  }
  return characters.slice(matched);
}
