import type { Redactor } from '../../api/redactor.js';
import { hideValue } from '../../config/variables.js';
import { isJsonObject, type KubeObject } from '../../kube/objects.js';
import type { Template } from '../../lib/text/substitute.js';

const SECRET_KIND = /\bkind["']?\s*:\s*["']?Secret\b/;
const TOP_LEVEL_SECRET_KIND = /^kind["']?\s*:\s*["']?Secret\b/m;

/** Tells the redactor what a manifest puts into its Secrets. Words that the manifest uses openly stay readable. */
export class SecretFinder {
  constructor(
    /** The manifest's documents, as written. */
    private readonly sections: string[],
    private readonly redactor: Redactor,
    private readonly template?: Template,
    private readonly values = new Map<string, string>(),
  ) {}

  /** Goes by where a variable stands in the text, so it also works for a manifest that then fails to parse. */
  variablesInSecrets(): string[] {
    return this.sections
      .filter((text) => TOP_LEVEL_SECRET_KIND.test(text))
      .map((text) => text.replace(/^metadata:.*(\n([ \t#].*)?)*/m, ''))
      .flatMap((body) => [...body.matchAll(/\$\{\s*([\p{L}\p{Nd}_]+)/gu)].map(([, name = '']) => name));
  }

  hideSecrets(objects: KubeObject[]): void {
    for (const secret of objects.filter((each) => each.kind === 'Secret')) {
      for (const field of ['data', 'stringData']) {
        const data = secret[field];
        for (const value of Object.values(isJsonObject(data) ? data : {}).map((each) => String(each ?? ''))) {
          const plain = field === 'data' ? Buffer.from(value, 'base64').toString() : value;
          for (const [name, given] of this.values) if (given && value.includes(given)) this.hideVariable(name);
          if (this.isOwnWord(value, plain)) continue;
          if (field === 'data') this.redactor.addEncoded(value);
          this.redactor.add(value);
          this.hideSettings(plain);
        }
      }
    }
  }

  hideVariable(name: string): void {
    const value = this.values.get(name);
    if (value && !this.isDefault(value, name)) hideValue(this.redactor, value);
  }

  /** A Secret often holds a credentials file, and an error may quote one setting of it without the rest. */
  private hideSettings(content: string): void {
    for (const [, name = '', value = ''] of content.matchAll(
      /([\w.-]{1,64})["']?[ \t]*[=:][ \t]*["']?([^\s"',]{6,})/g,
    )) {
      if (/secret|token|passw|key/i.test(name) && !this.isOwnWord(value, value)) this.redactor.add(value);
    }
  }

  private isOwnWord(value: string, plain: string): boolean {
    if (this.template?.variables().some(({ name }) => this.isDefault(value, name))) return true;
    return this.sections.some((each) => each.includes(plain) && !SECRET_KIND.test(each));
  }

  private isDefault(value: string, name: string): boolean {
    const defaults = this.template?.defaultsOf(name) ?? [];
    return defaults.some((text) => text === value || text.replace(/^(["'])(.*)\1$/s, '$2') === value);
  }
}
