const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION_PATTERN = /^(0|(\d{1,9}(\.\d+)?(ms|s|m|h|d))+)$/;

/** A century. Temporal has no longer timer, and a workflow that asks for a far longer one fails for ever. */
const FOREVER_MS = 36_500 * 86_400_000;

/** Milliseconds in text that matches DURATION_PATTERN, such as `90s`, `1h30m` or `7d`. */
export function durationMs(text: string): number {
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)(ms|s|m|h|d)/g)) {
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
  }
  return Math.min(Math.round(total), FOREVER_MS);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .map(([unit, amount]) => (amount ? `${amount}${unit}` : ''))
    .join('');
}
