import { awaitsOwnApproval, keyOfMember } from '../../fleet/state.js';
import type { BareView } from '../run/shell.js';
import { describeCounts, isTroubled, type Member, MOST_NAMED } from './members.js';

interface Standing {
  view: BareView;
  members: Member[];
}

export function nextActionsOf({ view: { run, phase, blocked }, members }: Standing): string[] {
  const stop = `Or start no more: pawl abort ${run}`;
  const see = `See each cluster: pawl fleet status ${run}`;
  if (phase === 'awaitingApproval') return [see, `Start the wave: pawl approve ${run}`, stop];
  if (phase === 'paused') return [`Go on: pawl resume ${run}`, stop];
  if (phase === 'running') {
    const own = members.filter(awaitsOwnApproval).slice(0, MOST_NAMED);
    return own.map((member) => `Review and approve the run of ${keyOfMember(member)}: pawl approve ${member.run}`);
  }
  if (phase !== 'blocked') return [];
  if (blocked?.remedy) return [see, `Ask the gate again, and go on: pawl resume ${run}`, blocked.remedy];
  if (!members.some(isTroubled)) return [`Go on: pawl resume ${run}`, stop];
  return [
    see,
    `Leave a cluster out: pawl fleet skip ${run} CLUSTER`,
    `Try again what has not finished, and go on: pawl resume ${run}`,
    stop,
  ];
}

/** Markdown for Temporal's UI. */
export function describeFleet(fleet: Standing): string {
  const { view, members } = fleet;
  const { run, phase, outcome, since, step, waiting, blocked } = view;
  return [
    `**${outcome ?? phase}** since ${since}: run \`${run}\``,
    !outcome && step?.title,
    describeCounts(members),
    waiting && `Waiting since ${waiting.since} on: ${waiting.on}`,
    blocked && `Halted: ${blocked.cause}`,
    ...nextActionsOf(fleet).map((action) => `- ${action}`),
  ]
    .filter(Boolean)
    .join('\n\n');
}
