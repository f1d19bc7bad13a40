import { LRUCache } from 'lru-cache';

const SHORTEST_SECRET = 6;
const REDACTED = '[redacted]';
/** Tokens rotate for as long as a worker lives. A value that is in use is added again and again, so it stays. */
const MOST_SECRETS = 5000;
/** Up to here it is quicker to search a text for each than to look up each of its places. */
const FEW_BEGINNINGS = 100;
const LONGEST_FACT = 500;

/** Fields that pawl fills itself and then acts on. A secret that happens to spell "waiting" must not change them. */
const STRUCTURAL_FIELDS = new Set([
  ...'state kind type outcome phase level check action run uid digest cursor scope activity workflowId'.split(' '),
  ...'code advice.control advice.key nextAdvice.control nextAdvice.key'.split(' '),
  ...'mode pending strategy managedBy step.id parts.name checks.name resolved.name resolved.version'.split(' '),
]);
/** What came from Temporal or the runner, and must go back as it came: a cluster may be named after its region. */
const ECHOED_FIELDS = new Set(
  'input lockRef position cluster holder displaced undo upgrade controls approval rules planMark more'.split(' '),
);

/** Knows one cluster's secret values, and takes them out of whatever leaves an activity. */
export class Redactor {
  /** The forms in which each secret can appear. */
  private readonly forms = new LRUCache<string, string[]>({
    max: MOST_SECRETS,
    dispose: (forms) => this.forget(forms),
  });
  /** The key of each workload cluster that pawl has looked into adds some 150 forms. */
  private readonly byBeginning = new Map<string, string[]>();
  private longestFirst: string[] | undefined;

  /** Values under six characters, such as `true` or `443`, are not hidden: they would garble every message. */
  add(secret: string): void {
    if (secret.length < SHORTEST_SECRET || this.forms.get(secret)) return;
    const lines = secret.split(/\r?\n/).filter((line) => line.length >= 4 * SHORTEST_SECRET);
    const values = [...new Set([secret, secret.trim(), ...lines])].filter((value) => value.length >= SHORTEST_SECRET);
    const forms = [...new Set(values.flatMap(formsOf))];
    this.forms.set(secret, forms);
    for (const form of forms) {
      const alike = this.byBeginning.get(beginningOf(form));
      if (alike) alike.push(form);
      else this.byBeginning.set(beginningOf(form), [form]);
    }
    this.longestFirst = undefined;
  }

  /** Adds a value that is base64, as in a Secret's `data`, and the text that it holds. */
  addEncoded(encoded: string): void {
    const decoded = Buffer.from(encoded, 'base64').toString();
    if (decoded.length < SHORTEST_SECRET) return;
    this.add(encoded);
    if (!decoded.includes('\uFFFD')) this.add(decoded);
  }

  text(text: string): string {
    return this.candidatesFor(text).reduce((clean, form) => clean.replaceAll(form, REDACTED), text);
  }

  /** A copy of a JSON value with every string redacted. */
  deep<T>(value: T, parent = ''): T {
    if (typeof value === 'string') return this.text(value) as T;
    if (Array.isArray(value)) return value.map((each) => this.deep(each, parent)) as T;
    if (typeof value !== 'object' || value === null) return value;
    const entries = Object.entries(value).map(([key, each]) => {
      // A fact may have any name, and is cut only now: half a secret would not be recognised.
      if (parent === 'facts') return [key, this.fact(each)];
      const structural = STRUCTURAL_FIELDS.has(key) || STRUCTURAL_FIELDS.has(`${parent}.${key}`);
      return [key, ECHOED_FIELDS.has(key) || (structural && typeof each === 'string') ? each : this.deep(each, key)];
    });
    return Object.fromEntries(entries) as T;
  }

  private candidatesFor(text: string): string[] {
    const sorted = (groups: Iterable<string[]>) => [...new Set([...groups].flat())].sort((a, b) => b.length - a.length);
    if (this.byBeginning.size <= FEW_BEGINNINGS) {
      this.longestFirst ??= sorted(this.byBeginning.values());
      return this.longestFirst;
    }
    const found = new Set<string[]>();
    for (let at = 0; at + SHORTEST_SECRET <= text.length; at++) {
      const alike = this.byBeginning.get(beginningOf(text, at));
      if (alike) found.add(alike);
    }
    return sorted(found);
  }

  /** Another secret may have the same form, and then keeps its own entry. */
  private forget(forms: string[]): void {
    for (const form of forms) {
      const alike = this.byBeginning.get(beginningOf(form)) ?? [];
      alike.splice(alike.indexOf(form), 1);
      if (alike.length === 0) this.byBeginning.delete(beginningOf(form));
    }
  }

  private fact(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.fact(each));
    return typeof value === 'string' ? this.text(value).slice(0, LONGEST_FACT) : this.deep(value);
  }
}

function beginningOf(text: string, at = 0): string {
  return text.slice(at, at + SHORTEST_SECRET);
}

function formsOf(value: string): string[] {
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed()), ...base64Forms(value)];
}

/** The value's base64, alone and at each of the three offsets that it can have inside longer encoded text. */
function base64Forms(value: string): string[] {
  const bytes = Buffer.from(value);
  const inner = [0, 1, 2].map((skip) => {
    const whole = Math.floor((bytes.length - skip) / 3) * 3;
    return bytes.subarray(skip, skip + whole).toString('base64');
  });
  return [bytes.toString('base64'), ...inner.filter((form) => form.length >= 2 * SHORTEST_SECRET)];
}
