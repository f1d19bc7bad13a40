import { reason } from '../../api/reasons.js';
import { nextOf, warningFields } from '../../api/run.js';
import { type ClusterPage, type ClusterRow, type FleetStatus, keyOfMember } from '../../fleet/state.js';
import { clustersToApprove } from './approvals.js';
import type { Fleet } from './fleet.js';
import { awaitsFirstPlan, countsOf, describeMember, isSettled, isTroubled, type Member } from './members.js';
import { isLeftToOwner } from './owners.js';

const PAGE_CHARACTERS = 150_000;
const MOST_WARNINGS = 20;

export function rowOf(fleet: Fleet, member: Member): ClusterRow {
  const { state, installed, changes, pointOfNoReturn, waivers, reason, code, run } = member;
  const workflowId = state === 'running' ? member.workflowId : undefined;
  const planned = { installed, change: changes?.join('; '), changes, pointOfNoReturn, waivers };
  return {
    cluster: keyOfMember(member),
    ...(member.stage && { stage: member.stage }),
    wave: fleet.waveOf(member).name,
    state,
    ...planned,
    ...(fleet.settings.diff && member.shape && { diff: member.shape }),
    ...(member.until && { until: member.until }),
    upgradedTo: isSettled(member) || (state === 'unhealthy' && member.changed) ? member.upgradedTo : undefined,
    reason,
    code,
    ...(state === 'refused' && member.causes && { causes: member.causes }),
    run,
    workflowId,
  };
}

export function pageOf(fleet: Fleet, offset: number): ClusterPage {
  const clusters: ClusterPage['clusters'] = [];
  let size = 0;
  for (const member of fleet.members.slice(offset)) {
    if (size > PAGE_CHARACTERS) return { clusters, nextOffset: offset + clusters.length };
    const row = rowOf(fleet, member);
    clusters.push(row);
    size += JSON.stringify(row).length;
  }
  return { clusters };
}

export function reportOf(fleet: Fleet) {
  const warningOf = (member: Member) => reason(`member/${member.state}`, describeMember(member));
  return {
    type: 'upgradeFleet' as const,
    versions: fleet.versions,
    counts: countsOf(fleet.members),
    failureBudget: fleet.data.settings?.failureBudget ?? 0,
    digest: fleet.data.digest,
    ...warningFields(
      [...fleet.members.filter(isTroubled), ...fleet.members.filter(isLeftToOwner)]
        .slice(0, MOST_WARNINGS)
        .map(warningOf),
    ),
    ...pageOf(fleet, 0),
  };
}

export function wavesOf(fleet: Fleet): FleetStatus['waves'] {
  return fleet.data.waves.map(({ name, stage, canary, soakMs, gates, soak, upgrade = fleet.settings.upgrade }) => ({
    ...{ name, stage, type: upgrade.type, canary, soakMs, gates },
    soakUntil: soak && new Date(soak.until).toISOString(),
  }));
}

export function statusOf(fleet: Fleet): Omit<FleetStatus, 'accepts'> {
  const { view, wave, members } = fleet;
  const unit = members[0]?.stage ? 'upgrades done' : 'clusters done';
  const progress = fleet.data.planned
    ? { done: members.filter(isSettled).length, total: members.length, unit }
    : { done: members.filter((member) => !awaitsFirstPlan(member)).length, total: members.length, unit: 'planned' };
  return {
    ...view,
    waiting: view.waiting && { ...view.waiting, progress },
    steps: fleet.data.waves.map((each) => ({
      id: each.name,
      title: `Wave ${each.name}`,
      state: each.passed ? 'done' : each === wave && view.step ? 'current' : 'todo',
    })),
    waves: wavesOf(fleet),
    ...(view.phase === 'awaitingApproval' &&
      wave && { plans: wave.plans, toApprove: clustersToApprove(fleet.membersOf(wave)) }),
    planOnly: fleet.data.planOnly || undefined,
    heldTo: fleet.data.settings?.planDigest,
    ...nextOf(fleet.nextActions()),
    result: fleet.result,
    ...reportOf(fleet),
  };
}
