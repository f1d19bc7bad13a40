import { reason, say } from '../../api/reasons.js';
import { activitiesFor, addressOf, faultOf } from './calls.js';
import type { Fleet, Wave } from './fleet.js';
import type { Member } from './members.js';

const ROUNDS = 4;
const CHECKED_AT_ONCE = 16;
const LONGEST_GRACE_MS = 60_000;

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

function isSettled({ state }: Member): boolean {
  return state === 'done' || state === 'upToDate';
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
