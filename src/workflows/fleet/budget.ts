import type { Fleet } from './fleet.js';
import { isTroubled, namesOf } from './members.js';

const MENDED = 'The clusters for which it halted have been mended or skipped.';
const WITHIN_BUDGET = 'The clusters that are still in trouble are within the failure budget.';

/** Halts the fleet where too much has gone wrong. It then stays halted, but its cause follows the clusters. */
export function keepToBudget(fleet: Fleet): void {
  const { view, data } = fleet;
  const excess = overBudget(fleet);
  if (!view.blocked) {
    data.excess = excess;
    if (excess) fleet.halt(excess);
  } else if (data.excess && view.blocked.cause.startsWith(data.excess)) {
    const now = excess ?? (fleet.members.some(isTroubled) ? WITHIN_BUDGET : MENDED);
    view.blocked.cause = now + view.blocked.cause.slice(data.excess.length);
    data.excess = now;
  }
}

/** Why nothing more may start, where too much has gone wrong. */
export function overBudget(fleet: Fleet): string | undefined {
  const troubled = fleet.members.filter(isTroubled);
  const canaries = troubled.filter((member) => fleet.waveOf(member).canary || member.pioneer);
  if (canaries.length > 0) return `A canary is in trouble: ${namesOf(canaries)}.`;
  const { failureBudget } = fleet.settings;
  if (troubled.length <= failureBudget) return undefined;
  const count = troubled.length === 1 ? '1 cluster is' : `${troubled.length} clusters are`;
  return `${count} in trouble, and the failure budget is ${failureBudget}: ${namesOf(troubled)}.`;
}
