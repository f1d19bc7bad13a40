import type { RunType } from '../api/run.js';
import type { KubeClient } from '../kube/client.js';
import { conditionOf, nameOf } from '../kube/objects.js';
import { rolloutGap } from '../kube/readiness.js';
import { DEPLOYMENT, NODE } from '../kube/types.js';
import { type Deployment, isDeployment, replicasOf } from '../kube/workloads.js';
import { CERT_MANAGER } from '../releases/labels.js';
import { SYSTEM } from '../upgrades/constellation/cluster/node-version.js';
import { checkProviderHealth } from '../upgrades/providers/checks/platform.js';
import { belongsTo } from '../upgrades/providers/install/installation.js';
import { LiveObjects } from '../upgrades/providers/install/live.js';
import { inventoryOf, listRecords } from '../upgrades/providers/inventory.js';
import { capiCondition, explain } from '../upgrades/workload/cluster/contract.js';
import { Kinds } from '../upgrades/workload/cluster/kinds.js';
import { hasNode, observe } from '../upgrades/workload/cluster/observe.js';
import { troubleOf } from '../upgrades/workload/cluster/stalls.js';
import type { Address } from './state.js';

/** What is wrong with the things that this kind of upgrade changes, a sentence each. Reads only. */
export function faultsOf(kube: KubeClient, type: RunType, address: Address): Promise<string[]> {
  if (type === 'upgradeWorkloadCluster') return workloadFaults(kube, address);
  return type === 'upgradeConstellation' ? constellationFaults(kube) : providerFaults(kube);
}

async function providerFaults(kube: KubeClient): Promise<string[]> {
  const live = new LiveObjects(kube);
  const [records] = await Promise.all([listRecords(kube), live.listKinds([DEPLOYMENT])]);
  const providers = checkProviderHealth(inventoryOf(records, live.all), live.all);
  const certManager = live.all.filter(isDeployment).filter((each) => belongsTo(each, CERT_MANAGER));
  return [
    ...providers.filter(({ level }) => level !== 'pass').map(({ message }) => message),
    ...certManager.flatMap((each) => (replicasOf(each) === 0 ? `${nameOf(each)} is scaled to zero.` : gapOf(each))),
  ];
}

/** A Machine that is coming or going is left out: an autoscaler makes those in any healthy cluster. */
async function workloadFaults(kube: KubeClient, { namespace = '', name = '' }: Address): Promise<string[]> {
  const observed = await observe(await Kinds.open(kube), { namespace, name });
  if (!observed) return [`Cluster ${namespace}/${name} is gone.`];
  const { cluster, groups } = observed;
  const available = capiCondition(cluster, 'Available');
  const joined = groups
    .flatMap(({ members }) => members)
    .filter((member) => hasNode(member) && !member.machine.metadata.deletionTimestamp);
  return [
    ...(available?.status === 'False' ? [`${nameOf(cluster)} is not available (${explain(available)}).`] : []),
    ...joined.flatMap((member) => troubleOf(member) ?? []).map(({ on }) => `${on}.`),
  ];
}

async function constellationFaults(kube: KubeClient): Promise<string[]> {
  const [nodes, services] = await Promise.all([
    kube.list(NODE),
    kube.list<Deployment>(DEPLOYMENT, { namespace: SYSTEM }),
  ]);
  const unready = nodes.filter((node) => conditionOf(node, 'Ready')?.status !== 'True');
  return [...unready.map((node) => `${nameOf(node)} is not ready.`), ...services.flatMap(gapOf)];
}

function gapOf(deployment: Deployment): string[] {
  const gap = rolloutGap(deployment);
  return gap ? [`${nameOf(deployment)}: ${gap}.`] : [];
}
