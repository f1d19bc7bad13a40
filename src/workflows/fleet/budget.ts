import type { Fleet } from './fleet.js';
import { isTroubled, namesOf } from './members.js';

/** Why nothing more may start, where too much has gone wrong. */
export function overBudget(fleet: Fleet): string | undefined {
  const troubled = fleet.members.filter(isTroubled);
  const canaries = troubled.filter((member) => fleet.waveOf(member).canary);
  if (canaries.length > 0) return `A canary is in trouble: ${namesOf(canaries)}.`;
  const { failureBudget } = fleet.settings;
  if (troubled.length <= failureBudget) return undefined;
  const count = troubled.length === 1 ? '1 cluster is' : `${troubled.length} clusters are`;
  return `${count} in trouble, and the failure budget is ${failureBudget}: ${namesOf(troubled)}.`;
}
