import { useEffect, useState } from 'react';

const FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeZone: 'UTC' });

export function Time({ at }: { at: string }) {
  return <time dateTime={at}>{FORMAT.format(new Date(at))}</time>;
}

export const dayText = (at: string) => DAY.format(new Date(at));

/** A date with no time of day, such as an end of life. */
export function Day({ at }: { at: string }) {
  return (
    <time dateTime={at} className="text-nowrap">
      {dayText(at)}
    </time>
  );
}

/** The time, drawn again each second while `ticks`. */
export function useNow(ticks = true): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const clock = ticks ? setInterval(() => tick(Date.now()), 1000) : undefined;
    return () => clearInterval(clock);
  }, [ticks]);
  return Date.now();
}

/** Its two largest units. */
export function spanText(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const [days, hours, minutes] = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** An end that is left out is now, and the text then keeps up with the clock. */
export function Span({ from, to }: { from?: string; to?: string }) {
  const now = useNow(!from || !to);
  return (
    <span className="text-nowrap" title={from && FORMAT.format(new Date(from))}>
      {spanText((to ? Date.parse(to) : now) - (from ? Date.parse(from) : now))}
    </span>
  );
}

export function Ago({ at }: { at: string | number }) {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={FORMAT.format(date)} className="text-nowrap">
      {spanText(useNow() - date.getTime())} ago
    </time>
  );
}
