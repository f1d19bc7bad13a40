import * as yaml from 'js-yaml';

/** Go reads `0644` and `0o644` as octal and `1_000` as a thousand, but has no base 60. */
const intTag = yaml.defineScalarTag<number>(yaml.intCoreTag.tagName, {
  ...yaml.intCoreTag,
  resolve(written, explicit, tag) {
    const text = written.toLowerCase();
    if (text.includes(':')) return yaml.NOT_RESOLVED;
    const value = yaml.intYaml11Tag.resolve(text, explicit, tag);
    return value === yaml.NOT_RESOLVED ? yaml.intCoreTag.resolve(text, explicit, tag) : value;
  },
});

const floatTag = yaml.defineScalarTag<number>(yaml.floatCoreTag.tagName, {
  ...yaml.floatCoreTag,
  resolve: (text, explicit, tag) =>
    yaml.floatCoreTag.resolve(text.startsWith('.') ? text : text.replaceAll('_', ''), explicit, tag),
});

/** Accepts an explicit tag such as `!!timestamp`, and keeps its value as text. */
function textTag(name: string, convert = (text: string) => text) {
  return yaml.defineScalarTag(`tag:yaml.org,2002:${name}`, { resolve: convert, identify: () => false });
}

const EXPLICIT_TAGS = [textTag('timestamp'), textTag('binary', (text) => Buffer.from(text, 'base64').toString())];

export const KUBECTL_SCHEMA = yaml.CORE_SCHEMA.withTags(
  yaml.boolYaml11Tag,
  yaml.mergeTag,
  intTag,
  floatTag,
  EXPLICIT_TAGS,
);

export const AS_WRITTEN_SCHEMA = yaml.FAILSAFE_SCHEMA.withTags(
  yaml.nullCoreTag,
  yaml.mergeTag,
  ['bool', 'int', 'float'].map((name) => textTag(name)),
  EXPLICIT_TAGS,
);

/** Quotes any text that Go would take for a number, besides what YAML 1.1 and 1.2 would. */
export const WRITING_SCHEMA = yaml.DUMP_SCHEMA.withTags(
  [intTag, floatTag].map(({ tagName, implicitFirstChars, resolve }) =>
    yaml.defineScalarTag(`${tagName}-in-go`, { implicit: true, implicitFirstChars, resolve, identify: () => false }),
  ),
);
