import type { StepResult } from '../../api/activities.js';
import { durationMs, formatDuration } from '../../api/duration.js';
import { parseJson } from '../../lib/json.js';
import type { AskContext } from './context.js';
import { ANSWER_MS, type Reading } from './endpoint.js';
import { excerptOf } from './output.js';

/** What the cursor keeps between calls. */
interface Watch {
  askedAt: number;
  triedMs: number;
  /** For how long it has passed without a break. Absent while it fails. */
  heldMs?: number;
  on: string;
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
  const last = context.cursor?.startsWith('{') ? (parseJson(context.cursor) as Watch) : undefined;
  const sinceMs = now - (last?.askedAt ?? now);
  if (last && sinceMs >= 0 && sinceMs < intervalMs) return { state: 'waiting', on: last.on };

  const reading = await read();
  // Time in which nobody asked, as with no worker or in a pause, counts neither against the gate nor for it.
  const watched = sinceMs >= 0 && sinceMs <= intervalMs + 2 * ANSWER_MS;
  const triedMs = (last?.triedMs ?? 0) + (watched ? sinceMs : 0);
  const gate = `gate "${context.subject.gate}"`;
  const waitOn = (on: string, heldMs?: number): StepResult => {
    context.save(JSON.stringify({ askedAt: now, triedMs, heldMs, on } satisfies Watch));
    return { state: 'waiting', on };
  };
  if (reading.state === 'passing') {
    const heldMs = watched && last?.heldMs !== undefined ? last.heldMs + sinceMs : 0;
    return heldMs >= forMs ? { state: 'done' } : waitOn(`the ${gate} to pass for ${formatDuration(forMs)}`, heldMs);
  }
  const says = excerptOf(reading.says, context.redactor, 'start');
  if (reading.state === 'failing' && triedMs < durationMs(timing.timeout)) return waitOn(`the ${gate}: ${says}`);
  // A resume then gets the whole timeout again.
  context.save('');
  const how = reading.state === 'failed' ? 'failed' : `did not pass in ${timing.timeout}`;
  return { state: 'blocked', cause: `The ${gate} ${how}: ${says}` };
}
