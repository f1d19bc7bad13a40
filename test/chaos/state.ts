import { isDeepStrictEqual } from 'node:util';
import { hasClusterctlLabel, normalise, RELEASE_TYPES } from '../../lab/golden.js';
import type { Lab } from '../../lab/lab.js';
import { type Crd, typeOf } from '../../src/kube/crds.js';
import { conditionOf, type KubeObject, keyOf } from '../../src/kube/objects.js';
import { CRD, DEPLOYMENT, LEASE, POD } from '../../src/kube/types.js';
import { HOME, RUN_LABEL } from '../../src/run/home.js';
import { readLockTable } from '../../src/run/lock/table.js';
import type { Scenario } from './scenario.js';
import { withoutRunIds } from './writes.js';

export type Objects = Map<string, KubeObject>;

/** Every object of a kind that a release can hold, every custom resource, every pod, and pawl's leases. */
export async function listObjects({ kube }: Lab): Promise<Objects> {
  const custom = (await kube.list<Crd>(CRD)).map((crd) => typeOf(crd));
  const types = new Map([...RELEASE_TYPES, POD, ...custom].map((type) => [`${type.apiVersion}/${type.kind}`, type]));
  const lists = [...types.values()].map((type) => kube.list(type));
  const objects = (await Promise.all([...lists, kube.list(LEASE, { namespace: HOME })])).flat();
  return new Map(objects.filter((each) => !isControlPlanes(each)).map((each) => [keyOf(each), each]));
}

function isControlPlanes({ kind, metadata: { name, labels } }: KubeObject): boolean {
  const automatic = name === 'kube-root-ca.crt' || (kind === 'ServiceAccount' && name === 'default');
  // It holds the API server's port, and the undisturbed run may have been on another lab.
  if (kind === 'Service' && name === 'kubernetes') return true;
  return automatic || Boolean(labels?.['kubernetes.io/bootstrapping']);
}

/** What must be the same however the run was disturbed. `before` is the cluster as the run found it. */
export async function endState(lab: Lab, scenario: Scenario, before: Objects) {
  const objects = [...(await listObjects(lab)).values()];
  const { locks, finished } = await readLockTable(lab.kube);
  const stable = (text: string) => scenario.stable?.(withoutRunIds(text)) ?? withoutRunIds(text);
  const compared = objects.filter((each) => !differsByNature(each) && !scenario.ignores?.(each));
  const state = {
    leftovers: [...locks.map(({ run }) => `lock of ${run}`), ...objects.filter(isLeftover).map(keyOf)],
    finished: finished.map(({ type, outcome }) => `${type} ${outcome}`),
    // Pairs, so that two objects whose names become the same are both still seen.
    objects: compared.map((each) => [stable(keyOf(each)), describe(each, before.get(keyOf(each)))]),
    own: await scenario.state?.(lab),
  };
  const { objects: pairs, ...rest } = JSON.parse(stable(JSON.stringify(state)));
  const byName = {};
  for (const [name, object] of pairs) byName[name in byName ? `${name} (again, ${pairs.length})` : name] = object;
  return { ...rest, ...byName };
}

export async function scaledDown({ kube }: Lab): Promise<string[]> {
  const down = (await kube.list(DEPLOYMENT)).filter(({ status }) => !status?.availableReplicas);
  return down.map((each) => `${keyOf(each)} has no pod`);
}

/** What is wrong with a cluster on which a run was stopped, wherever that was. */
export async function faultsAfterStop(lab: Lab, state, before: Objects): Promise<string[]> {
  const now = await listObjects(lab);
  const harmed = [...before].filter(([key, old]) => {
    const live = now.get(key);
    return (
      old.kind === 'Cluster' && (live?.metadata.uid !== old.metadata.uid || live.spec?.paused !== old.spec?.paused)
    );
  });
  return [
    ...state.leftovers.map((each) => `left over: ${each}`),
    ...harmed.map(([key]) => `${key} was paused, unpaused or replaced`),
    ...(await scaledDown(lab)),
  ];
}

function isLeftover({ kind, type, metadata }: KubeObject): boolean {
  if (kind === LEASE.kind) return true;
  return (
    type !== 'pawl.dev/pinned' && Boolean(metadata.labels?.[RUN_LABEL]) && /-(probe|pull-\w+)$/.test(metadata.name)
  );
}

/** Pods have random names; their Deployments speak for them. A pin's parts are named by content, and its index stays. */
function differsByNature(object: KubeObject): boolean {
  if (object.kind === POD.kind) return Boolean(object.metadata.ownerReferences);
  if (object.kind === 'ConfigMap' && object.metadata.name.startsWith('pawl-claims')) return true;
  return object.type === 'pawl.dev/pinned' && /-[0-9a-f]{10}-\d+$/.test(object.metadata.name);
}

function describe(live: KubeObject, old: KubeObject | undefined) {
  const identity = !old ? 'new' : old.metadata.uid === live.metadata.uid ? 'same uid' : 'replaced';
  const ready = conditionOf(live, 'Ready');
  if (live.kind === 'Upgrade') {
    return { identity, request: live.spec.request, phase: live.status?.phase, ready: [ready?.status, ready?.reason] };
  }
  const object = { ...normalise(live), identity, deleting: Boolean(live.metadata.deletionTimestamp) };
  if (live.kind === 'Secret' && !hasClusterctlLabel(live)) {
    // Keys and certificates are made anew for each run.
    object.data = old && isDeepStrictEqual(old.data, live.data) ? 'unchanged' : Object.keys(live.data ?? {});
  }
  const { storedVersions, availableReplicas, updatedReplicas } = live.status ?? {};
  return { ...object, status: { storedVersions, availableReplicas, updatedReplicas, ready: ready?.status } };
}

/** A line for each value that differs. */
export function differences(expected: unknown, actual: unknown, path = ''): string[] {
  if (isDeepStrictEqual(expected, actual)) return [];
  if ([expected, actual].every((each) => typeof each === 'object' && each !== null)) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(actual)]);
    return [...keys].flatMap((key) => differences(expected[key], actual[key], path ? `${path} > ${key}` : key));
  }
  const shown = (value) => JSON.stringify(value)?.slice(0, 160) ?? 'nothing';
  return [`${path}: expected ${shown(expected)}, found ${shown(actual)}`];
}
