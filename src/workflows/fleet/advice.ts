import type { BareView } from '../frame/shell.js';
import { describeCounts, type Member } from './members.js';

export function nextActionsOf({ run, phase, blocked }: BareView): string[] {
  const stop = `Or start no more: pawl abort ${run}`;
  const see = `See each cluster: pawl fleet status ${run}`;
  if (phase === 'awaitingApproval') return [see, `Start the wave: pawl approve ${run}`, stop];
  if (phase === 'paused') return [`Go on: pawl resume ${run}`, stop];
  if (phase !== 'blocked') return [];
  if (blocked?.remedy) return [see, `Ask the gate again, and go on: pawl resume ${run}`, blocked.remedy];
  return [
    see,
    `Leave a cluster out: pawl fleet skip ${run} CLUSTER`,
    `Try again what has not finished, and go on: pawl resume ${run}`,
    stop,
  ];
}

/** Markdown for Temporal's UI. */
export function describeFleet(view: BareView, members: Member[]): string {
  const { run, phase, outcome, since, step, waiting, blocked } = view;
  return [
    `**${outcome ?? phase}** since ${since}: run \`${run}\``,
    !outcome && step?.title,
    describeCounts(members),
    waiting && `Waiting since ${waiting.since} on: ${waiting.on}`,
    blocked && `Halted: ${blocked.cause}`,
    ...nextActionsOf(view).map((action) => `- ${action}`),
  ]
    .filter(Boolean)
    .join('\n\n');
}
