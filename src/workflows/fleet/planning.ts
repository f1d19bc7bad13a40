import { condition, patched } from '@temporalio/workflow';
import { NOTHING_TO_DO, refused } from '../../api/endings.js';
import { migrated } from '../../api/migration.js';
import type { Ending } from '../../api/run.js';
import type { MemberSurvey } from '../../fleet/state.js';
import { overBudget } from './budget.js';
import { activitiesFor, addressOf, faultOf } from './calls.js';
import type { Fleet } from './fleet.js';
import { describeCounts, describeMember, isTroubled, type Member } from './members.js';
import { noteVersions } from './pioneers.js';

const PLANNED_AT_ONCE = 8;
const MOST_CAUSES = 20;
const NO_PLAN: Partial<Member> = {
  workflowId: undefined,
  foreign: undefined,
  stale: undefined,
  pointOfNoReturn: undefined,
  waivers: undefined,
};

/** Plans the next few clusters or, when all are planned, says whether the fleet ends here. */
export async function planSome(fleet: Fleet): Promise<Ending | undefined> {
  const unplanned = fleet.members.filter(({ state }) => state === 'unplanned');
  if (unplanned.length > 0) return void (await planFirstOf(fleet, unplanned));
  fleet.data.planned = true;
  return verdictOnPlan(fleet);
}

export async function planFirstOf(fleet: Fleet, members: Member[]): Promise<void> {
  const batch = members.slice(0, PLANNED_AT_ONCE);
  const states = batch.map(({ state }) => state);
  fleet.waitOn("the clusters' plans");
  const settled = batch.map((member) => fleet.settlementOf(member).versions.length);
  const surveys = await Promise.race([
    Promise.all(batch.map((member) => survey(fleet, member))),
    condition(() => fleet.aborted !== undefined).then(() => []),
  ]);
  // In the waves' order, whichever answered first, so that the canary settles the versions.
  for (const [index, found] of surveys.entries()) {
    const member = batch[index];
    if (!member || member.state !== states[index] || !accept(fleet, member, found, settled[index] ?? 0)) continue;
    if (found.state === 'held') fleet.update(member, { state: 'pending', workflowId: undefined });
  }
}

export function survey(fleet: Fleet, member: Member): Promise<MemberSurvey> {
  const { run } = fleet.view;
  const upgrade = member.upgrade ?? fleet.upgradeOf(fleet.waveOf(member));
  const { versions } = fleet.settlementOf(member);
  const anonymous = !fleet.settings.planOnly && !fleet.view.requester;
  return activitiesFor(fleet, member, 'Plan')
    .surveyMember({ run, address: addressOf(member), upgrade, versions, anonymous })
    .catch((error: unknown) => ({ state: 'refused', reason: faultOf(error, fleet, member) }));
}

/**
 * Takes in a cluster's plan, which was asked for when `settled` versions were settled.
 * False where it must be made again, because it chose a version while another cluster did.
 */
export function accept(fleet: Fleet, member: Member, found: MemberSurvey, settled: number): boolean {
  if (found.identity) fleet.data.bindsPlans ||= patched('a-plan-is-for-one-cluster');
  const { identity, digest }: Partial<MemberSurvey> = fleet.data.bindsPlans ? found : {};
  member.identity ??= identity;
  if (identity && identity !== member.identity) {
    const reason = 'It was deleted and made again since this fleet run planned it, so it is left to the next one.';
    fleet.update(member, { ...NO_PLAN, state: member.selected ? 'skipped' : 'refused', changes: undefined, reason });
    return true;
  }
  const settlement = fleet.settlementOf(member);
  const news = (found.resolved ?? []).filter(
    ({ name, version }) => !settlement.versions.some((each) => each.name === name && each.version === version),
  );
  if (news.length > 0 && settlement.versions.length !== settled) return false;
  settlement.versions = [...settlement.versions, ...news];
  noteVersions(member, found, settlement);
  const { lacks, installed = member.installed, note, signals, planMark, rules, pointOfNoReturn, waivers } = found;
  if (lacks) settlement.unseen = (settlement.unseen ?? lacks).filter((name) => lacks.includes(name));
  fleet.update(member, {
    ...NO_PLAN,
    installed,
    reason: note,
    signals,
    planMark,
    rules,
    digest,
    pointOfNoReturn,
    waivers,
  });
  if (found.state === 'upToDate') fleet.update(member, { state: member.changed ? 'done' : 'upToDate' });
  else if (found.state === 'refused') fleet.update(member, afterRefusal(fleet, member, found));
  else if (found.state === 'pending') {
    const { state, changes, upgrade, workflowId } = migrated(found);
    fleet.update(member, { state, changes, upgrade, workflowId });
  } else {
    const { run, workflowId } = found;
    fleet.update(member, { run, workflowId, foreign: true, reason: `Run ${run} must end first.` });
  }
  return true;
}

function afterRefusal(fleet: Fleet, member: Member, found: MemberSurvey & { state: 'refused' }): Partial<Member> {
  const { reason, hindrance, mistaken } = found;
  if (hindrance === 'gone' && member.selected) return { state: 'skipped', reason: 'Its Cluster has been deleted.' };
  const manager = fleet.managerOf(member);
  if (hindrance === 'management' && (manager?.state === 'pending' || manager?.state === 'unplanned')) {
    return {
      state: 'pending',
      reason: `It is planned again once ${manager.cluster} is upgraded. Until then: ${reason}`,
    };
  }
  return { state: 'refused', reason, mistaken };
}

function verdictOnPlan(fleet: Fleet): Ending | undefined {
  const { members, settings } = fleet;
  const troubled = members.filter(isTroubled);
  const work = members.filter(({ state }) => state === 'pending');
  const unseen = fleet.settlements.flatMap((each) => each.unseen ?? []);
  if (unseen.length > 0) {
    const message = `No cluster of the fleet has the provider ${unseen.join(' or ')}.`;
    return refused([{ check: 'input', message, remedy: 'Use the names that `pawl fleet plan` shows as installed.' }]);
  }
  // Where the only clusters that may need the upgrade cannot be planned, "nothing to do" would not be true.
  const excess = overBudget(fleet) ?? (work.length === 0 && troubled.length > 0 && 'No cluster can be upgraded.');
  if (excess) {
    const remedy = 'Remove the causes, or leave these clusters out, and start again. Nothing was changed.';
    const each = troubled.slice(0, MOST_CAUSES).map((member) => ({
      check: 'cluster',
      message: describeMember(member),
      remedy: '',
    }));
    return refused([{ check: 'failure-budget', message: excess, remedy }, ...each]);
  }
  if (work.length === 0) return NOTHING_TO_DO;
  if (!settings.planOnly) return undefined;
  const versions = fleet.versions.map(({ name, version }) => `${name} ${version}`).join(', ');
  return {
    outcome: 'planned',
    message: `The plan: ${describeCounts(members)}.${versions && ` Versions: ${versions}.`}`,
  };
}
