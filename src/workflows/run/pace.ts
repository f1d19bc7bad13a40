/** How fast a run gets through what its steps count, and so how long the rest may take. Pure. */
import type { Estimate, Progress, RunView } from '../../api/run.js';
import type { PlannedStep } from './runbook.js';

/** By unit: how many were seen to be done, and how long they took. */
export type Paces = Record<string, { count: number; ms: number }>;

/** The highest count of a step's present stretch of work, and when it was first seen. */
export interface Mark {
  done: number;
  at: number;
}

interface Measured {
  view: RunView;
  effort: { mark?: Mark };
  paces?: Paces;
}

/** Only the time between two counts is measured, so a block, a pause or a closed window is no part of it. */
export function measure(state: Measured, { done, unit }: Progress, now: number): void {
  const { mark } = state.effort;
  if (mark && done <= mark.done) return;
  state.effort.mark = { done, at: now };
  if (!mark) return;
  const { count = 0, ms = 0 } = state.paces?.[unit] ?? {};
  state.paces = { ...state.paces, [unit]: { count: count + done - mark.done, ms: ms + now - mark.at } };
}

export function estimateOf({ view, effort, paces }: Measured, step: PlannedStep | undefined): Estimate | undefined {
  const { progress } = view.waiting ?? {};
  const pace = progress && paces?.[progress.unit];
  if (!pace || !effort.mark || view.phase !== 'running') return undefined;
  const left = progress.total - progress.done + (step?.countAhead ?? 0);
  const since = new Date(effort.mark.at).toISOString();
  const eachMs = Math.round(pace.ms / pace.count);
  return left > 0 ? { unit: progress.unit, left, measured: pace.count, eachMs, since } : undefined;
}
