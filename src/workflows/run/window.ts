import type { MaintenanceWindow, WindowState } from '../../api/window.js';
import { activities, reasonOf } from './calls.js';

const RETRY_MS = 60_000;

export interface ClosedWindow {
  /** What the run is then waiting on. */
  on: string;
  /** Until it is worth checking again; Infinity where the window never opens. */
  waitMs: number;
}

/** Gives the reason instead where the window cannot be checked. */
export function checkWindow(window: MaintenanceWindow): Promise<WindowState | string> {
  return activities('Check the maintenance window', 0).checkWindow(window).catch(reasonOf);
}

export async function closedWindow(window: MaintenanceWindow | undefined): Promise<ClosedWindow | undefined> {
  return window && unlessOpen(await checkWindow(window));
}

export function unlessOpen(answer: WindowState | string): ClosedWindow | undefined {
  const which = (text: string, waitMs: number) => ({ on: `the maintenance window, which ${text}`, waitMs });
  if (typeof answer === 'string') return which(`cannot be checked: ${answer}`, RETRY_MS);
  if (answer.open) return undefined;
  if (!answer.opensAt) return which('never opens again', Number.POSITIVE_INFINITY);
  return which(`opens at ${answer.opensAt}`, Math.max(Date.parse(answer.opensAt) - Date.now(), 1000));
}
