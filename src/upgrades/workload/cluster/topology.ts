/** Readings of a ClusterClass cluster, and the edits of `spec.topology` that carry out a hop. */
import { PermanentError } from '../../../api/errors.js';
import { dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';
import type { Hop, VariableChange } from '../pinned.js';
import { topologyNameOf } from '../plan/targets.js';
import { BY_PAWL, capiCondition, hasAnnotation, listAt, numberAt, TOPOLOGY, textAt } from './contract.js';
import { applyEdits, same } from './edits.js';
import type { Group } from './observe.js';
import { type Stall, stallOf } from './stalls.js';

const ROOT = ['spec', 'topology'];
export const TOPOLOGY_VERSION = [...ROOT, 'version'];
const DEFER = `${TOPOLOGY}/defer-upgrade`;
const HOLD_SEQUENCE = `${TOPOLOGY}/hold-upgrade-sequence`;
const WORKER_LISTS = ['machineDeployments', 'machinePools'];
export const CONCURRENCY = `${TOPOLOGY}/upgrade-concurrency`;
const BEFORE_UPGRADE = 'before-upgrade.hook.cluster.cluster.x-k8s.io';

type Scope = VariableChange['scope'];

export function hasTopology(cluster: KubeObject): boolean {
  return textAt(cluster, ...TOPOLOGY_VERSION) !== undefined;
}

/** Undefined for a pool that someone added beside the topology. */
export function scopeOf(group: Group): Scope | undefined {
  if (group.role === 'controlPlane') return 'controlPlane';
  const name = topologyNameOf(group);
  return name === undefined ? name : { list: group.role === 'pool' ? 'machinePools' : 'machineDeployments', name };
}

/** Where a pool is in its list, which is the order in which the topology controller rolls. */
export function positionOf(cluster: KubeObject, scope: Scope | undefined): number {
  if (typeof scope !== 'object') return -1;
  return listAt(cluster, ...ROOT, 'workers', scope.list).findIndex((entry) => textAt(entry, 'name') === scope.name);
}

/** The annotation by which someone else keeps a pool at its version, if one does. */
export function holdOf(cluster: KubeObject, group: Group): string | undefined {
  const scope = scopeOf(group);
  if (typeof scope !== 'object') return undefined;
  const upToIt = listAt(cluster, ...ROOT, 'workers', scope.list).slice(0, positionOf(cluster, scope) + 1);
  if (hasAnnotation(upToIt.at(-1), DEFER)) return DEFER;
  return upToIt.some((entry) => (sequenceHoldOf(entry) ?? BY_PAWL) !== BY_PAWL) ? HOLD_SEQUENCE : undefined;
}

function sequenceHoldOf(entry: unknown): unknown {
  return dig(entry, 'metadata', 'annotations', HOLD_SEQUENCE);
}

function holdPath(list: string, index: number): Path {
  return [...ROOT, 'workers', list, index, 'metadata', 'annotations', HOLD_SEQUENCE];
}

export function withOwnHold(cluster: KubeObject): KubeObject {
  const unheld = WORKER_LISTS.filter((list) => {
    const [first] = listAt(cluster, ...ROOT, 'workers', list);
    return first && sequenceHoldOf(first) === undefined;
  });
  return applyEdits(
    cluster,
    unheld.map((list) => ({ path: holdPath(list, 0), value: BY_PAWL })),
  );
}

export function withoutOwnHold(cluster: KubeObject): KubeObject {
  const paths = WORKER_LISTS.flatMap((list) =>
    listAt(cluster, ...ROOT, 'workers', list).flatMap((entry, index) =>
      sequenceHoldOf(entry) === BY_PAWL ? [holdPath(list, index)] : [],
    ),
  );
  return paths.reduce((result, path) => withValue(result, path, null), cluster);
}

/** v1beta2 admits no empty object in a topology, so one that a removal leaves goes too. */
function withValue(cluster: KubeObject, path: Path, value: unknown): KubeObject {
  const result = applyEdits(cluster, [{ path, value }]);
  const parent = path.slice(0, -1);
  return same(dig(result, ...parent), {}) ? withValue(result, parent, null) : result;
}

/** Cluster API honours this one only with the RuntimeSDK gate on; pawl always does. */
export function upgradeHookOf(cluster: KubeObject): string | undefined {
  return Object.keys(cluster.metadata.annotations ?? {}).find((key) => key.startsWith(BEFORE_UPGRADE));
}

function variablesPath(cluster: KubeObject, scope: Scope): Path | undefined {
  if (scope === 'cluster') return [...ROOT, 'variables'];
  if (scope === 'controlPlane') return [...ROOT, 'controlPlane', 'variables', 'overrides'];
  const index = positionOf(cluster, scope);
  return index < 0 ? undefined : [...ROOT, 'workers', scope.list, index, 'variables', 'overrides'];
}

export function variableOf(cluster: KubeObject, scope: Scope, name: string): unknown {
  const path = variablesPath(cluster, scope);
  const entry = path && listAt(cluster, ...path).find((each) => textAt(each, 'name') === name);
  return dig(entry, 'value') ?? null;
}

export function withVariable(cluster: KubeObject, scope: Scope, name: string, value: unknown): KubeObject {
  const path = variablesPath(cluster, scope);
  if (!path || same(variableOf(cluster, scope, name), value)) return cluster;
  const entries = listAt<{ name: string; value: unknown }>(cluster, ...path);
  const index = entries.findIndex((entry) => entry.name === name);
  const list =
    value === null
      ? entries.toSpliced(index, 1)
      : entries.toSpliced(index < 0 ? entries.length : index, 1, { ...entries[index], name, value });
  return withValue(cluster, path, list.length > 0 ? list : null);
}

/** The Cluster with a hop's version and variables. Throws where someone else has changed one of them meanwhile. */
export function withHop(cluster: KubeObject, { from, to, variables }: NonNullable<Hop['topology']>): KubeObject {
  const assertExpected = (what: string, live: unknown, ...expected: unknown[]) => {
    if (expected.some((each) => same(each, live))) return;
    throw new PermanentError(`Someone else has changed ${what} of ${nameOf(cluster)} since the plan was made.`, {
      object: nameOf(cluster),
      remedy: 'Undo that change, or plan anew.',
    });
  };
  assertExpected('the version', dig(cluster, ...TOPOLOGY_VERSION), from, to);
  let result = applyEdits(cluster, [{ path: TOPOLOGY_VERSION, value: to }]);
  for (const { scope, name, before, after, via = [] } of variables) {
    if (!variablesPath(cluster, scope)) continue;
    assertExpected(`the variable ${name}`, variableOf(cluster, scope, name), before, after, ...via);
    result = withVariable(result, scope, name, after);
  }
  return result;
}

/** Whether the topology controller has handed the Cluster's present spec on, as far as it can yet. */
export function topologyHasSeen(cluster: KubeObject): boolean {
  const condition = capiCondition(cluster, 'TopologyReconciled');
  const observed = condition?.observedGeneration ?? numberAt(cluster, 'status', 'observedGeneration') ?? 0;
  const failed = /Failed|NotReconciled|Paused/.test(condition?.reason ?? '');
  return condition !== undefined && !failed && observed >= (cluster.metadata.generation ?? 0);
}

/** Necessary, not sufficient: before v1.12 the condition is true while the last pool still rolls. */
export function topologyStall(cluster: KubeObject): Stall | undefined {
  const condition = capiCondition(cluster, 'TopologyReconciled');
  const entries = WORKER_LISTS.flatMap((list) => listAt(cluster, ...ROOT, 'workers', list));
  const holds = entries.some((entry) => hasAnnotation(entry, DEFER) || hasAnnotation(entry, HOLD_SEQUENCE));
  // Before v1.12 a pool that is held is called pending, and never deferred.
  const onHold = holds && /^Machine(Deployments|Pools)Upgrade(Deferred|Pending)$/.test(condition?.reason ?? '');
  const settled = condition?.status === 'True' || onHold;
  if (settled && topologyHasSeen(cluster)) return undefined;
  return stallOf(cluster, 'has a topology that is not reconciled yet', settled ? undefined : condition);
}
