import { DEFAULT_SCHEMA, FAILSAFE_SCHEMA, Type } from 'js-yaml';

function scalar(tag: string, form: Pick<RegExp, 'test'>, construct = (text: string): unknown => text) {
  const resolve = (text: string | null) => form.test(text ?? '');
  return new Type(`tag:yaml.org,2002:${tag}`, { kind: 'scalar', resolve, construct });
}

const ANY = /^/;
const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const BOOLEAN = new RegExp(`${TRUE.source}|^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$`);
const FINITE = /^(0b[01]+|0o[0-7]+|0x[\da-f]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const NUMBER = { test: (text: string) => numberOf(text) !== undefined };

/** Go reads `0644` and `0o644` as octal and `1_000` as a thousand, has no base 60, and leaves `9e999` as text. */
function numberOf(text: string): number | undefined {
  if (!/^[-+.\d]/.test(text)) return undefined;
  const sign = text.startsWith('-') ? -1 : 1;
  if (NOT_FINITE.test(text)) return /nan/i.test(text) ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  const digits = text.startsWith('.') ? text : text.replace(/^[-+]|_/g, '').replace(/^0(?=[0-7]+$)/, '0o');
  return FINITE.test(digits) && Number.isFinite(Number(digits)) ? sign * Number(digits) : undefined;
}

const IMPLICIT = [scalar('null', /^(~|null|Null|NULL|)$/, () => null), scalar('merge', /^<<$/)];
const EXPLICIT = [scalar('timestamp', ANY), scalar('binary', ANY, (text) => Buffer.from(text, 'base64').toString())];

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    ...IMPLICIT,
    scalar('bool', BOOLEAN, (text) => TRUE.test(text)),
    ...['int', 'float'].map((tag) => scalar(tag, NUMBER, numberOf)),
  ],
  explicit: EXPLICIT,
});

export const AS_WRITTEN_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: IMPLICIT,
  explicit: [...EXPLICIT, ...['bool', 'int', 'float'].map((tag) => scalar(tag, ANY))],
});

/** Quotes any text that Go would take for a number, besides what YAML 1.1 and 1.2 would. */
export const WRITING_SCHEMA = DEFAULT_SCHEMA.extend({
  implicit: [scalar('number-in-go', NUMBER)],
});
