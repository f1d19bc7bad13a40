import type { Cause } from '../../api/errors.js';
import type { Outcome, RunNotice } from '../../api/run.js';
import { activities, reasonOf } from './calls.js';
import type { RunState } from './state.js';

export interface Ending {
  outcome: Outcome;
  message: string;
  causes?: Cause[];
}

export function superseded(by: string): Ending {
  return { outcome: 'superseded', message: `This workflow has stopped, because its claim has passed to ${by}.` };
}

/** Sends a notification where the worker has a webhook. It never fails, and gives up after a short while. */
export async function notify(state: RunState, event: RunNotice['event'], message: string): Promise<void> {
  if (state.data.settings?.remindMs === undefined) return;
  const { run, type, cluster, workflowId, next } = state.currentView();
  await activities(`Notify: ${event}`, 0, { scheduleToCloseTimeout: '20s', startToCloseTimeout: '10s' })
    .notify({ event, run, type, cluster, workflowId, message, next })
    .catch(reasonOf);
}
