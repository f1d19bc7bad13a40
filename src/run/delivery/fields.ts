/** A change of one field of a live object, and what it means for a document that may spell that field otherwise. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { type Difference, differences, satisfies } from '../../kube/compare.js';
import { dig, isJsonObject, type KubeObject, nameOf } from '../../kube/objects.js';
import { formatPointer, type Path, withValueAt } from '../../kube/paths.js';
import { originsOf } from '../../lib/origins.js';
import { patched, spellingsOf, type Update } from './change.js';

export interface Field extends Difference {
  /** Names it for people. */
  what: string;
  /** Its path, and those that it has in other API versions. */
  spellings: Path[];
  /** The whole object, afterwards. */
  wanted: KubeObject;
}

export const NAME_IT =
  "If Helm or Kustomize supplies it, name its file and key under git.values in the worker's configuration.";

/** What `carried` gives where the text does not fit the change. */
export const CONFLICT = Symbol('conflict');

const VERSION = /(\d+(?:\.\d+)+)/;

export function fieldsOf({ live, patch, aliases = [] }: Update): Field[] {
  return fieldsBetween(live, patched(live, patch), aliases);
}

/** Of the copy's metadata, only its name and pawl's marks are for the file; the rest belongs to the cluster. */
export function fieldsOfCopy(model: KubeObject, copy: KubeObject): Field[] {
  const marksIn = (entries: Record<string, string> = {}) =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => key.startsWith('pawl.dev/')));
  const { name, labels, annotations } = copy.metadata;
  const before = { ...model, metadata: { ...model.metadata, labels: {}, annotations: {} } };
  const metadata = { ...model.metadata, name, labels: marksIn(labels), annotations: marksIn(annotations) };
  return fieldsBetween(before, { ...model, metadata, spec: copy.spec }, []);
}

function fieldsBetween(live: KubeObject, wanted: KubeObject, aliases: Path[][]): Field[] {
  return [...differences(live, wanted)].map((difference) => {
    const { path } = difference;
    return {
      ...difference,
      what: `${formatPointer(path)} of ${nameOf(live)}`,
      spellings: spellingsOf(path, aliases),
      wanted,
    };
  });
}

/** A field that a file leaves empty is absent. */
export function valueAt(document: unknown, path: Path): unknown {
  return dig(document, ...path) ?? undefined;
}

/** The field as this document has it. Undefined where it has not. */
export function placeIn(document: unknown, field: Field): Difference | undefined {
  const places = field.spellings.map((path) => speltFor(document, { ...field, path }));
  return places.find(({ path }) => valueAt(document, path) !== undefined);
}

/** What is a list of names and values in one API version is a map in the one before, as kubeadm's flags are. */
function speltFor(document: unknown, { path, before, after }: Difference): Difference {
  const both = (change: (value: unknown) => unknown) => ({ path, before: change(before), after: change(after) });
  const item = path.findLastIndex((key) => typeof key === 'object');
  if (item >= 0 && isJsonObject(dig(document, ...path.slice(0, item))))
    return item < path.length - 1
      ? { path: path.slice(0, item + 1), before, after }
      : both((each) => dig(each, 'value'));
  const entryOf = (each: unknown) => [dig(each, 'name'), dig(each, 'value')];
  const asMap = (list: unknown) => (Array.isArray(list) ? Object.fromEntries(list.map(entryOf)) : list);
  return isJsonObject(dig(document, ...path)) ? both(asMap) : { path, before, after };
}

/** The document with the field changed, where it has it. `source` names it. */
export function withChanged(document: unknown, place: Difference, source: string, what: string, loosely = false) {
  const value = carried(valueAt(document, place.path), place, loosely);
  if (value !== CONFLICT) return withValueAt(document, place.path, value);
  const text = say`${{ file: source }} has another value for ${{ what }} than the live object has, or than the plan wants.`;
  throw refusal(
    'git/other-value',
    text,
    `If it is a change that has not arrived yet, wait for it or revert it. ${NAME_IT}`,
  );
}

/** The document with a field that it lacks. */
export function withAdded(document: unknown, field: Field, source: string): unknown {
  const { path, before, after, what, wanted } = field;
  if (after === undefined) return document;
  // Cluster API fills in a variable's default, so a file may lack one that the cluster has.
  const list = path.findIndex((key) => key === 'variables' || key === 'overrides');
  if (before !== undefined && list < 0) throw suppliedElsewhere(source, what);
  const isFlags = /extraArgs/i.test(formatPointer(path) + JSON.stringify(after));
  const place = speltFor(document, field);
  const isSpelt = place.after !== after;
  if (dig(document, 'apiVersion') !== wanted.apiVersion && (field.spellings.length > 1 || (isFlags && !isSpelt))) {
    const text = say`${{ what }} is written otherwise in the API version of ${{ file: source }}.`;
    throw refusal('git/other-api-version', text, `Write it in ${wanted.apiVersion}.`);
  }
  const item = path.slice(0, path.indexOf('value', list));
  const isNewVariable = list >= 0 && path.includes('value', list) && !valueAt(document, item);
  return isNewVariable ? withValueAt(document, item, valueAt(wanted, item)) : withValueAt(document, path, place.after);
}

export function suppliedElsewhere(file: string, what: string): Error {
  const text = say`${{ file }} does not set ${{ what }}, so something else supplies it.`;
  return refusal('git/no-field', text, `Move it from the patch that sets it into that file. ${NAME_IT}`);
}

/**
 * A copy of a template's document. A value that cannot be respelt is written out, so that the copy does not share it
 * with its model; `admit` may object to that.
 */
export function copyOf(document: unknown, fields: Field[], admit: (written: unknown, field: Field) => void): unknown {
  return fields.reduce((copy, field) => {
    const place = placeIn(copy, field) ?? speltFor(copy, field);
    const written = valueAt(copy, place.path);
    const respelt = written === undefined || place.before === undefined ? CONFLICT : carried(written, place, true);
    if (respelt === CONFLICT) admit(written, field);
    return withValueAt(copy, place.path, respelt === CONFLICT ? place.after : respelt);
  }, document);
}

/** Charts and Cluster API's webhooks put a "v" before a version that has none. */
export function bare(value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/^v(?=\d+\.\d+\.\d)/, '') : value;
}

/**
 * What is written, with the change made in it. `loosely` also takes text that is only a part of the value, or has
 * variables in it. That is a guess, which a rendering has to confirm.
 */
export function carried(written: unknown, { before, after }: Omit<Difference, 'path'>, loosely: boolean): unknown {
  // Nothing has put a "v" before this text, so one that comes or goes is a change like any other.
  if (typeof written === 'string' && written === before) return after;
  if (isDeepStrictEqual(before, after) || isDeepStrictEqual(bare(unlessEmpty(written)), bare(unlessEmpty(after))))
    return written;
  if (unlessEmpty(written) === undefined) return after;
  if (written !== before && written === bare(before)) return bare(after);
  // The live value has defaults that the written one leaves out.
  if (typeof written === 'object' && satisfies(after, written) && !satisfies(before, written)) return written;
  if (Array.isArray(written) && Array.isArray(before) && Array.isArray(after) && written.length === before.length) {
    if (!loosely && !satisfies(before, written)) return CONFLICT;
    const items = originsOf(before, after).map((index, place) =>
      index < 0 ? after[place] : carried(written[index], { before: before[index], after: after[place] }, loosely),
    );
    return items.includes(CONFLICT) ? CONFLICT : items;
  }
  if (before !== undefined && satisfies(before, written)) return after;
  if (!loosely || before === undefined) return CONFLICT;
  if (after === undefined) return undefined;
  if (typeof written === 'string' && typeof before === 'string' && typeof after === 'string')
    return respelt(written, before, after) ?? CONFLICT;
  if (!isJsonObject(written) || !isJsonObject(before) || !isJsonObject(after)) return CONFLICT;
  const entries = Object.keys({ ...written, ...after }).map((key) => [
    key,
    carried(written[key], { before: before[key], after: after[key] }, loosely),
  ]);
  if (entries.some(([, value]) => value === CONFLICT)) return CONFLICT;
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function respelt(written: string, before: string, after: string): string | undefined {
  let common = 0;
  while (common < before.length && before[common] === after[common]) common++;
  const end = before.slice(common);
  // A name may grow after a variable, but the next digit of a version belongs into it.
  const growsVariable = end === '' && written.endsWith('}') && after[common] !== '-';
  if (written.endsWith(end) && !growsVariable)
    return written.slice(0, written.length - end.length) + after.slice(common);
  const [was, is] = [before.split(VERSION), after.split(VERSION)];
  if (was.length !== is.length || was.some((piece, index) => index % 2 === 0 && piece !== is[index])) return undefined;
  const moved = new Map(was.flatMap((piece, index) => (piece === is[index] ? [] : [[piece, is[index]]])));
  const pieces = written.split(VERSION);
  if (pieces.length === was.length && pieces.every((piece, index) => index % 2 === 0 || piece === was[index]))
    return pieces.map((piece, index) => (index % 2 === 0 ? piece : is[index])).join('');
  return pieces.some((piece) => moved.has(piece))
    ? pieces.map((piece) => moved.get(piece) ?? piece).join('')
    : undefined;
}

/** The API server drops an empty map or list that a file may have. */
function unlessEmpty(value: unknown): unknown {
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0 ? undefined : value;
}
