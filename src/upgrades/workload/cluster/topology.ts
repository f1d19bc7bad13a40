/** Readings of a ClusterClass cluster, and the edits of `spec.topology` that carry out a hop. */
import type { Waiting } from '../../../api/activities.js';
import { permanent } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { type Condition, dig, nameOf } from '../../../kube/objects.js';
import { type Path, withValueAt } from '../../../kube/paths.js';
import { compareKubernetes, minorsBetween } from '../../../lib/kubernetes-versions.js';
import { perObject } from '../../../lib/memoize.js';
import type { Hop, VariableChange } from '../pinned.js';
import { BY_PAWL, capiCondition, hasAnnotation, isHeldByPawl, TOPOLOGY } from './contract.js';
import { same } from './edits.js';
import type { Group } from './group.js';
import type { ClassKey, Cluster, WorkerTopology } from './types.js';
import { waitOn } from './waits.js';

const ROOT = ['spec', 'topology'];
const DEFER = `${TOPOLOGY}/defer-upgrade`;
const HOLD_SEQUENCE = `${TOPOLOGY}/hold-upgrade-sequence`;
const WORKER_LISTS = ['machineDeployments', 'machinePools'] as const;
export const CONCURRENCY = `${TOPOLOGY}/upgrade-concurrency`;
const BEFORE_UPGRADE = 'before-upgrade.hook.cluster.cluster.x-k8s.io';
const NO_VERSION_CHECK = ['metadata', 'annotations', `unsafe.${TOPOLOGY}/disable-update-version-check`];

export type Scope = VariableChange['scope'];
type WorkerList = (typeof WORKER_LISTS)[number];

/** Undefined for a Cluster without a ClusterClass. */
export function topologyVersionOf({ spec }: Cluster): string | undefined {
  return spec?.topology?.version || undefined;
}

/** The version to which a chained upgrade is on its way, where the control plane has yet to get a minor of it. */
export function chainUnderWay(cluster: Cluster, controlPlane: Group | undefined): string | undefined {
  const asked = topologyVersionOf(cluster);
  const left = minorsBetween(controlPlane?.version ?? '', asked ?? '');
  return left > (isHeldByPawl(cluster) ? 0 : 1) ? asked : undefined;
}

/** Whether a hop ends a chained upgrade before the version that it was on its way to. */
export function endsChain({ from, to, step }: NonNullable<Hop['topology']>): boolean {
  return step !== undefined && compareKubernetes(to, from) < 0;
}

/** Switches the webhook's check of a new version off, or on again where pawl has switched it off. */
export function withVersionCheck(cluster: Cluster, checks: boolean): Cluster {
  const mark = dig(cluster, ...NO_VERSION_CHECK);
  if (checks) return mark === BY_PAWL ? withValueAt(cluster, NO_VERSION_CHECK, undefined) : cluster;
  return mark === undefined ? withValueAt(cluster, NO_VERSION_CHECK, BY_PAWL) : cluster;
}

export function withTopologyVersion(cluster: Cluster, version: string): Cluster {
  return withValueAt(cluster, [...ROOT, 'version'], version);
}

/** Its name and its namespace, each in v1beta2 and in v1beta1. */
export const CLASS_PATHS = [
  [
    [...ROOT, 'classRef', 'name'],
    [...ROOT, 'class'],
  ],
  [
    [...ROOT, 'classRef', 'namespace'],
    [...ROOT, 'classNamespace'],
  ],
];

/** Without the namespace where the Cluster leaves it out. */
export function writtenClassOf({ spec }: Cluster): ClassKey {
  const { classRef, class: name = '', classNamespace } = spec?.topology ?? {};
  const namespace = classRef?.namespace || classNamespace;
  return { name: classRef?.name || name, ...(namespace && { namespace }) };
}

export function classKeyOf(cluster: Cluster, { name, namespace } = writtenClassOf(cluster)): ClassKey {
  return { name, namespace: namespace ?? cluster.metadata.namespace };
}

export function withClass(cluster: Cluster, { name, namespace }: ClassKey): Cluster {
  const [ofName = [], ofNamespace = []] = CLASS_PATHS.map((paths) => paths[cluster.spec?.topology?.classRef ? 0 : 1]);
  return withValueAt(withValueAt(cluster, ofName, name), ofNamespace, namespace);
}

/** What the topology says about one group. */
export function entryOf(cluster: Cluster, group: Group): Omit<WorkerTopology, 'name'> | undefined {
  const scope = scopeOf(group);
  if (typeof scope !== 'object') return cluster.spec?.topology?.controlPlane;
  return workersOf(cluster, scope.list)[positionOf(cluster, scope)];
}

function workersOf({ spec }: Cluster, list: WorkerList): WorkerTopology[] {
  return spec?.topology?.workers?.[list] ?? [];
}

/** Undefined for a pool that someone added beside the topology. */
export function scopeOf({ role, topologyName: name }: Group): Scope | undefined {
  if (role === 'controlPlane') return role;
  return name === undefined ? name : { list: role === 'pool' ? 'machinePools' : 'machineDeployments', name };
}

/** Where a pool is in its list, which is the order in which the topology controller rolls. */
export function positionOf(cluster: Cluster, scope: Scope | undefined): number {
  return (typeof scope === 'object' ? positionsIn(workersOf(cluster, scope.list)).get(scope.name) : undefined) ?? -1;
}

const positionsIn = perObject((list: WorkerTopology[]) => new Map(list.map(({ name }, at) => [name, at])));

const firstHeldIn = perObject((list: WorkerTopology[]) =>
  list.findIndex((entry) => (sequenceHoldOf(entry) ?? BY_PAWL) !== BY_PAWL),
);

/** The annotation by which someone else keeps a pool at its version, if one does. */
export function holdOf(cluster: Cluster, group: Group): string | undefined {
  const scope = scopeOf(group);
  if (typeof scope !== 'object') return undefined;
  const [list, position] = [workersOf(cluster, scope.list), positionOf(cluster, scope)];
  if (hasAnnotation(list[position], DEFER)) return DEFER;
  return firstHeldIn(list) >= 0 && firstHeldIn(list) <= position ? HOLD_SEQUENCE : undefined;
}

function sequenceHoldOf({ metadata }: WorkerTopology): string | undefined {
  return metadata?.annotations?.[HOLD_SEQUENCE];
}

/** Sets pawl's own hold on the first pool of each list, or removes it from every pool. */
export function withOwnHold(cluster: Cluster, holds: boolean): Cluster {
  const paths = WORKER_LISTS.flatMap((list) =>
    workersOf(cluster, list).flatMap((entry, index) => {
      const changes = holds ? index === 0 && sequenceHoldOf(entry) === undefined : sequenceHoldOf(entry) === BY_PAWL;
      return changes ? [[...ROOT, 'workers', list, index, 'metadata', 'annotations', HOLD_SEQUENCE]] : [];
    }),
  );
  return paths.reduce((result, path) => (holds ? withValueAt(result, path, BY_PAWL) : without(result, path)), cluster);
}

/** v1beta2 admits no empty object or list in a topology, so one that a removal leaves goes too. */
function without(cluster: Cluster, path: Path): Cluster {
  const [result, parent] = [withValueAt(cluster, path, undefined), path.slice(0, -1)];
  return [{}, []].some((empty) => same(dig(result, ...parent), empty)) ? without(result, parent) : result;
}

/** Cluster API honours this one only with the RuntimeSDK feature gate on; pawl always does. */
export function upgradeHookOf(cluster: Cluster): string | undefined {
  return Object.keys(cluster.metadata.annotations ?? {}).find((key) => key.startsWith(BEFORE_UPGRADE));
}

/** Undefined where the pool has left the topology. */
function variablePath(cluster: Cluster, scope: Scope, name: string): Path | undefined {
  if (scope === 'cluster') return [...ROOT, 'variables', { name }];
  if (scope === 'controlPlane') return [...ROOT, 'controlPlane', 'variables', 'overrides', { name }];
  const index = positionOf(cluster, scope);
  return index < 0 ? undefined : [...ROOT, 'workers', scope.list, index, 'variables', 'overrides', { name }];
}

/** Every variable and override that the Cluster has. */
export function variablesIn(cluster: Cluster): { scope: Scope; name: string }[] {
  const pools = WORKER_LISTS.flatMap((list) => workersOf(cluster, list).map(({ name }) => ({ list, name })));
  return (['cluster', 'controlPlane', ...pools] as Scope[]).flatMap((scope) => {
    const list = dig(cluster, ...(variablePath(cluster, scope, '') ?? []).slice(0, -1));
    return Array.isArray(list) ? list.map(({ name }) => ({ scope, name })) : [];
  });
}

export function variableOf(cluster: Cluster, scope: Scope, name: string): unknown {
  const path = variablePath(cluster, scope, name);
  return (path && dig(cluster, ...path, 'value')) ?? null;
}

export function hasOverride(cluster: Cluster, group: Group, [name]: Path): boolean {
  return variableOf(cluster, scopeOf(group) ?? 'cluster', String(name)) !== null;
}

export function withVariable(cluster: Cluster, scope: Scope, name: string, value: unknown): Cluster {
  const path = variablePath(cluster, scope, name);
  if (!path || same(variableOf(cluster, scope, name), value)) return cluster;
  return value === null ? without(cluster, path) : withValueAt(cluster, [...path, 'value'], value);
}

/** The Cluster with a hop's version, class and variables. Throws where someone else has changed one of them meanwhile. */
export function withHop(cluster: Cluster, topology: NonNullable<Hop['topology']>): Cluster {
  const { from, to, variables, class: rebase } = topology;
  const assertExpected = (field: string, live: unknown, ...expected: unknown[]) => {
    if (expected.some((each) => same(each, live))) return;
    const object = nameOf(cluster);
    const text = say`Someone else has changed ${{ field }} of ${{ object }} since the plan was made.`;
    throw permanent('topology/changed-by-others', text, { object, remedy: 'Undo that change, or make a new plan.' });
  };
  assertExpected('the version', topologyVersionOf(cluster), from, to);
  let result = withTopologyVersion(cluster, to);
  if (rebase) {
    const expected = [rebase.from, rebase.to, rebase.via ?? rebase.to].map((key) => classKeyOf(cluster, key));
    assertExpected('the class', classKeyOf(cluster), ...expected);
    if (!same(classKeyOf(cluster), expected[1])) result = withClass(result, rebase.to);
  }
  for (const { scope, name, before, after, via = [] } of variables) {
    if (!variablePath(cluster, scope, name)) continue;
    assertExpected(`the variable ${name}`, variableOf(cluster, scope, name), before, after, ...via);
    result = withVariable(result, scope, name, after);
  }
  return result;
}

/** Whether the topology controller has handed the Cluster's present spec on, as far as it can yet. */
export function topologyHasSeen(cluster: Cluster): boolean {
  const condition = capiCondition(cluster, 'TopologyReconciled');
  const observed = condition?.observedGeneration ?? cluster.status?.observedGeneration ?? 0;
  const failed = /Failed|NotReconciled|Paused/.test(condition?.reason ?? '');
  return condition !== undefined && !failed && observed >= (cluster.metadata.generation ?? 0);
}

/** Necessary, not sufficient: before v1.12 the condition is true while the last pool still rolls. */
export function topologyWait(cluster: Cluster): Waiting | undefined {
  if (isHeldByPawl(cluster)) return undefined;
  const condition = capiCondition(cluster, 'TopologyReconciled');
  const entries = WORKER_LISTS.flatMap((list) => workersOf(cluster, list));
  const holds = entries.some((entry) => hasAnnotation(entry, DEFER) || hasAnnotation(entry, HOLD_SEQUENCE));
  // Before v1.12 a pool that is held is called pending, and never deferred.
  const onHold = holds && /^Machine(Deployments|Pools)Upgrade(Deferred|Pending)$/.test(condition?.reason ?? '');
  const settled = condition?.status === 'True' || onHold;
  return settled && topologyHasSeen(cluster) ? undefined : waitOnTopology(cluster, settled ? undefined : condition);
}

export function waitOnTopology(cluster: Cluster, condition?: Condition): Waiting {
  return waitOn('topology/not-reconciled', cluster, 'has a topology that is not reconciled yet', condition);
}
