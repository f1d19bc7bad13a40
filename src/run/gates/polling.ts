import type { StepResult, Waiting } from '../../api/activities.js';
import { durationMs, formatDuration } from '../../api/duration.js';
import { say } from '../../api/reasons.js';
import { isPast } from '../../kube/watch/look.js';
import { parseJson } from '../../lib/json.js';
import { blocked, DONE, waiting } from '../step-result.js';
import { type AskContext, gateOf } from './context.js';
import { ANSWER_MS, type Reading } from './endpoint.js';
import { excerptOf } from './output.js';

/** What the cursor keeps between calls. */
interface PollState {
  askedAt: number;
  triedMs: number;
  /** For how long it has passed without a break. Absent while it fails. */
  heldMs?: number;
  /** The answer until it is time to ask again. */
  wait?: Waiting;
}

/** Asks a gate at its interval, until it has passed for long enough or its time is up. */
export async function poll(
  context: Pick<AskContext, 'subject' | 'redactor' | 'cursor' | 'save'>,
  timing: { interval: string; for: string; timeout: string },
  read: () => Promise<Reading>,
  now = Date.now(),
): Promise<StepResult> {
  const [intervalMs, forMs] = [durationMs(timing.interval), durationMs(timing.for)];
  // A gate that was a Job until its definition was corrected has left a number.
  const last = context.cursor?.startsWith('{') ? (parseJson(context.cursor) as PollState) : undefined;
  const sinceMs = now - (last?.askedAt ?? now);
  if (last?.wait && sinceMs >= 0 && !isPast(last.askedAt + intervalMs, now)) return last.wait;

  const reading = await read();
  // Time in which nobody asked, as with no worker or in a pause, counts neither against the gate nor for it.
  const watched = sinceMs >= 0 && sinceMs <= intervalMs + 2 * ANSWER_MS;
  const triedMs = (last?.triedMs ?? 0) + (watched ? sinceMs : 0);
  const gate = gateOf(context);
  const waitOn = (wait: Waiting, heldMs?: number): StepResult => {
    // Nothing else wakes a sleeping run for the next question.
    isPast(now + intervalMs, now);
    context.save(JSON.stringify({ askedAt: now, triedMs, heldMs, wait } satisfies PollState));
    return wait;
  };
  if (reading.state === 'passing') {
    const heldMs = watched && last?.heldMs !== undefined ? last.heldMs + sinceMs : 0;
    if (heldMs >= forMs) return DONE;
    return waitOn(waiting('gate/passing', say`the ${gate} to pass for ${{ for: formatDuration(forMs) }}`), heldMs);
  }
  const output = excerptOf(reading.says, context.redactor, 'start');
  if (reading.state === 'failing' && triedMs < durationMs(timing.timeout)) {
    return waitOn(waiting('gate/failing', say`the ${gate}: ${{ output }}`));
  }
  // A resume then gets the whole timeout again.
  context.save('');
  if (reading.state === 'failed') return blocked('gate/failed', say`The ${gate} failed: ${{ output }}`);
  return blocked('gate/timed-out', say`The ${gate} did not pass in ${{ timeout: timing.timeout }}: ${{ output }}`);
}
