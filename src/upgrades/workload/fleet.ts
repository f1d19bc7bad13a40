import { Refusal } from '../../api/errors.js';
import type { KubeClient } from '../../kube/client.js';
import { type KubeObject, nameOf } from '../../kube/objects.js';
import type { NarrowContext, Narrowed } from '../kind.js';
import { capiCondition, explain } from './cluster/contract.js';
import { Kinds } from './cluster/kinds.js';
import { hasJoined, observe } from './cluster/observe.js';
import { troubleOf } from './cluster/stalls.js';
import { compareKubernetes } from './cluster/versions.js';
import { KUBERNETES, settleVersions } from './fleet-versions.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from './input.js';

type Request = Omit<UpgradeWorkloadClusterInput, 'cluster'>;

export const workloads = { list: listClusters, checksOfManagement: ['contract', 'admission', 'cluster-api-support'] };

async function listClusters(kube: KubeClient, namespace?: string): Promise<KubeObject[]> {
  // A worker may also know clusters without Cluster API, which manage none.
  const kinds = await Kinds.open(kube).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
  });
  const clusters = kinds
    ? await kube.list(kinds.core('Cluster'), { namespace, metadataOnly: true, mustExist: true })
    : [];
  return clusters.filter(({ metadata }) => !metadata.deletionTimestamp);
}

export function notInFleet({ version }: Request): string | undefined {
  if (version !== 'next-minor') return undefined;
  return 'a fleet that is started again would take its finished clusters past "next-minor"; name the minor, such as "v1.33"';
}

/** An image or a setting belongs to that version, so all or none applies. */
export async function narrow(context: NarrowContext<Request>, asked: Request): Promise<Narrowed<Request>> {
  const own = await context.plan<WorkloadDetails>(asked);
  const { from, clusterUid: uid } = own.details;
  const installed = from && `${KUBERNETES} ${from}`;
  const listed = context.session.settings.workloads.versions;
  const { request, resolved, notes, isOwn } = settleVersions(asked, own.details, context.settled, listed);
  const { version } = request;
  if (from && version && compareKubernetes(from, version) > 0) {
    return { uid, installed, resolved, notes: [`${installed} is ahead of the fleet's ${version}, and stays.`] };
  }
  const gets = [...(request.via ?? []), request].flatMap(({ version }) =>
    version ? { name: KUBERNETES, version } : [],
  );
  const plan = isOwn ? own : await context.plan(request);
  return { uid, installed, resolved, gets, notes, exact: { request, plan } };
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
