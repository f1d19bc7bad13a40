import type { OwnerQuestion } from '../../api/activities.js';
import { type Reason, reason, say, type Text } from '../../api/reasons.js';
import type { MaintenanceWindow, WindowState } from '../../api/window.js';
import { activities, reasonOf } from './calls.js';

const RETRY_MS = 60_000;

export interface ClosedWindow {
  /** What the run is then waiting on. */
  reason: Reason;
  /** Until it is worth checking again; Infinity where the window never opens. */
  waitMs: number;
}

/** Gives the reason instead where the window cannot be checked. */
export function checkWindow(window: MaintenanceWindow): Promise<WindowState | string> {
  return activities('Check the maintenance window', 0).checkWindow(window).catch(reasonOf);
}

/** Where the cluster does not answer, the run's first step finds that out, and reads the annotations itself. */
export function closedByOwner(question: OwnerQuestion, taskQueue?: string) {
  return activities("Read the Cluster's window and freeze", undefined, { taskQueue, scheduleToCloseTimeout: '1m' })
    .checkOwner(question)
    .then(
      (closure) => closure ?? undefined,
      (error: unknown) => void reasonOf(error),
    );
}

export async function closedWindow(window: MaintenanceWindow | undefined): Promise<ClosedWindow | undefined> {
  return window && unlessOpen(await checkWindow(window));
}

export function unlessOpen(answer: WindowState | string): ClosedWindow | undefined {
  const which = (code: string, text: Text, waitMs: number) => ({
    reason: reason(code, say`the maintenance window, which ${text}`),
    waitMs,
  });
  if (typeof answer === 'string')
    return which('window/unchecked', say`cannot be checked: ${{ error: answer }}`, RETRY_MS);
  if (answer.open) return undefined;
  const { opensAt } = answer;
  if (!opensAt) return which('window/never-opens', 'never opens again', Number.POSITIVE_INFINITY);
  return which('window/closed', say`opens at ${{ opensAt }}`, Math.max(Date.parse(opensAt) - Date.now(), 1000));
}
