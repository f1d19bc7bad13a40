import type { RolledMachines } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, getCrd, servedVersionsOf, storageVersionOf, typeOf } from '../../../kube/crds.js';
import type { Metadata } from '../../../kube/objects.js';
import { grouped } from '../../../lib/grouped.js';

const CLUSTER_NAME = 'cluster.x-k8s.io/cluster-name';
const DEPLOYMENT_NAME = 'cluster.x-k8s.io/deployment-name';
const POOL_NAME = 'cluster.x-k8s.io/pool-name';
const SET_NAME = 'cluster.x-k8s.io/set-name';
const REVISION = 'machinedeployment.clusters.x-k8s.io/revision';

/** Those of each kind that were created or deleted during a run. */
export type Changed = Record<'clusters' | 'machineSets' | 'machines', Metadata[]>;

/** `start` is the API server's time too, so the worker's clock plays no part. */
export async function readRolledMachines(kube: KubeClient, start: string): Promise<RolledMachines[]> {
  const changed = async (plural: string) => {
    const crd = await getCrd(kube, `${plural}.cluster.x-k8s.io`);
    const type = crd && typeOf(crd, oldestStoredVersionOf(crd));
    const found: Metadata[] = [];
    for await (const { metadata } of type ? kube.each(type, { metadataOnly: true }) : []) {
      if ([metadata.creationTimestamp, metadata.deletionTimestamp].some((time) => time && time > start))
        found.push(metadata);
    }
    return found;
  };
  const machines = await changed('machines');
  if (machines.length === 0) return [];
  const [clusters, machineSets] = await Promise.all([changed('clusters'), changed('machinesets')]);
  return rolledMachines({ clusters, machineSets, machines });
}

/** Right after an upgrade, few objects are in a new storage version, and the webhook would have to convert all others. */
function oldestStoredVersionOf(crd: Crd): string {
  return crd.status?.storedVersions?.find((name) => servedVersionsOf(crd).includes(name)) ?? storageVersionOf(crd);
}

/** Counts the Machines that come or go in a rollout. Scaling is none, nor is the making or deleting of a Cluster. */
export function rolledMachines({ clusters, machineSets, machines }: Changed): RolledMachines[] {
  const comingOrGoing = new Set(clusters.map(({ namespace, name }) => `${namespace}/${name}`));
  // A MachineDeployment rolls by making a further MachineSet; it scales within the one that it has.
  const successors = machineSets.filter((set) => !set.deletionTimestamp && Number(set.annotations?.[REVISION]) > 1);
  const rollingDeployments = groupsOf(successors, DEPLOYMENT_NAME);
  // A MachinePool has no revisions, but only a rollout adds and removes Machines at once.
  const added = machines.filter((machine) => !machine.deletionTimestamp);
  const removed = machines.filter((machine) => machine.deletionTimestamp);
  const growingPools = groupsOf(added, POOL_NAME);
  const shrinkingPools = groupsOf(removed, POOL_NAME);
  const rolls = (machine: Metadata) => {
    const [deployment, pool] = [groupOf(machine, DEPLOYMENT_NAME), groupOf(machine, POOL_NAME)];
    if (deployment) return rollingDeployments.has(deployment);
    if (pool) return growingPools.has(pool) && shrinkingPools.has(pool);
    // A MachineSet on its own never rolls, and no autoscaler touches a control plane.
    return !groupOf(machine, SET_NAME);
  };

  const clusterOf = (machine: Metadata) => groupOf(machine, CLUSTER_NAME) ?? `${machine.namespace}/${machine.name}`;
  const byCluster = [...grouped(machines.filter(rolls), clusterOf)].filter(([cluster]) => !comingOrGoing.has(cluster));
  return byCluster.map(([cluster, { length: count }]) => ({ cluster, count }));
}

function groupOf({ namespace, labels }: Metadata, label: string): string | undefined {
  return labels?.[label] && `${namespace}/${labels[label]}`;
}

function groupsOf(objects: Metadata[], label: string): Set<string | undefined> {
  return new Set(objects.map((object) => groupOf(object, label)));
}
