/** How a run's view and a fleet's change. Pure, so that the runner can use it too. */
import type { Reason } from '../../api/reasons.js';
import type { Phase, RunView } from '../../api/run.js';

export function enterPhase(view: RunView, phase: Phase, now: string): void {
  if (view.phase !== phase) Object.assign(view, { phase, since: now });
}

/** A wait keeps its start for as long as it is on the same thing. */
export function waitingOn({ message: on, code, facts }: Reason, before: RunView['waiting'], now: string) {
  return { on, code, facts, since: before?.on === on ? before.since : now };
}

/** Calls `notify` where a block is new or its reminder is due. Returns the time until the next one. */
export function remind(state: { remindedAt?: number }, remindMs: number | undefined, now: number, notify: () => void) {
  const everyMs = remindMs || Number.POSITIVE_INFINITY;
  if (state.remindedAt === undefined || now >= state.remindedAt + everyMs) {
    state.remindedAt = now;
    notify();
  }
  return state.remindedAt + everyMs - now;
}
