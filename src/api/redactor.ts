const SHORTEST_SECRET = 6;
const REDACTED = '[redacted]';

/** Fields that pawl fills itself and then acts on. A secret that happens to spell "waiting" must not change them. */
const STRUCTURAL_FIELDS = new Set(
  'state kind type outcome phase level check action run uid digest cursor scope activity workflowId'.split(' '),
);
/** What came from Temporal in the first place, and must go back as it came: a cluster may be named after its region. */
const ECHOED_FIELDS = new Set(['input', 'ticket', 'position', 'cluster', 'holder', 'displaced']);

/** Knows one cluster's secret values, and takes them out of whatever leaves an activity. */
export class Redactor {
  private readonly forms = new Set<string>();
  private longestFirst: string[] | undefined;

  /** Values under six characters, such as `true` or `443`, are not hidden: they would garble every message. */
  add(secret: string): void {
    const lines = secret.split(/\r?\n/).filter((line) => line.length >= 4 * SHORTEST_SECRET);
    for (const value of new Set([secret, secret.trim(), ...lines])) {
      if (value.length < SHORTEST_SECRET || this.forms.has(value)) continue;
      const quoted = JSON.stringify(value).slice(1, -1);
      for (const form of [value, quoted, encodeURIComponent(value.toWellFormed()), ...base64Forms(value)]) {
        this.forms.add(form);
      }
      this.longestFirst = undefined;
    }
  }

  /** Adds a value that is base64, as in a Secret's `data`, and the text that it holds. */
  addEncoded(encoded: string): void {
    const decoded = Buffer.from(encoded, 'base64').toString();
    if (decoded.length < SHORTEST_SECRET) return;
    this.add(encoded);
    if (!decoded.includes('\uFFFD')) this.add(decoded);
  }

  text(text: string): string {
    this.longestFirst ??= [...this.forms].sort((a, b) => b.length - a.length);
    return this.longestFirst.reduce((clean, form) => clean.replaceAll(form, REDACTED), text);
  }

  /** A copy of a JSON value with every string redacted. */
  deep<T>(value: T): T {
    if (typeof value === 'string') return this.text(value) as T;
    if (Array.isArray(value)) return value.map((each) => this.deep(each)) as T;
    if (typeof value !== 'object' || value === null) return value;
    const entries = Object.entries(value).map(([key, each]) => [
      key,
      ECHOED_FIELDS.has(key) || (STRUCTURAL_FIELDS.has(key) && typeof each === 'string') ? each : this.deep(each),
    ]);
    return Object.fromEntries(entries) as T;
  }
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
