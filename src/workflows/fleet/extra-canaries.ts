/** A version that no canary gets is tried on one cluster first, which then counts as a canary. */
import type { MemberSurvey } from '../../fleet/state.js';
import type { FixedVersion } from '../../upgrades/kind.js';
import type { ChosenVersions, Fleet } from './fleet.js';
import type { Member } from './members.js';

const keyOf = ({ name, version }: FixedVersion) => `${name} ${version}`;

/** An answer without a plan takes nothing back: a canary that is done has had its versions. */
export function noteVersions(member: Member, found: MemberSurvey, { versions }: ChosenVersions): void {
  const named = [...(found.resolved ?? []), ...(found.gets ?? [])].map(keyOf);
  const all = found.digest ? named : [...named, ...(member.gets ?? [])];
  member.gets = versions.map(keyOf).filter((key) => all.includes(key));
}

/** An extra canary stays one, also in trouble, until it is skipped or needs no run. */
export function markExtraCanaries(fleet: Fleet): void {
  const { stage } = fleet.wave ?? {};
  /** By type of upgrade, from its first canary on. */
  const triedBy = new Map<string, Set<string>>();
  for (const wave of fleet.data.waves) {
    if (wave.stage !== undefined && wave.stage !== stage) continue;
    const { type } = fleet.upgradeOf(wave);
    const tried = triedBy.get(type) ?? (wave.canary ? new Set<string>() : undefined);
    if (!tried) continue;
    triedBy.set(type, tried);
    const cover = ({ gets = [] }: Member) => {
      for (const key of gets) tried.add(key);
    };
    const members = fleet.membersOf(wave).filter(({ state }) => state !== 'skipped');
    for (const member of members) {
      if (member.state === 'upToDate') member.extraCanary = undefined;
      if (wave.canary || member.extraCanary || member.changed) cover(member);
    }
    // A management cluster is the last on which to try something.
    for (const member of members.toSorted((a, b) => Number(a.alone ?? false) - Number(b.alone ?? false))) {
      if (member.state !== 'pending' || !member.digest || !member.gets?.some((key) => !tried.has(key))) continue;
      member.extraCanary = true;
      cover(member);
    }
  }
}
