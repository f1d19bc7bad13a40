/** When a step that only waits is watched instead of called, and on what terms. Pure. */
import type { RunSettings, StepCall } from '../../api/activities.js';
import type { PlannedStep } from './runbook.js';
import type { RunState } from './state.js';

/** Each call begins with a look, so this is also the slow poll behind the watches. */
const LONGEST_SLEEP_MS = 5 * 60_000;
const SHORTEST_SLEEP_MS = 1000;
/** Most waits are short. For this many heartbeat timeouts a step keeps the run's own, and then gets this many as one. */
const PATIENCE = 6;

export interface Watch {
  forMs: number;
  /** 0: it sends none, and a dead worker shows when the call is overdue. */
  heartbeatMs: number;
  /** A run that waits for people shows no active worker, so another request may take it over. */
  keepsLease: boolean;
}

/** Helm's steps do their waiting inside one look. */
export function maySleep({ controllersDown, longestCallMs }: PlannedStep): boolean {
  return !controllersDown && !longestCallMs;
}

/** Undefined where the step has to be called, with the right to write. */
export function watchOf(
  state: RunState & { settings: RunSettings },
  step: PlannedStep,
  now: number,
): Watch | undefined {
  const { effort, settings, view, input, unrecorded } = state;
  const { sleep } = effort;
  if (!sleep || !maySleep(step) || unrecorded.length > 0) return undefined;
  const { forPeople, dueAt = Number.POSITIVE_INFINITY, isFree } = sleep;
  const patienceMs = PATIENCE * settings.heartbeatMs;
  const isYoung = now - Date.parse(view.step?.since ?? '') < patienceMs;
  const untilDeadline = step.gate ? LONGEST_SLEEP_MS : (step.deadlineMs ?? settings.stepMs) - effort.triedMs;
  if (dueAt - now < SHORTEST_SLEEP_MS || untilDeadline <= 0 || (forPeople && isYoung)) return undefined;
  const longestMs = isYoung ? Math.min(patienceMs, LONGEST_SLEEP_MS) : LONGEST_SLEEP_MS;
  const forMs = Math.min(longestMs, dueAt - now, forPeople ? longestMs : untilDeadline);
  const isBrisk = isYoung || isFree || input?.timeouts?.heartbeat !== undefined;
  return { forMs, heartbeatMs: isBrisk ? settings.heartbeatMs : forPeople ? 0 : patienceMs, keepsLease: !forPeople };
}

/** Whether something has come since the call, for which it is dropped. */
export function isDisturbed({ view }: StepCall, state: RunState): boolean {
  const { requests, unrecorded, recheck } = state;
  return requests.length > 0 || unrecorded.length > 0 || Boolean(recheck) || state.view.pending !== view.pending;
}
