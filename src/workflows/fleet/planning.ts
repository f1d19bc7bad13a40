import { condition, patched, workflowInfo } from '@temporalio/workflow';
import { NOTHING_TO_DO, refused } from '../../api/endings.js';
import { cause } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import { reason, say } from '../../api/reasons.js';
import type { Ending } from '../../api/run.js';
import { describeVersions, type MemberSurvey, type SurveyRequest } from '../../fleet/state.js';
import { overBudget } from './budget.js';
import { activitiesFor, addressOf, faultOf } from './calls.js';
import { noteVersions } from './extra-canaries.js';
import type { Fleet } from './fleet.js';
import { awaitsFirstPlan, describeCounts, describeMember, isTroubled, type Member } from './members.js';
import { describeLeft, heedOwner } from './owners.js';
import { diffRequestOf, noteForReview, sealPlan, unlessReviewed } from './review.js';
import { earlierStagesOf, unlessCarried } from './stages.js';

const PLANNED_AT_ONCE = 8;
const PLANNED_IN_A_ROUND = 12 * PLANNED_AT_ONCE;
const SETTLING_MS = 5 * 60_000;
const MOST_CAUSES = 20;
const NONE_PLANNED = reason('failure-budget/none-planned', 'No cluster can be upgraded.');
const NO_PLAN: Partial<Member> = {
  workflowId: undefined,
  foreign: undefined,
  stale: undefined,
  pointOfNoReturn: undefined,
  waivers: undefined,
};

/** Plans the next few clusters or, when all are planned, says whether the fleet ends here. */
export async function planSome(fleet: Fleet): Promise<Ending | undefined> {
  const unplanned = fleet.members.filter(awaitsFirstPlan);
  // A stage's plans need to know what the stages before it have to do.
  const next = unplanned.filter(({ stage }) => stage === unplanned[0]?.stage);
  if (next.length > 0) return void (await planFirstOf(fleet, next));
  fleet.data.planned = true;
  const verdict = verdictOnPlan(fleet);
  return verdict && verdict.outcome !== 'planned' ? verdict : sealPlan(fleet, verdict);
}

export async function planFirstOf(fleet: Fleet, members: Member[]): Promise<void> {
  const batch = members.slice(0, PLANNED_AT_ONCE);
  const states = batch.map(({ state }) => state);
  fleet.waitOn(reason('fleet/planning', "the clusters' plans"));
  const settled = batch.map((member) => fleet.chosenFor(member).versions.length);
  const { id, left } = roundOf(fleet, members);
  const namesBeside = ({ cluster, namespace }: Member) =>
    [...left].flatMap((each) => (each.cluster === cluster && each.namespace === namespace && each.name) || []);
  const surveys = await Promise.race([
    Promise.all(batch.map((member) => survey(fleet, member, { id, names: namesBeside(member) }))),
    condition(() => fleet.aborted !== undefined).then(() => []),
  ]);
  // In the waves' order, whichever answered first, so that the canary settles the versions.
  for (const [index, found] of surveys.entries()) {
    const member = batch[index];
    if (!member || member.state !== states[index] || !accept(fleet, member, found, settled[index] ?? 0)) continue;
    left.delete(member);
    if (member.foreign) fleet.update(member, { state: 'pending', workflowId: undefined });
  }
}

/** A member whose plan has been taken in before begins a new round, so that it is read again. */
function roundOf(fleet: Fleet, members: Member[]) {
  const { runId, historyLength } = workflowInfo();
  const { round } = fleet;
  if (round && members.slice(0, PLANNED_AT_ONCE).every((each) => round.left.has(each))) return round;
  fleet.round = { id: `${runId}/${historyLength}`, left: new Set(members.slice(0, PLANNED_IN_A_ROUND)) };
  return fleet.round;
}

export function survey(fleet: Fleet, member: Member, round?: SurveyRequest['round']): Promise<MemberSurvey> {
  const { run } = fleet.view;
  const upgrade = member.upgrade ?? member.reviewedUpgrade ?? fleet.upgradeOf(fleet.waveOf(member));
  const { versions } = fleet.chosenFor(member);
  const anonymous = !fleet.settings.planOnly && !fleet.view.requester;
  const known = { displaced: member.displaced, diff: diffRequestOf(fleet), ...earlierStagesOf(fleet, member) };
  return activitiesFor(fleet, member, 'Plan')
    .surveyMember({
      run,
      address: addressOf(member),
      upgrade,
      versions,
      anonymous,
      ...known,
      round,
      settleBy: settleByOf(fleet, member),
    })
    .catch((error: unknown) => ({
      state: 'refused',
      code: 'unreachable/no-answer',
      reason: faultOf(error, fleet, member),
    }));
}

/** One deadline serves all, so that many broken clusters hold the fleet up no longer than one. */
function settleByOf({ members, data }: Fleet, { name, cluster }: Member): number | undefined {
  const upgraded = members.filter((each) => !each.name && each.changed);
  if (!name || !upgraded.some((each) => each.cluster === cluster)) return undefined;
  if (data.settling?.after !== upgraded.length)
    data.settling = { after: upgraded.length, by: Date.now() + SETTLING_MS };
  return data.settling.by;
}

/**
 * Takes in a cluster's plan, which was asked for when `settled` versions were settled.
 * False where it must be made again, because it chose a version while another cluster did.
 */
export function accept(fleet: Fleet, member: Member, answer: MemberSurvey, settled: number): boolean {
  const found = migrated(answer);
  if (found.identity) fleet.data.bindsPlans ||= patched('a-plan-is-for-one-cluster');
  const { identity, digest }: Partial<MemberSurvey> = fleet.data.bindsPlans ? found : {};
  member.identity ??= identity;
  if (identity && identity !== member.identity) {
    const reason = 'It was deleted and made again since this fleet run planned it, so it is left to the next one.';
    const state = member.selected ? 'skipped' : 'refused';
    fleet.update(member, { ...NO_PLAN, state, changes: undefined, code: 'member/recreated', reason });
    return true;
  }
  const leftOut = unlessCarried(fleet, member, found) ?? unlessReviewed(fleet, member, found);
  if (leftOut) {
    fleet.update(member, { ...NO_PLAN, installed: found.installed, ...leftOut });
    heedOwner(fleet, member, found);
    return true;
  }
  const chosen = fleet.chosenFor(member);
  const news = (found.resolved ?? []).filter(
    ({ name, version }) => !chosen.versions.some((each) => each.name === name && each.version === version),
  );
  if (news.length > 0 && chosen.versions.length !== settled) return false;
  chosen.versions = [...chosen.versions, ...news];
  noteVersions(member, found, chosen);
  const { lacks, installed = member.installed, note, signals, planMark, rules, pointOfNoReturn, waivers } = found;
  if (lacks) chosen.unseen = (chosen.unseen ?? lacks).filter((name) => lacks.includes(name));
  const toApprove = { planMark, rules, digest, pointOfNoReturn, waivers };
  fleet.update(member, {
    ...NO_PLAN,
    installed,
    upgradedTo: found.state === 'pending' ? found.upgradedTo : undefined,
    reason: note,
    signals,
    alone: found.alone ?? member.alone,
    ...toApprove,
  });
  if (found.state === 'upToDate') {
    // What its successor has finished must soak like any other.
    if (member.displaced) Object.assign(fleet.waveOf(member), { fresh: true, soak: undefined });
    member.changed ||= member.displaced;
    fleet.update(member, { state: member.changed ? 'done' : 'upToDate' });
  } else if (found.state === 'refused') fleet.update(member, afterRefusal(fleet, member, found));
  else if (found.state === 'later') fleet.update(member, untilItsStage(member, found.objections));
  else if (found.state === 'pending' && member.displaced) {
    const reason = 'Its run was taken over, and whoever took it has not finished the upgrade.';
    fleet.update(member, { state: 'failed', code: 'run/superseded', reason });
  } else if (found.state === 'pending') {
    const { state, changes, upgrade, workflowId } = found;
    fleet.update(member, { state, changes, upgrade, workflowId });
    if (!fleet.data.planned && member.stage !== fleet.members[0]?.stage) {
      const reason = `This is as things stand: it is planned again when its stage begins.${note ? ` ${note}` : ''}`;
      fleet.update(member, { workflowId: undefined, code: 'member/planned-again', reason });
    }
  } else {
    const { run, workflowId } = found;
    const reason = `Run ${run} must end first.`;
    fleet.update(member, { run, workflowId, foreign: true, code: 'member/locked', reason });
  }
  noteForReview(fleet, member, found);
  heedOwner(fleet, member, found);
  return true;
}

function untilItsStage({ gets = [] }: Member, objections: string | undefined): Partial<Member> {
  const today = objections ? ` As things stand: ${objections}` : '';
  return {
    state: 'unplanned',
    changes: gets.length > 0 ? [`To ${gets.join(', ')}`] : undefined,
    code: 'member/after-earlier-stages',
    reason: `It can be planned only after the earlier stages.${today}`,
  };
}

function afterRefusal(fleet: Fleet, member: Member, found: MemberSurvey & { state: 'refused' }): Partial<Member> {
  const { reason, code, obstacle, mistaken } = found;
  if (obstacle === 'gone' && member.selected)
    return { state: 'skipped', code: 'member/deleted', reason: 'Its Cluster has been deleted.' };
  const manager = fleet.managerOf(member);
  const isAhead = manager?.stage === member.stage && (manager?.state === 'pending' || manager?.state === 'unplanned');
  if (obstacle === 'management' && isAhead) {
    return {
      state: 'pending',
      code: 'member/after-management-cluster',
      reason: `It is planned again once ${manager.cluster} is upgraded. Until then: ${reason}`,
    };
  }
  const hasRoom = found.causes && fleet.members.filter(({ causes }) => causes).length < MOST_CAUSES;
  return { state: 'refused', code, reason, mistaken, ...(hasRoom && { causes: found.causes }) };
}

function verdictOnPlan(fleet: Fleet): Ending | undefined {
  const { members, settings } = fleet;
  const troubled = members.filter(isTroubled);
  const work = members.filter(({ state }) => state === 'pending');
  const unseen = fleet.allChosen.flatMap((each) => each.unseen ?? []);
  if (unseen.length > 0) {
    const message = say`No cluster of the fleet has the provider ${{ provider: unseen.join(' or ') }}.`;
    return refused([
      cause('input/unknown-provider', message, 'Use the names that `pawl fleet plan` shows as installed.'),
    ]);
  }
  // Where the only clusters that may need the upgrade cannot be planned, "nothing to do" would not be true.
  const excess = overBudget(fleet) ?? (work.length === 0 && troubled.length > 0 && NONE_PLANNED);
  if (excess) {
    const remedy = 'Remove the causes, or leave these clusters out, and start again. Nothing was changed.';
    const each = troubled
      .slice(0, MOST_CAUSES)
      .map((member) => cause('cluster/in-trouble', describeMember(member), ''));
    return refused([cause(excess.code, excess, remedy), ...each]);
  }
  if (work.length === 0) return NOTHING_TO_DO;
  if (!settings.planOnly) return undefined;
  const versions = describeVersions(fleet.versions);
  const later = members.some(({ state }) => state === 'unplanned')
    ? ' What is unplanned depends on earlier stages, and may still be refused when its own begins.'
    : '';
  return {
    outcome: 'planned',
    message: `The plan: ${describeCounts(members)}.${versions && ` Versions: ${versions}.`}${later}${describeLeft(members, true)}`,
  };
}
