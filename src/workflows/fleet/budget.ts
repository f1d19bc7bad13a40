import { blockage } from '../../api/errors.js';
import { type Reason, reason, say, topicOf } from '../../api/reasons.js';
import type { Fleet } from './fleet.js';
import { isTroubled, keysOf, namesOf } from './members.js';

const FIXED = reason('failure-budget/fixed', 'The clusters for which it halted have been fixed or skipped.');
const MET = reason('failure-budget/met', 'The clusters that are still in trouble are within the failure budget.');

/** Halts the fleet where too much has gone wrong. It then stays halted, but its cause follows the clusters. */
export function keepToBudget(fleet: Fleet): void {
  const [first, ...others] = fleet.halts;
  const excess = overBudget(fleet);
  if (!first && excess) fleet.halt(blockage(excess.code, excess));
  if (topicOf(first?.code ?? '') !== 'failure-budget') return;
  const current = excess ?? (fleet.members.some(isTroubled) ? MET : FIXED);
  fleet.halts = [blockage(current.code, current), ...others];
}

/** Why nothing more may start, where too much has gone wrong. */
export function overBudget(fleet: Fleet): Reason | undefined {
  const troubled = fleet.members.filter(isTroubled);
  const canaries = troubled.filter((member) => fleet.waveOf(member).canary || member.extraCanary);
  if (canaries.length > 0) return reason('failure-budget/canary', say`A canary is in trouble: ${namesOf(canaries)}.`);
  const { failureBudget: budget } = fleet.settings;
  const count = keysOf(troubled).length;
  if (count <= budget) return undefined;
  return reason(
    'failure-budget/exceeded',
    say`${{ count }} ${count === 1 ? 'cluster is' : 'clusters are'} in trouble, and the failure budget is ${{ budget }}: ${namesOf(troubled)}.`,
  );
}
