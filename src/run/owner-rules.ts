/** Reads the window and the freeze that a workload cluster's owner has set on its Cluster. Pure. */
import { z } from 'zod';
import { type MaintenanceWindow, OWNER_ANNOTATIONS, type OwnerRules, windowSchema } from '../api/window.js';
import type { Metadata } from '../kube/objects.js';
import { windowAt } from './window.js';
import { type Blackouts, type Opening, parseBlackouts, parseOpening, WindowSyntaxError } from './window-text.js';

const DAY_MS = 86_400_000;
const LONGEST_TEXT = 2000;
const LONGEST_SHOWN = 200;
const FREEZE = 'Expected its last day and a reason, such as "2027-01-15 Winter sale".';
/** A second date that was meant as the end, or as another freeze. Taken for the reason, it would end the freeze too soon. */
const ANOTHER_DATE = /(^\W*((to|until|till|through|and) )?|; ?)\d{4}-\d\d-\d\d/i;

const day = z.iso.date();
const instant = z.union([z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })]);

/** Undefined where the owner has set nothing. A freeze that has ended is left out. */
export function ownerRulesOf(
  { namespace = '', name, annotations = {} }: Pick<Metadata, 'namespace' | 'name' | 'annotations'>,
  now: number,
): OwnerRules | undefined {
  const faults: NonNullable<OwnerRules['faults']> = [];
  const read = <Value>(rule: keyof typeof OWNER_ANNOTATIONS, parse: (text: string) => Value) => {
    const text = annotations[OWNER_ANNOTATIONS[rule]];
    try {
      if (text && text.length > LONGEST_TEXT) throw new WindowSyntaxError('It is too long.');
      return text === undefined ? undefined : parse(text.replace(/[\s\p{C}]+/gu, ' ').trim());
    } catch (error) {
      if (!(error instanceof WindowSyntaxError)) throw error;
      faults.push({ rule, why: shortened(error.message) });
      return undefined;
    }
  };
  const window = read('window', parseWindow);
  const asked = read('freeze', (text) => parseFreeze(text, window?.timeZone ?? 'UTC'));
  const freeze = asked && Date.parse(asked.until) > now ? asked : undefined;
  if (!window && !freeze && faults.length === 0) return undefined;
  return { namespace, name, ...(window && { window }), ...(freeze && { freeze }), ...(faults[0] && { faults }) };
}

/** `mon-thu 22:00-04:00; sat 08:00-12:00 Europe/Berlin; except 2027-12-20..2027-12-31` */
function parseWindow(text: string): MaintenanceWindow {
  const open: Opening[] = [];
  const blackouts: Blackouts = [];
  const zones = new Set<string>();
  for (const part of text.split(';').map((each) => each.trim())) {
    const [, rest = part, zone] = /^(?:(.*\d) )?([A-Za-z][\w+-]*\/[\w/+-]+|UTC)$/.exec(part) ?? [];
    if (zone) zones.add(zone);
    if (part === '' || part === zone) continue;
    if (/^except /i.test(rest)) blackouts.push(...parseBlackouts(rest.slice('except '.length)));
    else open.push(parseOpening(rest));
  }
  if (zones.size > 1) throw new WindowSyntaxError('It names more than one time zone.');
  if (open.length + blackouts.length === 0) throw new WindowSyntaxError('It names no hours.');
  const [timeZone] = zones;
  const { data, error } = windowSchema.safeParse({
    timeZone,
    ...(open[0] && { open }),
    ...(blackouts[0] && { blackouts }),
  });
  if (data) return data;
  const [issue] = error.issues;
  if (issue?.path[0] === 'blackouts') throw new WindowSyntaxError('A day after "except" does not exist.');
  throw new WindowSyntaxError(`${issue?.message.replace(/^./, (letter) => letter.toUpperCase())}.`);
}

/** `2027-01-15 Winter sale`, `2027-12-20..2028-01-02 Holidays` or `2027-01-15T18:00Z Launch` */
function parseFreeze(text: string, timeZone: string): NonNullable<OwnerRules['freeze']> {
  const [, first, last = '', reason] = /^(?:until )?(?:([\d-]+)\.\.)?(\S+?)[:;,]? (.+)$/i.exec(text) ?? [];
  const isDay = (each: string) => day.safeParse(each).success;
  const endOf = (last: string) => (isDay(last) ? endOfDay(Date.parse(last), timeZone) : undefined);
  const until = instant.safeParse(last).success ? new Date(last).toISOString() : endOf(last);
  if (!reason || !until || (first && !isDay(first))) throw new WindowSyntaxError(FREEZE);
  if (ANOTHER_DATE.test(reason))
    throw new WindowSyntaxError('Expected one span of days with no spaces, such as "2027-11-22..2027-11-30 Sale".');
  const from = first && endOfDay(Date.parse(first) - DAY_MS, timeZone);
  if (from && from >= until) throw new WindowSyntaxError('It ends before it begins.');
  return { ...(from && { from }), until, reason: shortened(reason) };
}

/** `midnight` is that day's in UTC, when every zone's clock shows that day or the one before. */
function endOfDay(midnight: number, timeZone: string): string | undefined {
  const [from, to] = [midnight - DAY_MS, midnight].map((time) => new Date(time).toISOString().slice(0, 10));
  const state = windowAt({ timeZone, blackouts: [{ from, to } as { from: string; to: string }] }, midnight);
  return state.open ? undefined : state.opensAt;
}

function shortened(text: string): string {
  return text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN - 1).toWellFormed()}…` : text;
}
