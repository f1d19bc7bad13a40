import parseDuration from 'parse-duration';

export const DURATION_PATTERN = /^(0|(\d{1,9}(\.\d+)?(ms|s|m|h|d))+)$/;

/** A century. Temporal has no longer timer, and a workflow that asks for a far longer one fails for ever. */
const FOREVER_MS = 36_500 * 86_400_000;

/** Milliseconds in text that matches DURATION_PATTERN, such as `90s`, `1h30m` or `7d`. */
export function durationMs(text: string): number {
  return Math.min(Math.round(parseDuration(text) ?? 0), FOREVER_MS);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, amount]) => (amount ? `${amount}${unit}` : ''))
    .join('');
}
