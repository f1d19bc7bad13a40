/** What the command line and the console both say of a route. Free of Node. */
import { type Advice, advice, option } from '../../api/remedies.js';
import type { Located, Route, Stage, StageMember } from '../../api/route.js';
import { grouped } from '../../lib/grouped.js';

/** The options of a run that a goal takes too. */
export const GOAL_OPTIONS = ['image', 'repair', 'waive', 'workersSkipMinors'];

export const GOAL_IS_MET = 'There is nothing to do: the goal is met.';

export const FINDINGS = {
  needs: 'To supply or mend first',
  warnings: 'Warnings',
  unknowns: 'What pawl cannot know',
  blockers: 'No route',
} as const;

export function isMet({ stages, blockers, needs }: Route): boolean {
  return stages.length === 0 && blockers.length === 0 && needs.length === 0;
}

export function changeOf({ changes, isManagement, upgrade }: StageMember, arrow = '->'): string {
  return [
    changes.map(({ name, from, to }) => `${name} ${from} ${arrow} ${to}`).join(', '),
    upgrade.workersSkipMinors ? ', workers skip minors' : '',
    isManagement ? ', alone, since it is a management cluster' : '',
  ].join('');
}

export function noReturnOf({ type, pointOfNoReturn }: Stage): string {
  return pointOfNoReturn ?? (type === 'upgradeProviders' ? "none is expected; the stage's own plan will say" : 'none');
}

/** What it saves and costs where workers skip minors. */
export function skippingOf({ machinesIfWorkersSkipMinors: fewer, stages }: Route): Advice[] {
  const price = 'can neither scale nor heal until they have moved';
  const skips = stages.some(({ clusters }) => clusters.some(({ upgrade }) => upgrade.workersSkipMinors));
  return [
    ...(fewer === undefined
      ? []
      : [advice`With ${option('workersSkipMinors', true)}: ${fewer}. Such workers ${price}.`]),
    ...(skips ? [advice`Workers that skip minors ${price}.`] : []),
  ];
}

/** By their code, and then by their message, so that two hundred clusters with one fault take one line. */
export function alikeFindings(findings: Located[]): [Located, ...Located[]][][] {
  return [...grouped(findings, ({ code }) => code).values()].map(
    (all) => [...grouped(all, ({ message }) => message).values()] as [Located][],
  );
}
