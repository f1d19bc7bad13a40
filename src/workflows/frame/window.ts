import { condition } from '@temporalio/workflow';
import { activities, reasonOf } from './calls.js';
import { now, type RunState } from './state.js';

const RETRY_MS = 60_000;

/** How long until the maintenance window opens: 0 where it is open, Infinity where it never will be. */
export async function timeUntilWindow(state: RunState): Promise<number> {
  const window = state.data.input?.window;
  if (!window) return 0;
  const answer = await activities('Check the maintenance window', 0).checkWindow(window).catch(reasonOf);
  if (typeof answer !== 'string' && answer.open) return 0;
  const opensAt = typeof answer === 'string' ? undefined : answer.opensAt;
  const when =
    typeof answer === 'string' ? `cannot be checked: ${answer}` : opensAt ? `opens at ${opensAt}` : 'never opens again';
  state.view.waiting = { on: `the maintenance window, which ${when}`, since: state.view.waiting?.since ?? now() };
  if (typeof answer === 'string') return RETRY_MS;
  return opensAt ? Math.max(Date.parse(opensAt) - Date.now(), 1000) : Number.POSITIVE_INFINITY;
}

export async function waitAtMost(ms: number, interrupted: () => boolean): Promise<void> {
  if (Number.isFinite(ms)) await condition(interrupted, ms);
  else await condition(interrupted);
}
