import { Refusal } from '../../../api/errors.js';
import { didYouMean } from '../../../api/suggest.js';
import type { Findings } from '../checks/findings.js';
import { TOPOLOGY } from '../cluster/contract.js';
import type { Group } from '../cluster/observe.js';
import { CONTROL_PLANE } from '../names.js';

/** The name of a pool's entry in `spec.topology.workers`. */
export function topologyNameOf({ object: { metadata }, role }: Group): string | undefined {
  return metadata.labels?.[`${TOPOLOGY}/${role === 'pool' ? 'pool' : 'deployment'}-name`];
}

/** The group that a user means by `control-plane`, a pool's name, or `machinedeployment/NAME`. */
export function groupNamed(groups: Group[], name: string, check: string): Group {
  const namesOf = (group: Group) =>
    group.role === 'controlPlane' ? [CONTROL_PLANE] : [topologyNameOf(group), group.object.metadata.name];
  const exact = groups.find(({ id }) => id === name);
  const [found, other] = exact ? [exact] : groups.filter((group) => namesOf(group).includes(name));
  if (found && !other) return found;
  if (found && other) {
    throw new Refusal({ check, message: `Two pools are named ${name}.`, remedy: `Write ${found.id} or ${other.id}.` });
  }
  const known = groups.flatMap((group) => namesOf(group).find(Boolean) ?? []);
  throw new Refusal({
    check,
    message: `The cluster has no pool named ${name}.`,
    remedy: didYouMean(name, known) ?? `It has: ${known.join(', ')}.`,
  });
}

/** The control plane, then the pools that were named, then the rest. */
export function inOrder(groups: Group[], order: string[], findings: Findings): Group[] {
  const named = order.flatMap((name) => findings.attempt(() => groupNamed(groups, name, 'order')) ?? []);
  return [...new Set([...groups.filter(({ role }) => role === 'controlPlane'), ...named, ...groups])];
}
