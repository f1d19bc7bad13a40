/** Which hops the pools of a cluster without a ClusterClass sit out, and what being behind does to any pool. Pure. */
import type { Waiting } from '../../../api/activities.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, advised, command, textOf } from '../../../api/remedies.js';
import { minorsBetween } from '../../../lib/kubernetes-versions.js';
import { hopsSatOut } from '../../../releases/kubernetes/skew.js';
import { lowestOf } from '../checks/versions.js';
import { assess } from '../cluster/assess.js';
import type { Group } from '../cluster/group.js';
import { troubleOf } from '../cluster/waits.js';
import { versionOption } from '../options.js';
import { type Move, movesMinor } from '../pinned.js';

/** For each hop, whether the group can sit it out. */
export function satOutBy(group: Group, hops: { version?: string }[]): boolean[] {
  const [versions, lowest] = [hops.flatMap(({ version }) => version ?? []), lowestOf(group)];
  if (group.role === 'controlPlane' || !group.version || !lowest || versions.length < 2) return [];
  const { outdated, wrongKubelet } = assess(group);
  // Behind the control plane, a rollout that is half done could never end.
  if (outdated > 0 || wrongKubelet) return [false, ...hopsSatOut(versions[0] ?? lowest, versions.slice(1))];
  return hopsSatOut(lowest, versions);
}

/**
 * What is left to wait for in a pool that a hop finds behind the control plane. Cluster API makes it no Machine until
 * it has moved, so to wait for one would be to wait for ever.
 */
export function waitWhileBehind(group: Group, moves: Move[], wait: Waiting | undefined): Waiting | undefined {
  const [move, leading] = [moves.find(({ id }) => id === group.id), moves[0]?.from.version];
  const isBehind = group.role === 'deployment' && leading && minorsBetween(group.version ?? '', leading) > 0;
  if (!wait || !isBehind || !move || !(move.skips || movesMinor(move)) || assess(group).outdated > 0) return wait;
  if (wait.code === 'rollout/machine-count' || wait.code === 'rollout/preflight') return undefined;
  const ill = group.machines.find((machine) => !machine.deleting && machine.name === wait.object && troubleOf(machine));
  if (!ill) return wait;
  const { name, namespace = '' } = ill.object.metadata;
  const remove = command`kubectl delete machine ${name} -n ${namespace}`;
  const remedy = advice`Its pool cannot heal while it is behind the control plane. Repair it, or go on without it: ${remove}`;
  return { ...wait, ...advised(remedy) };
}

/** For a run that ends between two hops. `target` is its last. */
export function leftBehind(group: Group, leading: string, target: string): Reason {
  const stay = textOf(versionOption(leading));
  const text = say`${{ object: group.name }} stays at ${{ from: group.version }}, below the control plane's ${{ leading }}, where it can neither scale up nor heal. The same command takes both to ${{ version: target }}; with ${stay}, only the workers move.`;
  return reason('skip/left-behind', text);
}
