import { type ClusterPage, type FleetReport, type FleetStatus, keyOfMember } from '../../fleet/state.js';
import type { Fleet } from './fleet.js';
import { isTroubled, type Member } from './members.js';

const PAGE_CHARACTERS = 150_000;
const MOST_WARNINGS = 20;
const MOST_NAMED = 5;

export function pageOf(fleet: Fleet, offset: number): ClusterPage {
  const clusters: ClusterPage['clusters'] = [];
  let size = 0;
  for (const member of fleet.members.slice(offset)) {
    if (size > PAGE_CHARACTERS) return { clusters, nextOffset: offset + clusters.length };
    const { state, installed, change, reason, run } = member;
    const row = {
      cluster: keyOfMember(member),
      wave: fleet.waveOf(member).name,
      state,
      installed,
      change,
      reason,
      run,
    };
    clusters.push(row);
    size += JSON.stringify(row).length;
  }
  return { clusters };
}

export function reportOf(fleet: Fleet): FleetReport & { warnings: string[] } {
  const { versions, settings } = fleet.data;
  return {
    type: 'upgradeFleet',
    versions,
    counts: countsOf(fleet.members),
    failureBudget: settings?.failureBudget ?? 0,
    warnings: fleet.members.filter(isTroubled).slice(0, MOST_WARNINGS).map(describeMember),
    ...pageOf(fleet, 0),
  };
}

export function statusOf(fleet: Fleet): FleetStatus {
  const { view, wave, members } = fleet;
  const settled = members.filter(({ state }) => state === 'done' || state === 'upToDate');
  const progress = fleet.data.planned
    ? { done: settled.length, total: members.length, unit: 'clusters done' }
    : { done: members.filter(({ state }) => state !== 'unplanned').length, total: members.length, unit: 'planned' };
  return {
    ...view,
    waiting: view.waiting && { ...view.waiting, progress },
    steps: fleet.data.waves.map((each) => ({
      id: each.name,
      title: `Wave ${each.name}`,
      state: each.passed ? 'done' : each === wave && view.step ? 'current' : 'todo',
    })),
    next: nextActionsOf(fleet),
    result: fleet.result,
    ...reportOf(fleet),
  };
}

export function nextActionsOf({ view: { run, phase } }: Fleet): string[] {
  const stop = `Or start no more: pawl abort ${run}`;
  const see = `See each cluster: pawl fleet status ${run}`;
  if (phase === 'awaitingApproval') return [see, `Start the wave: pawl approve ${run}`, stop];
  if (phase === 'paused') return [`Go on: pawl resume ${run}`, stop];
  if (phase !== 'blocked') return [];
  return [
    see,
    `Leave a cluster out: pawl fleet skip ${run} CLUSTER`,
    `Try again what has not finished, and go on: pawl resume ${run}`,
    stop,
  ];
}

/** Markdown for Temporal's UI. */
export function describeFleet(fleet: Fleet): string {
  const { run, phase, outcome, since, step, waiting, blocked } = fleet.view;
  return [
    `**${outcome ?? phase}** since ${since}: run \`${run}\``,
    !outcome && step?.title,
    describeCounts(fleet.members),
    waiting && `Waiting since ${waiting.since} on: ${waiting.on}`,
    blocked && `Halted: ${blocked.cause}`,
    ...nextActionsOf(fleet).map((action) => `- ${action}`),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function describeMember(member: Member): string {
  return `${keyOfMember(member)} (${member.state}): ${member.reason}`;
}

/** Such as `12 done, 3 up to date, 1 blocked`. */
export function describeCounts(members: Member[]): string {
  return Object.entries(countsOf(members))
    .map(([state, count]) => `${count} ${state === 'upToDate' ? 'up to date' : state}`)
    .join(', ');
}

export function namesOf(members: Member[]): string {
  const more = members.length > MOST_NAMED ? ` and ${members.length - MOST_NAMED} more` : '';
  return members.slice(0, MOST_NAMED).map(keyOfMember).join(', ') + more;
}

function countsOf(members: Member[]): FleetReport['counts'] {
  const counts: FleetReport['counts'] = {};
  for (const { state } of members) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}
