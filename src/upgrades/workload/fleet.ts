import type { KubeClient } from '../../kube/client.js';
import { nameOf } from '../../kube/objects.js';
import type { NarrowContext, Narrowed } from '../kind.js';
import { capiCondition, explain } from './cluster/contract.js';
import { Kinds } from './cluster/kinds.js';
import { hasJoined, observe } from './cluster/observe.js';
import { troubleOf } from './cluster/stalls.js';
import { compareKubernetes } from './cluster/versions.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from './input.js';

type Request = Omit<UpgradeWorkloadClusterInput, 'cluster'>;

const KUBERNETES = 'kubernetes';

/** An image or a setting belongs to that version, so all or none applies. */
export async function narrow(context: NarrowContext<Request>, request: Request): Promise<Narrowed<Request>> {
  const plan = await context.plan<WorkloadDetails>(request);
  const { from, to: version } = plan.details;
  const about = {
    installed: from && `${KUBERNETES} ${from}`,
    resolved: version ? [{ name: KUBERNETES, version }] : [],
  };
  if (!from || !version || compareKubernetes(from, version) <= 0) return { ...about, exact: { request, plan } };
  return { ...about, notes: [`${KUBERNETES} ${from} is ahead of the fleet's ${version}, and stays.`] };
}

/** A Machine that is coming or going is left out: an autoscaler makes those in any healthy cluster. */
export async function faultsOf(kube: KubeClient, { namespace = '', name = '' }): Promise<string[]> {
  const observed = await observe(await Kinds.open(kube), { namespace, name });
  if (!observed) return [`Cluster ${namespace}/${name} is gone.`];
  const { cluster, groups } = observed;
  const available = capiCondition(cluster, 'Available');
  const joined = groups
    .flatMap(({ members }) => members)
    .filter((member) => hasJoined(member) && !member.machine.metadata.deletionTimestamp);
  return [
    ...(available?.status === 'False' ? [`${nameOf(cluster)} is not available (${explain(available)}).`] : []),
    ...joined.flatMap((member) => troubleOf(member) ?? []).map(({ on }) => `${on}.`),
  ];
}
