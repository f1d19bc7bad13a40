/** Why something waits, warns or fails, as data. Logic reads the code and the facts, and only people read the message. */

const ITEMS_SHOWN = 6;
const ITEMS_KEPT = 20;

export type Facts = Record<string, string | number | boolean | string[] | undefined>;

export interface Sentence {
  message: string;
  facts: Facts;
}

/** A plain string has no facts. */
export type Text = string | Sentence;

export interface Coded {
  /** `TOPIC/DETAIL`, such as `skew/kubelet-too-old`. The topic of a check or a cause is the check's name. */
  code: string;
  facts: Facts;
}

export type Reason = Coded & Sentence;

/**
 * Words a sentence and keeps its facts: say`${{ pool }} is on ${{ version: pool.version }}.`
 * A bare string or number is only wording, and another sentence brings its own facts.
 */
export function say(words: TemplateStringsArray, ...values: (Facts | Text | number)[]): Sentence {
  const parts = values.map(sentenceOf);
  return {
    message: String.raw({ raw: words }, ...parts.map(({ message }) => message)),
    facts: Object.assign({}, ...parts.map(({ facts }) => facts)),
  };
}

function sentenceOf(value: Facts | Text | number): Sentence {
  if (typeof value !== 'object') return { message: String(value), facts: {} };
  if ('facts' in value) return value as Sentence;
  const entries = Object.entries(value);
  // Only the first is shown, so that a sentence can carry facts that it does not spell out.
  const shown = entries[0]?.[1];
  return {
    message: Array.isArray(shown) ? listed(shown) : String(shown),
    facts: Object.fromEntries(
      entries.map(([key, fact]) => [key, Array.isArray(fact) ? fact.slice(0, ITEMS_KEPT) : fact]),
    ),
  };
}

export function reason(code: string, text: Text): Reason {
  const { message, facts } = sentenceOf(text);
  return { code, message, facts };
}

export function topicOf(code: string): string {
  return code.replace(/\/.*/, '');
}

/** `total` is for a caller that has kept only the first few. */
export function listed(items: string[], most = ITEMS_SHOWN, total = items.length): string {
  return items.slice(0, most).join(', ') + (total > most ? ` and ${total - most} more` : '');
}
