/** How a form's text becomes an input, and an input the form's text. Pure. */
import { dump, load } from 'js-yaml';
import { messageOf } from '../../../src/api/errors.js';
import type { MaintenanceWindow } from '../../../src/api/window.js';
import { dig, isJsonObject, type JsonObject } from '../../../src/lib/json.js';
import { KUBECTL_SCHEMA, WRITING_SCHEMA } from '../../../src/lib/text/yaml-schemas.js';
import { blackoutsText, openingText, parseBlackouts, parseOpening } from '../../../src/run/window-text.js';

export interface Field {
  label: string;
  hint?: string;
  look?: 'tick' | 'list' | 'yaml';
  choices?: string[];
  /** The title under which it is folded away. */
  fold?: string;
  /** Throws where the text makes no sense. */
  read(text: string): unknown;
  write(value: unknown): string;
}

/** By their keys in the input, with a dot before an inner key. */
export type Fields = Record<string, Field>;
export type Values = Record<string, string>;

const maker =
  (kind: Omit<Field, 'label'>) =>
  (label: string, hint?: string, choices?: string[]): Field => ({ label, hint, choices, ...kind });

const listOf = (text: string) => text.split(/[\s,]+/).filter(Boolean);
const yamlIn = (each: string) => load(each, { schema: KUBECTL_SCHEMA });

function flowOf(value: unknown): string {
  const json = JSON.stringify(value);
  // On one line, js-yaml leaves some marks unquoted that it then reads as syntax. JSON is YAML too.
  if (!/^([^"]|"[\w./-]*")*$/.test(json)) return json;
  return dump(value, { schema: WRITING_SCHEMA, flowLevel: 0, lineWidth: -1 }).trim();
}

export const text = maker({ read: String, write: String });
/** What is no whole number stays text, for the server to accept or explain. */
export const count = maker({ read: (each) => (/^\d+$/.test(each) ? Number(each) : each), write: String });
export const tick = maker({ look: 'tick', read: isYes, write: (value) => (value ? 'yes' : '') });
export const yesOrNo = maker({ read: isYes, write: (value) => (value ? 'yes' : 'no'), choices: ['yes', 'no'] });
export const list = maker({ look: 'list', read: listOf, write: (value) => [value].flat().join(', ') });
export const yaml = maker({ look: 'yaml', read: yamlIn, write: flowOf });
export const versions = maker({
  read: (each) => Object.fromEntries(listOf(each).map(pairOf)),
  write: (value) =>
    Object.entries(value as object)
      .map((pair) => pair.join(':'))
      .join(', '),
});

function isYes(answer: string): boolean {
  if (answer !== 'yes' && answer !== 'no') throw new Error('Expected yes or no.');
  return answer === 'yes';
}

function pairOf(word: string): string[] {
  const pair = word.split(':');
  if (pair.length !== 2) throw new Error(`"${word}" is not NAME:VERSION.`);
  return pair;
}

export const OPEN_HOURS: Field = {
  label: 'Window',
  hint: 'Nothing disruptive starts outside it. Such as mon-fri 22:00-04:00; sat 00:00-24:00.',
  read: (each) => each.split(';').map((hours) => parseOpening(hours.replace(/^\s*daily /, ''))),
  write: (open) => (open as NonNullable<MaintenanceWindow['open']>).map(openingText).join('; '),
};

export const WINDOW: Fields = {
  'window.open': OPEN_HOURS,
  'window.timeZone': text('Time zone', 'Such as Europe/Berlin. Default: UTC.'),
  'window.blackouts': {
    label: 'Blackout days',
    hint: 'Such as 2027-01-01, 2027-12-20..2027-12-31.',
    read: parseBlackouts,
    write: (days) => blackoutsText(days as MaintenanceWindow['blackouts']),
  },
};

/** They are given with the start, and are no part of a plan. */
export const START: Fields = {
  reason: text('Reason'),
  requireApproval: tick('Wait for an approval', 'Even if no rule asks for one.'),
};

export function folded(fold: string, fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, { ...field, fold }]));
}

/** `faults` has a sentence for each field that cannot be read. */
export function read(fields: Fields, values: Values): { input: JsonObject; faults: Values; isValid: boolean } {
  const [input, faults]: [JsonObject, Values] = [{}, {}];
  for (const [key, field] of Object.entries(fields)) {
    const [outer = key, inner] = key.split('.');
    const given = values[key]?.trim();
    try {
      if (given) input[outer] = inner ? { ...(input[outer] as object), [inner]: field.read(given) } : field.read(given);
    } catch (error) {
      faults[key] = messageOf(error).split('\n')[0] ?? '';
    }
  }
  return { input, faults, isValid: Object.keys(faults).length === 0 };
}

export function written(fields: Fields, input: unknown): Values {
  const pairs = Object.entries(fields).map(([key, field]) => [key, dig(input, ...key.split('.')), field] as const);
  return Object.fromEntries(pairs.flatMap(([key, value, field]) => (value == null ? [] : [[key, field.write(value)]])));
}

/** Someone else may have made the URL. With blanks around it, a value would count while its field looks empty. */
export function valuesIn(fields: Fields, address: URLSearchParams): Values {
  const inView = ({ look }: Field, given: string) => (look === 'yaml' ? given : given.replace(/\s+/g, ' ')).trim();
  return Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, inView(field, address.get(key) ?? '')]));
}

export interface Option {
  key: string;
  value?: unknown;
}

/** Whether an option says what its field is to be. A remedy has a word in capitals where only a person can. */
export function isWhole({ value }: Option): boolean {
  return value !== undefined && !/"[A-Z]+"/.test(JSON.stringify(value));
}

/** The field's text with the option's value. A list or a map keeps what it has. */
export function withOption(fields: Fields, values: Values, option: Option): Values {
  const { key, value } = option;
  const field = fields[key];
  const { input, faults } = read(fields, values);
  if (!field || !isWhole(option) || faults[key]) return {};
  return { [key]: field.write(merged(input[key], value)) };
}

function merged(now: unknown, value: unknown): unknown {
  if (isJsonObject(now) && isJsonObject(value)) return { ...now, ...value };
  if (!Array.isArray(now)) return value;
  // A hop is known by its version.
  const all = new Map<unknown, unknown>();
  for (const item of [...now, ...[value].flat()]) {
    const id = dig(item, 'version') ?? JSON.stringify(item);
    all.set(id, isJsonObject(item) ? merged(all.get(id), item) : item);
  }
  return [...all.values()];
}

export function isChange(changes: Values, values: Values): boolean {
  return Object.entries(changes).some(([key, value]) => value !== (values[key] ?? ''));
}

/** Whether two forms ask for the same. */
export function isSame(fields: Fields, one: Values, other: Values): boolean {
  return JSON.stringify(read(fields, one)) === JSON.stringify(read(fields, other));
}
