/** A cluster is a member once for each stage that has it. Here is what one stage means for the next. */
import { keyOfMember, type MemberSurvey, type SurveyRequest, type WorkAhead } from '../../fleet/state.js';
import type { FixedVersion } from '../../upgrades/kind.js';
import type { Fleet, Wave } from './fleet.js';
import { isTroubled, type Member } from './members.js';

const LEFT_BEHIND = 'member/left-behind';

const isLeft = (member: Member) => isTroubled(member) || member.state === 'skipped';
const hasWork = ({ state }: Member) => state === 'pending' || state === 'unplanned';

function earlierThan(fleet: Fleet, { stage, wave }: Member): Member[] {
  return stage === undefined ? [] : fleet.members.filter((each) => each.wave < wave && each.stage !== stage);
}

function versionsOf(members: Member[]): FixedVersion[] | undefined {
  if (members.length === 0) return undefined;
  // One that does not know its versions yet may go further than all the others.
  const known = members.every(({ gets }) => gets?.length) ? members.flatMap(({ gets = [] }) => gets) : [];
  return known.map((key) => key.split(' ')).map(([name = '', version = '']) => ({ name, version }));
}

/** What a cluster's plan has to know of the stages before its own. */
export function earlierStagesOf(fleet: Fleet, member: Member): Pick<SurveyRequest, 'staged' | 'ahead' | 'leftBehind'> {
  if (member.stage === undefined) return {};
  const earlier = earlierThan(fleet, member);
  const near = earlier.filter(({ cluster }) => cluster === member.cluster);
  const work = fleet.data.planned ? [] : near.filter(hasWork);
  const ahead: WorkAhead = { own: versionsOf(work.filter((each) => keyOfMember(each) === keyOfMember(member))) };
  if (member.name)
    return { staged: true, ahead: { ...ahead, management: versionsOf(work.filter(({ name }) => !name)) } };
  // A management cluster may be a workload cluster of another.
  const mayBeHost = (each: Member) => each.name && hasWork(each) && (each.alone || each.cluster !== member.cluster);
  const left = near.filter((each) => each.name && isLeft(each) && each.code !== 'member/deleted');
  return {
    staged: true,
    ahead: { ...ahead, workloads: work.some(({ name }) => name), host: !fleet.data.planned && earlier.some(mayBeHost) },
    leftBehind: [...new Set(left.map(({ namespace, name }) => `${namespace}/${name}`))],
  };
}

/** What becomes of a cluster that an earlier stage has not brought to where this one begins. */
export function unlessCarried(fleet: Fleet, member: Member, found: MemberSurvey): Partial<Member> | undefined {
  const key = keyOfMember(member);
  const left = earlierThan(fleet, member).find((each) => isLeft(each) && keyOfMember(each) === key);
  if (!left || found.state === 'upToDate') return undefined;
  const reason = `It is left out, since it has not passed stage ${left.stage} (${left.state}).`;
  return { state: 'skipped', code: LEFT_BEHIND, reason, changes: undefined };
}

/**
 * The members of the wave's stage that must be planned before it goes on. A stage whose turn comes forgets its plans,
 * also when it comes again, after a retry has gone back to an earlier one.
 */
export function toPlanFor(fleet: Fleet, wave: Wave): Member[] {
  const { data } = fleet;
  const { stage } = wave;
  if (stage === undefined) return [];
  const first = data.waves.findIndex((each) => each.stage === stage);
  const members = fleet.members.filter((member) => member.stage === stage);
  const before = data.stageAt ?? 0;
  data.stageAt = first;
  if (first > before) forgetPlans(fleet, stage, members);
  if (first < before) {
    for (const member of fleet.members) if (member.code === LEFT_BEHIND) fleet.waveOf(member).passed = false;
  }
  return members.filter(({ state }) => state === 'unplanned');
}

function forgetPlans(fleet: Fleet, stage: string, members: Member[]): void {
  const waves = fleet.data.waves.filter((each) => each.stage === stage);
  const isNew = !waves.some(({ opened }) => opened);
  // What was chosen for the estate as it stood at the start may not fit it now.
  if (isNew) for (const wave of waves) wave.chosen = undefined;
  for (const member of members) {
    const isOpen = ['unplanned', 'pending', 'refused'].includes(member.state) || (isNew && member.state === 'upToDate');
    if (!isOpen && member.code !== LEFT_BEHIND) continue;
    const forgotten = { upgrade: undefined, workflowId: undefined, extraCanary: undefined, gets: undefined };
    fleet.update(member, { ...forgotten, state: 'unplanned', reason: undefined, changes: undefined });
    fleet.waveOf(member).passed = false;
  }
}
