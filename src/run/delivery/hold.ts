/** When a pull request must not be merged, since its change would start outside the maintenance window. Pure. */
import type { MaintenanceWindow } from '../../api/window.js';
import { windowAt } from '../window.js';

const MINUTE_MS = 60_000;
/** It is held this long before the window shuts, since a look takes time, and so does the GitOps tool. */
const LEAD_MS = 30_000;
const LONGEST_SLEEP_MS = 60 * MINUTE_MS;

export interface Hold {
  /** What is said of the window while the pull request is held. */
  shut?: string;
  /** No later than the next change of that. */
  askAgainInMs: number;
}

export function holdAt(window: MaintenanceWindow | undefined, now: number, pollMs: number): Hold {
  if (!window) return { askAgainInMs: pollMs };
  const sleepMs = Math.min(pollMs, LONGEST_SLEEP_MS);
  // A window opens and shuts only on a whole minute.
  for (let time = now; time <= now + sleepMs + LEAD_MS; time += MINUTE_MS - (time % MINUTE_MS)) {
    const state = windowAt(window, time);
    if (state.open) continue;
    if (time - now > LEAD_MS) return { askAgainInMs: time - now - LEAD_MS };
    const { opensAt } = state;
    if (!opensAt) return { shut: 'never opens again', askAgainInMs: sleepMs };
    return { shut: `opens at ${opensAt}`, askAgainInMs: Math.min(sleepMs, Math.max(1, Date.parse(opensAt) - now)) };
  }
  return { askAgainInMs: sleepMs };
}
