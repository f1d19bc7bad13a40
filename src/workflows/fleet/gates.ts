import { activities, reasonOf } from '../run/calls.js';
import { now } from '../run/shell.js';
import type { Fleet, Wave } from './fleet.js';

const LONGEST_CAUSE = 200;
const RETRY = { initialInterval: 500, maximumInterval: 10_000, maximumAttempts: 8 };

/** Asks the next gate of a wave that has soaked, for about ten seconds. One that fails halts the fleet. */
export async function askNextGate(fleet: Fleet, wave: Wave, gating: NonNullable<Wave['gating']>): Promise<void> {
  const gate = wave.gates?.[gating.passed];
  if (gate === undefined) return void Object.assign(wave, { passed: true, gating: undefined });
  const { run } = fleet.view;
  const { cursor, resumedFrom } = gating;
  if (!cursor) fleet.waitOn(`the gate "${gate}"`);
  const answer = await activities(`Pass the gate "${gate}" after wave ${wave.name}`, undefined, { retry: RETRY })
    .passWaveGate({ run, wave: wave.name, gate, round: wave.gateRounds ?? 0, cursor, resumedFrom })
    .catch((error: unknown) => ({
      state: 'blocked' as const,
      cause: `The gate "${gate}" could not be asked: ${reasonOf(error)}`,
      remedy: undefined,
      object: resumedFrom,
      cursor,
    }));
  if (answer.state !== 'waiting') {
    const cause = answer.state === 'blocked' ? answer.cause.slice(0, LONGEST_CAUSE) : undefined;
    fleet.note('gates', {
      gate,
      point: 'afterWave',
      wave: wave.name,
      passed: answer.state === 'done',
      cause,
      at: now(),
    });
  }
  if (answer.state === 'done') {
    wave.gating = { passed: gating.passed + 1 };
    return;
  }
  // A halted fleet makes its next call only after a resume.
  Object.assign(gating, { cursor: answer.cursor, resumedFrom: answer.state === 'blocked' ? answer.object : undefined });
  if (answer.state === 'waiting') return fleet.waitOn(answer.on);
  const without = `To go on without this gate: pawl abort ${run}, take it out of the fleet's file, and start that again.`;
  fleet.halt(`After wave ${wave.name}: ${answer.cause}`, [without, answer.remedy].filter(Boolean).join(' '));
}
