/** A window in words, as flags and annotations have it. */
import type { MaintenanceWindow } from '../api/window.js';

export type Opening = NonNullable<MaintenanceWindow['open']>[number];
export type Blackouts = NonNullable<MaintenanceWindow['blackouts']>;

const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];

/** Its message says what was expected. */
export class WindowSyntaxError extends Error {}

/** In the words of the flags. */
export function describeWindow({ open, blackouts, timeZone }: MaintenanceWindow): string {
  const [times, dates] = [open?.map(openingText).join(' and '), blackoutsText(blackouts)];
  return `${times ?? 'any time'} (${timeZone})${dates && `, except ${dates}`}`;
}

export function openingText({ days, start, end }: Opening): string {
  return `${days?.join(',') ?? 'daily'} ${start}-${end}`;
}

export function blackoutsText(blackouts: Blackouts = []): string {
  return blackouts.map((each) => (typeof each === 'string' ? each : `${each.from}..${each.to}`)).join(', ');
}

export function parseOpening(text: string): Opening {
  const [, days, start, end] =
    /^(?:([a-z][a-z, -]*) )?(\d\d?:\d\d) ?- ?(\d\d?:\d\d)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!start || !end) throw new WindowSyntaxError('Expected "[DAYS] HH:MM-HH:MM", such as "sat,sun 22:00-04:00".');
  const times = { start: start.padStart(5, '0'), end: end.padStart(5, '0') };
  return days ? { days: [...new Set(days.split(',').flatMap(daysOf))], ...times } : times;
}

/** `sat`, or a range such as `mon-fri` or `fri-mon`. */
function daysOf(range: string): NonNullable<Opening['days']> {
  const ends = range
    .split('-')
    .map((day) => DAYS.findIndex((known) => day.trim().length >= 3 && known.startsWith(day.trim())));
  const [first = -1, last = first] = ends;
  if (ends.length > 2 || ends.includes(-1))
    throw new WindowSyntaxError(`"${range}" is not a day, or a range such as mon-fri.`);
  const days = Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, offset) =>
    DAYS[(first + offset) % 7]?.slice(0, 3),
  );
  return days as NonNullable<Opening['days']>;
}

export function parseBlackouts(text: string): Blackouts {
  return text.split(',').map((range) => {
    const [, from, to] = /^(\d{4}-\d\d-\d\d)(?:\.\.(\d{4}-\d\d-\d\d))?$/.exec(range.trim()) ?? [];
    if (!from) throw new WindowSyntaxError('Expected YYYY-MM-DD, or YYYY-MM-DD..YYYY-MM-DD.');
    if (to && to < from) throw new WindowSyntaxError('The range ends before it begins.');
    return to ? { from, to } : from;
  });
}
