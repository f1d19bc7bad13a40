/** A rollout's Machines, for people to watch. Pure. */
import type { MachineList, MachineState } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import type { Group, Machine } from '../cluster/group.js';
import { troubleOf } from '../cluster/waits.js';

/** Each answer of a step enters Temporal's history. */
const MOST_SHOWN = 24;
const BY_INTEREST: MachineState[] = ['leaving', 'notReady', 'joining', 'old', 'replaced'];

function stateOf(machine: Machine, isOld: boolean): MachineState {
  if (machine.deleting) return 'leaving';
  if (!machine.joined) return 'joining';
  if (troubleOf(machine)) return 'notReady';
  return isOld ? 'old' : 'replaced';
}

/** `awaited` is the object on which the step waits. A MachinePool's Machines do not say whether they are old. */
export function machinesOf(groups: { group: Group; old?: Machine[] }[], awaited?: string): MachineList | undefined {
  const all = groups.flatMap(({ group, old }) => {
    const olds = new Set(old);
    return (group.role === 'pool' ? [] : group.machines).map((machine) => ({
      name: machine.object.metadata.name,
      group: group.id,
      version: machine.version,
      state: stateOf(machine, olds.has(machine)),
      ...(nameOf(machine.object) === awaited && { awaited: true as const }),
    }));
  });
  if (all.length === 0) return undefined;
  const counts: MachineList['counts'] = {};
  for (const { state } of all) counts[state] = (counts[state] ?? 0) + 1;
  const rank = (each: (typeof all)[number]) => (each.awaited ? -1 : BY_INTEREST.indexOf(each.state));
  return { counts, shown: all.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_SHOWN) };
}
