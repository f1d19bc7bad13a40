import { type MaintenanceWindow, WEEKDAYS, type WindowState } from '../api/window.js';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const LAST_DAY = Date.parse('9999-12-31');

/** What a local clock shows, counted as if it were UTC. In wall time every day has 24 hours. */
type WallTime = number;
type Span = { from: WallTime; until: WallTime };

/**
 * A window is open whenever the local clock shows a time inside it. So a time that daylight saving skips is never
 * open, and one that it repeats is open twice.
 */
export function windowAt(window: MaintenanceWindow, now: number): WindowState {
  const offsetAt = offsetsOf(window.timeZone);
  for (let instant = now; ; ) {
    const offset = offsetAt(instant);
    const wall = firstOpen(window, instant + offset);
    if (wall === undefined) return { open: false };
    const opening = wall - offset;
    if (opening === now) return { open: true };
    // The answer holds only if the clocks are not changed on the way, which no zone does twice in a day.
    const ahead = Math.min(opening, instant + DAY_MS);
    if (offsetAt(ahead) !== offset) instant = firstChange(offsetAt, instant, ahead);
    else if (ahead === opening) return { open: false, opensAt: new Date(opening).toISOString() };
    else instant = Math.max(ahead, opening - 2 * DAY_MS);
  }
}

function firstOpen(window: MaintenanceWindow, from: WallTime): WallTime | undefined {
  const blackouts = (window.blackouts ?? []).map(spanOfBlackout);
  for (let time = from; ; ) {
    const next = firstOpening(window, time);
    if (next === undefined || next >= LAST_DAY) return undefined;
    const blackout = blackouts.find((span) => span.from <= next && next < span.until);
    if (!blackout) return next;
    time = blackout.until;
  }
}

function firstOpening({ open }: MaintenanceWindow, from: WallTime): WallTime | undefined {
  if (!open) return from;
  const today = Math.floor(from / DAY_MS) * DAY_MS;
  // Yesterday's opening may run past midnight, and today's may be over until next week.
  const days = Array.from({ length: 9 }, (_, index) => today + (index - 1) * DAY_MS);
  const starts = days
    .flatMap((day) => open.filter((each) => opensOn(each.days, day)).map((each) => spanOfOpening(each, day)))
    .filter((span) => span.until > Math.max(span.from, from))
    .map((span) => Math.max(span.from, from));
  return starts.length > 0 ? Math.min(...starts) : undefined;
}

function opensOn(days: readonly string[] | undefined, day: WallTime): boolean {
  return days?.includes(WEEKDAYS[(new Date(day).getUTCDay() + 6) % 7] ?? '') ?? true;
}

function spanOfOpening({ start, end }: { start: string; end: string }, day: WallTime): Span {
  const at = (clock: string) => day + (Number(clock.slice(0, 2)) * 60 + Number(clock.slice(3))) * MINUTE_MS;
  return { from: at(start), until: at(end) + (end <= start ? DAY_MS : 0) };
}

/** A range that is written backwards still names days to keep clear of. */
function spanOfBlackout(blackout: string | { from: string; to: string }): Span {
  const days = (typeof blackout === 'string' ? [blackout] : [blackout.from, blackout.to]).map(Date.parse);
  return { from: Math.min(...days), until: Math.max(...days) + DAY_MS };
}

function offsetsOf(timeZone: string): (instant: number) => number {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (instant) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(instant)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  };
}

function firstChange(offsetAt: (instant: number) => number, before: number, after: number): number {
  const old = offsetAt(before);
  let [low, high] = [before, after];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(middle) === old) low = middle;
    else high = middle;
  }
  return high;
}
