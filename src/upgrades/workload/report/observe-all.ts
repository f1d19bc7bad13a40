/** Reads every workload cluster of a management cluster with one list for each kind of object. */
import pMemoize from 'p-memoize';
import { Refusal } from '../../../api/errors.js';
import { keyOfWorkload } from '../../../api/report.js';
import type { KubeObject, KubeType } from '../../../kube/objects.js';
import { CLUSTER_NAME, groupOfReference, type Reference, referenceAt, textAt } from '../cluster/contract.js';
import { groupKindOf, type Kinds } from '../cluster/kinds.js';
import { type Group, groupFor, groupIdOf, type Observed, type Role } from '../cluster/observe.js';

/** The client's own page of 500 would make the requests grow with the clusters. This one bounds an answer's size. */
const PAGE_SIZE = 10_000;

export interface Seen extends Observed {
  /** Why some of its groups could not be read. */
  refusals: Refusal[];
}

export async function listAll({ kube }: Kinds, type: KubeType, namespace: string | undefined): Promise<KubeObject[]> {
  return kube.list(type, { namespace, limit: PAGE_SIZE });
}

/** As `observe`, but a Machine has no `parts`. `namespace` holds all of the clusters. */
export async function observeAll(kinds: Kinds, clusters: KubeObject[], namespace: string | undefined): Promise<Seen[]> {
  if (clusters.length === 0) return [];
  // `Kinds` would ask again for a CRD that is missing, once for each cluster.
  const types = new Map<string, Promise<KubeType>>();
  const resolve = async (reference: Reference, within: string | undefined) => {
    const key = `${reference.kind}.${groupOfReference(reference)}`;
    const type = types.get(key) ?? kinds.of(reference);
    types.set(key, type);
    const { apiVersion, kind } = await type;
    return { apiVersion, kind, namespace: within, name: reference.name };
  };
  const controlPlanesOf = pMemoize(
    async (type: KubeType) =>
      new Map((await listAll(kinds, type, namespace)).map((each) => [keyOfWorkload(each.metadata), each])),
    { cacheKey: ([type]) => groupKindOf(type) },
  );
  const owned = async (kind: string) => byCluster(await listAll(kinds, kinds.core(kind), namespace));
  const [deployments, pools] = await Promise.all([owned('MachineDeployment'), owned('MachinePool')]);

  const all: Seen[] = [];
  for (const cluster of clusters) {
    const seen: Seen = { cluster, groups: [], strays: [], refusals: [] };
    const noting = (work: Promise<unknown>) =>
      work.catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
        seen.refusals.push(error);
      });
    const add = async (role: Role, object: KubeObject) => seen.groups.push(await groupFor({ resolve }, role, object));
    const addControlPlane = async (reference: Reference) => {
      const ref = await resolve(reference, cluster.metadata.namespace);
      const object = (await controlPlanesOf(ref)).get(keyOfWorkload(ref));
      if (object) await add('controlPlane', object);
    };
    const reference = referenceAt(cluster, 'spec', 'controlPlaneRef');
    if (reference) await noting(addControlPlane(reference));
    const key = keyOfWorkload(cluster.metadata);
    for (const object of deployments.get(key) ?? []) await noting(add('deployment', object));
    for (const object of pools.get(key) ?? []) await noting(add('pool', object));
    all.push(seen);
  }

  // Last, so that no Machine is older than the spec that it is compared with.
  const machines = await owned('Machine');
  for (const { cluster, groups, strays } of all) {
    const byId = new Map<string, Group>(groups.map((group) => [group.id, group]));
    for (const machine of machines.get(keyOfWorkload(cluster.metadata)) ?? []) {
      const group = byId.get(groupIdOf(machine));
      if (group) group.members.push({ machine, parts: {} });
      else strays.push(machine);
    }
  }
  return all;
}

function byCluster(objects: KubeObject[]): Map<string, KubeObject[]> {
  const found = new Map<string, KubeObject[]>();
  for (const object of objects) {
    const { namespace, labels } = object.metadata;
    const key = keyOfWorkload({
      namespace,
      name: labels?.[CLUSTER_NAME] ?? textAt(object, 'spec', 'clusterName') ?? '',
    });
    const own = found.get(key) ?? [];
    own.push(object);
    found.set(key, own);
  }
  return found;
}
