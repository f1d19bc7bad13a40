import { type Command, InvalidArgumentError } from 'commander';
import type { MaintenanceWindow } from '../api/window.js';

type Opening = NonNullable<MaintenanceWindow['open']>[number];
type Blackouts = NonNullable<MaintenanceWindow['blackouts']>;

export type WindowFlags = { window?: Opening[]; blackout?: Blackouts; timeZone?: string };

const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];

export function addWindowOptions(command: Command): Command {
  return command
    .option(
      '--window <when>',
      'start no disruption outside [DAYS] HH:MM-HH:MM, such as "mon-fri 22:00-04:00" or "sat,sun 00:00-24:00"; may be repeated',
      opening,
    )
    .option(
      '--blackout <dates>',
      'start no disruption on these days, such as 2027-01-01,2027-12-20..2027-12-31',
      blackouts,
    )
    .option('--time-zone <zone>', 'such as Europe/Berlin (default: UTC)');
}

export function windowOf({ window: open, blackout, timeZone = 'UTC' }: WindowFlags): MaintenanceWindow | undefined {
  if (!open && !blackout) return undefined;
  return { timeZone, ...(open && { open }), ...(blackout && { blackouts: blackout }) };
}

/** In the words of the flags. */
export function describeWindow({ open, blackouts = [], timeZone }: MaintenanceWindow): string {
  const times = open?.map(({ days, start, end }) => `${days?.join(',') ?? 'daily'} ${start}-${end}`).join(' and ');
  const dates = blackouts.map((each) => (typeof each === 'string' ? each : `${each.from}..${each.to}`));
  return `${times ?? 'any time'} (${timeZone})${dates.length > 0 ? `, except ${dates.join(', ')}` : ''}`;
}

function opening(text: string, earlier: Opening[] = []): Opening[] {
  const [, days, start, end] =
    /^(?:([a-z][a-z, -]*) )?(\d\d?:\d\d) ?- ?(\d\d?:\d\d)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!start || !end) throw new InvalidArgumentError('Expected "[DAYS] HH:MM-HH:MM", such as "sat,sun 22:00-04:00".');
  const times = { start: start.padStart(5, '0'), end: end.padStart(5, '0') };
  return [...earlier, days ? { days: [...new Set(days.split(',').flatMap(daysOf))], ...times } : times];
}

/** `sat`, or a range such as `mon-fri` or `fri-mon`. */
function daysOf(range: string): NonNullable<Opening['days']> {
  const ends = range
    .split('-')
    .map((day) => DAYS.findIndex((known) => day.trim().length >= 3 && known.startsWith(day.trim())));
  const [first = -1, last = first] = ends;
  if (ends.length > 2 || ends.includes(-1))
    throw new InvalidArgumentError(`"${range}" is not a day, or a range such as mon-fri.`);
  const days = Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, offset) =>
    DAYS[(first + offset) % 7]?.slice(0, 3),
  );
  return days as NonNullable<Opening['days']>;
}

function blackouts(text: string, earlier: Blackouts = []): Blackouts {
  const added = text.split(',').map((range) => {
    const [, from, to] = /^(\d{4}-\d\d-\d\d)(?:\.\.(\d{4}-\d\d-\d\d))?$/.exec(range.trim()) ?? [];
    if (!from) throw new InvalidArgumentError('Expected YYYY-MM-DD, or YYYY-MM-DD..YYYY-MM-DD.');
    if (to && to < from) throw new InvalidArgumentError('The range ends before it begins.');
    return to ? { from, to } : from;
  });
  return [...earlier, ...added];
}
