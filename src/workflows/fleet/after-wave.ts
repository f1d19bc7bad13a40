/** What a wave must pass once its runs have ended: its soak, then its gates. */
import { blockage } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import { reason, say } from '../../api/reasons.js';
import { advice, control, joined, remedyOf } from '../../api/remedies.js';
import type { WaveGateAnswer } from '../../fleet/state.js';
import { activities, reasonOf } from '../shell/calls.js';
import { now } from '../shell/shell.js';
import { activitiesFor, addressOf, faultOf } from './calls.js';
import type { Fleet, Wave } from './fleet.js';
import { isSettled, type Member } from './members.js';

const ROUNDS = 4;
const CHECKED_AT_ONCE = 16;
const LONGEST_GRACE_MS = 60_000;
const LONGEST_CAUSE = 200;
const RETRY = { initialInterval: 500, maximumInterval: 10_000, maximumAttempts: 8 };

/**
 * Takes a finished wave one move further through its soak: four rounds of health checks, the last at its end.
 * A wave in which nothing changed is checked once, with no wait.
 */
export async function soakSome(fleet: Fleet, wave: Wave): Promise<void> {
  if (wave.soakMs === 0) return pass(wave);
  const intervalMs = wave.fresh ? Math.ceil(wave.soakMs / ROUNDS) : 0;
  wave.soak ??= { until: Date.now() + (wave.fresh ? wave.soakMs : 0), nextAt: Date.now() + intervalMs, checked: 0 };
  const { soak } = wave;
  const until = new Date(soak.until).toISOString();
  fleet.waitOn(reason('fleet/soaking', say`the soak of wave ${{ wave: wave.name }}, until ${{ until }}`));
  if (Date.now() < soak.nextAt) return fleet.news(soak.nextAt - Date.now());

  const members = fleet.membersOf(wave);
  const batch = members.slice(soak.checked, soak.checked + CHECKED_AT_ONCE);
  soak.checked += batch.length;
  const graceMs = Math.min(Math.ceil(wave.soakMs / ROUNDS), LONGEST_GRACE_MS);
  await Promise.all(batch.filter(isSettled).map((member) => check(fleet, member, graceMs)));
  if (batch.length > 0) return;
  if (soak.nextAt >= soak.until) return pass(wave);
  Object.assign(soak, { checked: 0, nextAt: Math.min(Math.max(soak.nextAt + intervalMs, Date.now()), soak.until) });
}

async function check(fleet: Fleet, member: Member, graceMs: number): Promise<void> {
  const { type } = fleet.upgradeOf(fleet.waveOf(member));
  const request = { run: fleet.view.run, address: addressOf(member), type, graceMs };
  const { fault } = await activitiesFor(fleet, member, 'Check the health of')
    .checkMember(request)
    .catch((error: unknown) => ({ fault: faultOf(error, fleet, member) }));
  if (fault && isSettled(member)) fleet.update(member, { state: 'unhealthy', code: 'member/unhealthy', reason: fault });
}

function pass(wave: Wave): void {
  const next = wave.gates?.length
    ? { gating: { passed: 0 }, gateRounds: (wave.gateRounds ?? 0) + 1 }
    : { passed: true };
  Object.assign(wave, { ...next, fresh: false, soak: undefined });
}

/** Asks the next gate of a wave that has soaked, and rests until it is worth asking again. One that fails halts the fleet. */
export async function askNextGate(fleet: Fleet, wave: Wave, gating: NonNullable<Wave['gating']>): Promise<void> {
  const gate = wave.gates?.[gating.passed];
  if (gate === undefined) return void Object.assign(wave, { passed: true, gating: undefined });
  const { run } = fleet.view;
  const { cursor, resumedFrom } = gating;
  if (!cursor) fleet.waitOn(reason('gate/starting', say`the gate "${{ gate }}"`));
  const { on: waitingOn, since: waitingSince = now() } = fleet.view.waiting ?? {};
  const answer = await activities(`Pass the gate "${gate}" after wave ${wave.name}`, undefined, { retry: RETRY })
    .passWaveGate({
      run,
      wave: wave.name,
      gate,
      round: wave.gateRounds ?? 0,
      cursor,
      resumedFrom,
      waitingOn,
      waitingSince,
    })
    .catch((error: unknown): WaveGateAnswer => {
      const text = say`The gate "${{ gate }}" could not be run: ${{ error: reasonOf(error) }}`;
      return { state: 'blocked', ...blockage('gate/unreachable', text, { object: resumedFrom }), cursor };
    });
  if (answer.state !== 'waiting') {
    const cause = answer.state === 'blocked' ? answer.cause.slice(0, LONGEST_CAUSE) : undefined;
    const passed = answer.state === 'done';
    fleet.note('gates', { gate, point: 'afterWave', wave: wave.name, passed, cause, at: now() });
  }
  if (answer.state === 'done') {
    wave.gating = { passed: gating.passed + 1 };
    return;
  }
  // A halted fleet makes its next call only after a resume.
  Object.assign(gating, { cursor: answer.cursor, resumedFrom: answer.state === 'blocked' ? answer.object : undefined });
  const { code, facts } = migrated(answer);
  if (answer.state === 'waiting') {
    fleet.waitOn({ code, facts, message: answer.on });
    return answer.askAgainInMs ? fleet.news(answer.askAgainInMs) : undefined;
  }
  const without = advice`To go on without this gate: ${control('abort', run)}, take it out of the fleet's file, and start that again.`;
  const text = say`After wave ${{ wave: wave.name, ...facts }}: ${answer.cause}`;
  fleet.halt(blockage(code, text, { remedy: joined([without, remedyOf(answer)]) }));
}
