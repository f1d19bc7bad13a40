import type { RecordedOutcome } from '../../api/history.js';
import type { RunView } from '../../api/run.js';
import type { Condition } from '../../kube/objects.js';

export interface Readiness {
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  event?: { type: 'Normal' | 'Warning'; reason: string };
}

const ended = (status: 'True' | 'False', reason: string, message: string): Readiness => ({
  status,
  reason,
  message,
  event: { type: status === 'True' ? 'Normal' : 'Warning', reason },
});

export const ABANDONED = ended(
  'False',
  'Abandoned',
  'Its lock was deleted before it ended. Unless a later run has finished the change, run its command again.',
);

const ENDINGS: Partial<Record<RecordedOutcome, Readiness>> = {
  done: ended('True', 'Checked', 'The change was made and seen to work.'),
  aborted: ended('False', 'Aborted', 'The run was aborted.'),
  rolledBack: ended('False', 'RolledBack', 'The run was rolled back.'),
  superseded: ended('False', 'Superseded', 'Another run took over its lock.'),
  abandoned: ABANDONED,
};

/** Undefined for the reasons of a run that has not ended. */
export function outcomeOfReason(reason?: string): RecordedOutcome | undefined {
  return (Object.keys(ENDINGS) as RecordedOutcome[]).find((outcome) => ENDINGS[outcome]?.reason === reason);
}

/** What a run's `Ready` condition says, and the Event that goes with it. */
export function readinessOf(view: RunView): Readiness {
  const ending = view.outcome && ENDINGS[view.outcome];
  if (ending) return ending;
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
