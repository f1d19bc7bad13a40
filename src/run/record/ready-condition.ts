import type { RecordedOutcome } from '../../api/history.js';
import type { Outcome, RunView } from '../../api/run.js';
import type { Condition } from '../../kube/objects.js';

export interface Readiness {
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  event?: { type: 'Normal' | 'Warning'; reason: string };
}

const ENDINGS: Partial<Record<Outcome, [reason: string, message: string]>> = {
  aborted: ['Aborted', 'The run was aborted.'],
  rolledBack: ['RolledBack', 'The run was rolled back.'],
  superseded: ['Superseded', 'Another run took over its claim.'],
};

export const ABANDONED: Readiness = {
  status: 'False',
  reason: 'Abandoned',
  message: 'Its claim was deleted before it ended. Unless a later run has finished the change, run its command again.',
  event: { type: 'Warning', reason: 'Abandoned' },
};

const OUTCOMES: Record<string, RecordedOutcome> = {
  Checked: 'done',
  Aborted: 'aborted',
  RolledBack: 'rolledBack',
  Superseded: 'superseded',
  Abandoned: 'abandoned',
};

/** Undefined for the reasons of a run that has not ended. */
export function outcomeOfReason(reason = ''): RecordedOutcome | undefined {
  return OUTCOMES[reason];
}

/** What a run's `Ready` condition says, and the Event that goes with it. */
export function readinessOf(view: RunView): Readiness {
  if (view.outcome === 'done') {
    const event = { type: 'Normal', reason: 'Checked' } as const;
    return { status: 'True', reason: 'Checked', message: 'The change was made and seen to work.', event };
  }
  const ending = view.outcome && ENDINGS[view.outcome];
  if (ending)
    return { status: 'False', reason: ending[0], message: ending[1], event: { type: 'Warning', reason: ending[0] } };
  if (view.blocked) {
    const event = { type: 'Warning', reason: 'PermanentError' } as const;
    return { status: 'False', reason: 'Failed', message: `Blocked until someone acts: ${view.blocked.cause}`, event };
  }
  if (view.waiting?.failing) {
    const event = { type: 'Warning', reason: 'RetryableError' } as const;
    return { status: 'False', reason: 'Pending', message: `Trying again: ${view.waiting.on}`, event };
  }
  if (!view.step) return { status: 'Unknown', reason: 'Initializing', message: 'pawl has started this run.' };
  const doing = view.phase === 'paused' ? `Paused at: ${view.step.title}` : view.step.title;
  return {
    status: 'False',
    reason: 'Pending',
    message: view.waiting ? `${doing}; waiting on ${view.waiting.on}` : doing,
  };
}

/** The transition time moves only when the status does, not the reason or the message. */
export function nextCondition(
  old: Condition | undefined,
  readiness: Readiness,
  generation: number,
  now: Date,
): Condition {
  const { status, reason, message } = readiness;
  const lastTransitionTime = (old?.status === status && old.lastTransitionTime) || timestampOf(now);
  return { type: 'Ready', status, reason, message, observedGeneration: generation, lastTransitionTime };
}

export function timestampOf(time: Date): string {
  return time.toISOString().replace(/\.\d+Z$/, 'Z');
}
