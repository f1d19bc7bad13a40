import { blockage } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import { reason, say } from '../../api/reasons.js';
import { advice, control, joined, remedyOf } from '../../api/remedies.js';
import type { WaveGateAnswer } from '../../fleet/state.js';
import { activities, reasonOf } from '../shell/calls.js';
import { now } from '../shell/shell.js';
import type { Fleet, Wave } from './fleet.js';

const LONGEST_CAUSE = 200;
const RETRY = { initialInterval: 500, maximumInterval: 10_000, maximumAttempts: 8 };

/** Asks the next gate of a wave that has soaked, for about ten seconds. One that fails halts the fleet. */
export async function askNextGate(fleet: Fleet, wave: Wave, gating: NonNullable<Wave['gating']>): Promise<void> {
  const gate = wave.gates?.[gating.passed];
  if (gate === undefined) return void Object.assign(wave, { passed: true, gating: undefined });
  const { run } = fleet.view;
  const { cursor, resumedFrom } = gating;
  if (!cursor) fleet.waitOn(reason('gate/starting', say`the gate "${{ gate }}"`));
  const waitingOn = fleet.view.waiting?.on;
  const answer = await activities(`Pass the gate "${gate}" after wave ${wave.name}`, undefined, { retry: RETRY })
    .passWaveGate({ run, wave: wave.name, gate, round: wave.gateRounds ?? 0, cursor, resumedFrom, waitingOn })
    .catch((error: unknown): WaveGateAnswer => {
      const text = say`The gate "${{ gate }}" could not be run: ${{ error: reasonOf(error) }}`;
      return { state: 'blocked', ...blockage('gate/unreachable', text, { object: resumedFrom }), cursor };
    });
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
  const { code, facts } = migrated(answer);
  if (answer.state === 'waiting') return fleet.waitOn({ code, facts, message: answer.on });
  const without = advice`To go on without this gate: ${control('abort', run)}, take it out of the fleet's file, and start that again.`;
  const text = say`After wave ${{ wave: wave.name, ...facts }}: ${answer.cause}`;
  fleet.halt(blockage(code, text, { remedy: joined([without, remedyOf(answer)]) }));
}
