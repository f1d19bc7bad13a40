/** When a pull request must not be merged, since its change would start outside a window or in a freeze. Pure. */
import type { Closure, MaintenanceWindow, OwnerRules } from '../../api/window.js';
import { closureOf, openTogether } from '../closure.js';

const MINUTE_MS = 60_000;
/** It is held this long before the window shuts, since a look takes time, and so does the GitOps tool. */
const LEAD_MS = 30_000;
const LONGEST_SLEEP_MS = 60 * MINUTE_MS;

export interface Hold {
  /** What is said of the window while the pull request is held. */
  shut?: string;
  /** Where it is the cluster's owner who has shut it. */
  closure?: Closure;
  /** No later than the next change of that. */
  askAgainInMs: number;
}

/** No later than the next time at which a pull request must be held or let go. */
export function nextTurnOf(window: MaintenanceWindow | undefined, now: number, rules?: OwnerRules): number | undefined {
  return (window ?? rules) && now + holdAt(window, now, 15 * MINUTE_MS, rules).askAgainInMs;
}

export function holdAt(window: MaintenanceWindow | undefined, now: number, pollMs: number, rules?: OwnerRules): Hold {
  if (!window && !rules) return { askAgainInMs: pollMs };
  const sleepMs = Math.min(pollMs, LONGEST_SLEEP_MS);
  // A window opens and shuts only on a whole minute.
  for (let time = now; time <= now + sleepMs + LEAD_MS; time += MINUTE_MS - (time % MINUTE_MS)) {
    const state = openTogether(window, rules, time);
    if (state.open) continue;
    if (time - now > LEAD_MS) return { askAgainInMs: time - now - LEAD_MS };
    const { opensAt } = state;
    const closure = closureOf(rules, window, time);
    if (!opensAt) return { shut: 'never opens again', closure, askAgainInMs: sleepMs };
    const askAgainInMs = Math.min(sleepMs, Math.max(1, Date.parse(opensAt) - now));
    return { shut: `opens at ${opensAt}`, closure, askAgainInMs };
  }
  return { askAgainInMs: sleepMs };
}
