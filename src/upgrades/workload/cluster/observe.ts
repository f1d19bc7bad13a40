/** Reads workload clusters from the management cluster. */
import pMemoize from 'p-memoize';
import { Refusal } from '../../../api/errors.js';
import { keyOfWorkload } from '../../../api/report.js';
import type { ListOptions } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { dig, indexOf, type KubeObject, type KubeType, keyOf, type ObjectRef } from '../../../kube/objects.js';
import { NODE, type Node } from '../../../kube/types.js';
import { grouped } from '../../../lib/grouped.js';
import { insideCluster, type WorkloadAccess } from '../../../run/inside-cluster.js';
import { CONTROL_PLANE } from '../names.js';
import { CLUSTER_NAME, DEPLOYMENT_NAME, referenceAt, TEMPLATE_SPEC } from './contract.js';
import { hasNodelessMachines, serviceOf } from './distributions.js';
import { type BySlot, type Group, groupIdOf, machineOf, type Observed, parseGroup, type Role, SLOTS } from './group.js';
import { cloneTypeOf, groupKindOf, type Kinds } from './kinds.js';
import type { Cluster, GroupObject, MachineObject, Reference } from './types.js';

/** A group before its Machines are read. */
type Owner = { role: Role; object: GroupObject; templates: Group['templates'] };

/** Holds the objects of all the clusters that are read. */
export type ListScope = Pick<ListOptions, 'namespace' | 'labels'>;

/** The client's own page of 500 would make a report's requests grow with the clusters. This bounds an answer's size. */
export const REPORT_PAGE_SIZE = 10_000;

/** Bounds the memory of one reading, which has their parts too. */
const MACHINES_READ_TOGETHER = 1500;

const POOL_KINDS = ['MachineDeployment', 'MachinePool'];
const CONTROL_PLANE_LABEL = 'cluster.x-k8s.io/control-plane';
const POOL_NAME = 'cluster.x-k8s.io/pool-name';

export const CONTROL_PLANE_TEMPLATE_PATHS = [
  ['spec', 'machineTemplate', 'spec', 'infrastructureRef'],
  ['spec', 'machineTemplate', 'infrastructureRef'],
  // From before the contract had a place for it; Talos still uses it.
  ['spec', 'infrastructureTemplate'],
];

const INFRASTRUCTURE_REF = [...TEMPLATE_SPEC, 'infrastructureRef'];
const TEMPLATE_PATHS: Record<Role, BySlot<string[][]>> = {
  controlPlane: { infrastructure: CONTROL_PLANE_TEMPLATE_PATHS },
  deployment: { infrastructure: [INFRASTRUCTURE_REF], bootstrap: [[...TEMPLATE_SPEC, 'bootstrap', 'configRef']] },
  pool: { infrastructure: [INFRASTRUCTURE_REF] },
};

/** Reads one workload cluster in a fixed number of requests, each limited to its namespace and its label. */
export async function observe(
  kinds: Kinds,
  { namespace, name }: { namespace: string; name: string },
  { wholeParts = false } = {},
): Promise<Observed | undefined> {
  const observed = (await observeSome(kinds, namespace, [name], wholeParts)).get(name);
  if (observed?.refusals[0]) throw observed.refusals[0];
  return observed;
}

/**
 * By name: the first of these clusters, and as many more as memory allows. One that does not exist is undefined.
 * Each level is read after the one that owns it, so that it is never older than what it is compared with.
 */
export async function observeSome(kinds: Kinds, namespace: string, names: string[], wholeParts: boolean) {
  const { kube } = kinds;
  const found = await concurrently(names, (name) => kube.get<Cluster>({ ...kinds.core('Cluster'), namespace, name }));
  const result = new Map<string, Observed | undefined>(
    names.flatMap((name, at) => (found[at] ? [] : [[name, undefined]])),
  );
  const clusters = found.filter((each) => each !== undefined);
  if (clusters.length === 0) return result;
  const pools = await Promise.all(
    POOL_KINDS.map((kind) => kube.list<GroupObject>(kinds.core(kind), scopeOf(clusters))),
  );
  const poolsOf = byCluster(pools.flat());
  const all = await concurrently(clusters, (each) => ownersOf(kinds, each, poolsOf(each), (ref) => kube.get(ref)));

  let room = MACHINES_READ_TOGETHER;
  const taken = all.filter(({ owners }, at) => {
    for (const { object } of owners) room -= object.spec?.replicas ?? 1;
    return at === 0 || room >= 0;
  });
  const scope = scopeOf(taken.map(({ cluster }) => cluster));
  const machinesOf = byCluster(await kube.list<MachineObject>(kinds.core('Machine'), scope));
  const refs = taken
    .flatMap(({ owners }) => owners)
    .flatMap(({ role, templates }) => (role === 'pool' ? [] : Object.values(templates)));
  const types = new Map(refs.map(({ ref }) => [groupKindOf(ref), cloneTypeOf(ref)]));
  const lists = await concurrently(types.values(), (type) => kube.list(type, { ...scope, metadataOnly: !wholeParts }));
  const partsOf = byCluster(lists.flat());
  for (const { owners, ...read } of taken) {
    const { cluster } = read;
    result.set(cluster.metadata.name, {
      ...read,
      ...withMachines(owners, machinesOf(cluster), indexOf(partsOf(cluster))),
    });
  }
  return result;
}

/** Of clusters in one namespace. */
function scopeOf(clusters: Cluster[]): ListScope {
  const names = clusters.map(({ metadata }) => metadata.name).join();
  const labels = clusters.length === 1 ? { [CLUSTER_NAME]: names } : `${CLUSTER_NAME} in (${names})`;
  return { namespace: clusters[0]?.metadata.namespace, labels };
}

/** Reads many, with one list for each kind of object. A Machine has no `parts`. */
export async function observeAll(kinds: Kinds, clusters: Cluster[], scope: ListScope = {}): Promise<Observed[]> {
  if (clusters.length === 0) return [];
  const list = <T extends KubeObject>(type: KubeType, within = scope) =>
    kinds.kube.list<T>(type, { ...within, limit: REPORT_PAGE_SIZE });
  // A control plane is found by its reference, and need not have the label.
  const unlabelled = { namespace: scope.namespace };
  const controlPlanesOf = pMemoize(
    async (type: KubeType) => new Map((await list<GroupObject>(type, unlabelled)).map((each) => [keyOf(each), each])),
    { cacheKey: ([type]) => groupKindOf(type) },
  );
  const controlPlaneAt = async (ref: ObjectRef) =>
    clusters.length === 1 ? kinds.kube.get<GroupObject>(ref) : (await controlPlanesOf(ref)).get(keyOf(ref));
  const poolsOf = byCluster((await Promise.all(POOL_KINDS.map((kind) => list<GroupObject>(kinds.core(kind))))).flat());
  const all = [];
  for (const cluster of clusters) all.push(await ownersOf(kinds, cluster, poolsOf(cluster), controlPlaneAt));
  // Last, so that no Machine is older than the spec that it is compared with.
  const machinesOf = byCluster(await list<MachineObject>(kinds.core('Machine')));
  return all.map(({ owners, ...read }) => ({ ...read, ...withMachines(owners, machinesOf(read.cluster)) }));
}

async function ownersOf(
  kinds: Kinds,
  cluster: Cluster,
  pools: GroupObject[],
  controlPlaneAt: (ref: ObjectRef) => Promise<GroupObject | undefined>,
) {
  const { namespace } = cluster.metadata;
  const [owners, refusals]: [Owner[], Refusal[]] = [[], []];
  const note = (error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
    refusals.push(error);
  };
  const add = async (role: Role, object: GroupObject | undefined) => {
    if (!object) return;
    const templates: Group['templates'] = {};
    for (const slot of SLOTS) {
      const path = TEMPLATE_PATHS[role][slot]?.find((each) => referenceAt(object, ...each));
      const reference = path && referenceAt(object, ...path);
      if (reference) templates[slot] = { ref: await kinds.resolve(reference, namespace), path };
    }
    owners.push({ role, object, templates });
  };
  const reference = referenceAt(cluster.spec?.controlPlaneRef);
  const controlPlane = reference && kinds.resolve(reference, namespace).then(controlPlaneAt);
  await controlPlane?.then((object) => add('controlPlane', object)).catch(note);
  for (const object of pools) await add(object.kind === 'MachinePool' ? 'pool' : 'deployment', object).catch(note);
  return { cluster, owners, refusals };
}

function withMachines(owners: Owner[], all: MachineObject[], parts = new Map<string, KubeObject>()) {
  const byOwner = grouped(all, ownerIdOf);
  const service = serviceOf(owners.find(({ role }) => role === 'controlPlane')?.object);
  const partOf = (template?: ObjectRef, reference?: Reference) =>
    template && reference && parts.get(keyOf({ ...template, kind: reference.kind, name: reference.name }));
  const groups = owners.map(({ role, object, templates }) => {
    const machines = (byOwner.get(groupIdOf(role, object)) ?? []).map((machine) => {
      const infrastructure = partOf(templates.infrastructure?.ref, machine.spec?.infrastructureRef);
      const bootstrap = partOf(templates.bootstrap?.ref, machine.spec?.bootstrap?.configRef);
      return machineOf(machine, { infrastructure, bootstrap }, role === 'controlPlane' && hasNodelessMachines(object));
    });
    return { ...parseGroup(role, object, templates, machines), service };
  });
  const ids = new Set(groups.map(({ id }) => id));
  return { groups, strays: all.filter((machine) => !ids.has(ownerIdOf(machine))).map((each) => machineOf(each)) };
}

function ownerIdOf({ metadata: { labels = {}, ownerReferences = [] } }: KubeObject): string {
  if (CONTROL_PLANE_LABEL in labels) return CONTROL_PLANE;
  if (labels[DEPLOYMENT_NAME]) return `machinedeployment/${labels[DEPLOYMENT_NAME]}`;
  return `machinepool/${ownerReferences.find(({ kind }) => kind === 'MachinePool')?.name ?? labels[POOL_NAME] ?? ''}`;
}

function byCluster<T extends KubeObject>(objects: T[]): (cluster: Cluster) => T[] {
  const found = grouped(objects, ({ metadata: { namespace, labels }, spec }) =>
    keyOfWorkload({ namespace, name: labels?.[CLUSTER_NAME] ?? String(dig(spec, 'clusterName') ?? '') }),
  );
  return ({ metadata }) => found.get(keyOfWorkload(metadata)) ?? [];
}

/** Fills in the kubelets of the MachinePools that report none, from the workload cluster's own Nodes. */
export async function readPoolNodes(context: WorkloadAccess, { cluster, groups }: Observed): Promise<void> {
  const silent = groups.filter(({ role, kubelets }) => role === 'pool' && !kubelets);
  if (silent.length === 0) return;
  const kubelets = new Map<string, string | undefined>();
  await insideCluster(context, cluster.metadata, async (inside) => {
    for await (const { metadata, status } of inside.each<Node>(NODE))
      kubelets.set(metadata.name, status?.nodeInfo?.kubeletVersion);
  });
  for (const group of silent) {
    const nodes = group.object.status?.nodeRefs ?? [];
    group.kubelets = nodes.map(({ name }) => ({ name: `Node ${name}`, kubelet: kubelets.get(name) }));
  }
}
