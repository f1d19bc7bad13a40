/** Pure. */
import type { Estimate } from '../../../src/api/run.js';

/** One that takes this many times as long as the others shows that their pace no longer holds. */
const SLOWER = 3;
const PATIENCE_MS = 30_000;

/** Undefined once there is nothing to go by. */
export function timeLeftMs({ left, eachMs, since }: Estimate, now: number): number | undefined {
  const spentMs = Math.max(0, now - Date.parse(since));
  if (spentMs > Math.max(SLOWER * eachMs, PATIENCE_MS)) return undefined;
  return left * eachMs - Math.min(spentMs, eachMs);
}

/** No more exact than such a guess is. */
export function roughly(ms: number): string {
  const minutes = Math.round(ms / 60_000);
  if (ms < 60_000) return 'Under a minute';
  return minutes < 90 ? `About ${minutes} min` : `About ${Math.round(minutes / 30) / 2} h`;
}
