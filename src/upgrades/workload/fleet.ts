import { Refusal } from '../../api/errors.js';
import { listed } from '../../api/reasons.js';
import type { OfferedVersion } from '../../config/workloads.js';
import type { KubeClient } from '../../kube/client.js';
import { type KubeObject, nameOf } from '../../kube/objects.js';
import { ascending, compareKubernetes, isVersion, minorsBetween, sameVersion } from '../../lib/kubernetes-versions.js';
import { isAlias } from '../../releases/kubernetes/targets.js';
import { FleetVersions, KUBERNETES } from '../fleet-versions.js';
import type { NarrowContext, Narrowed } from '../kind.js';
import { lowestOf } from './checks/versions.js';
import { assess } from './cluster/assess.js';
import { capiCondition, explain } from './cluster/contract.js';
import type { Group } from './cluster/group.js';
import { Kinds } from './cluster/kinds.js';
import { observe } from './cluster/observe.js';
import { isComingOrGoing, isScaling } from './cluster/scaling.js';
import { failing, troubleOf } from './cluster/waits.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from './input.js';

type Request = Omit<UpgradeWorkloadClusterInput, 'cluster'>;

export const workloads = {
  list: listClusters,
  find: findCluster,
  lowestVersion,
  checksOfManagement: [
    ...['contract', 'admission', 'cluster-api-support', 'cert-manager-support'],
    ...['coredns/start-not-supported', 'coredns/target-not-supported'],
  ],
};

async function lowestVersion(kube: KubeClient, cluster: { namespace: string; name: string }) {
  const { groups = [] } = (await observe(await Kinds.open(kube), cluster)) ?? {};
  return ascending(groups.map(lowestOf))[0];
}

async function listClusters(kube: KubeClient, namespace?: string): Promise<KubeObject[]> {
  const kinds = await Kinds.ifInstalled(kube);
  const clusters = kinds
    ? await kube.list(kinds.core('Cluster'), { namespace, metadataOnly: true, mustExist: true })
    : [];
  return clusters.filter(({ metadata }) => !metadata.deletionTimestamp);
}

async function findCluster(kube: KubeClient, address: { namespace: string; name: string }) {
  const kinds = await Kinds.ifInstalled(kube);
  if (!kinds) return undefined;
  const cluster = await kube.get({ ...kinds.core('Cluster'), ...address });
  // It throws where the kind is not served just now, which is no sign that the Cluster has gone.
  const { namespace } = address;
  if (!cluster) await kube.page(kinds.core('Cluster'), { namespace, metadataOnly: true, mustExist: true, limit: 1 });
  return cluster?.metadata.deletionTimestamp ? undefined : cluster;
}

export function notInFleet({ version }: Request): string | undefined {
  if (version !== 'next-minor') return undefined;
  return 'a fleet that is started again would take its finished clusters past "next-minor"; name the minor, such as "v1.33"';
}

/** An image or a setting belongs to that version, so all or none applies. */
export async function narrow(context: NarrowContext<Request>, asked: Request): Promise<Narrowed<Request>> {
  const own = await context.plan<WorkloadDetails>(asked).catch((error: unknown) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
  if (own instanceof Refusal)
    return (await ifAhead(context.kube, { ...asked, ...context.workload })) ?? Promise.reject(own);
  const { from, headingFor, clusterUid: uid } = own.details;
  const versions = new FleetVersions(context.settled, compareKubernetes);
  const offered = context.session.settings.workloads.versions;
  const { request, isOwn } = withExactVersions(asked, own.details, versions, offered);
  const about = { uid, installed: from && `${KUBERNETES} ${from}`, resolved: versions.resolved, notes: versions.notes };
  if (request.version && versions.isAhead({ name: KUBERNETES, installed: from }, request.version)) return about;
  // Someone has asked Cluster API for a later version, and it is not for a fleet to take that back.
  if (headingFor && request.version && compareKubernetes(headingFor, request.version) > 0)
    return { ...about, notes: [`It is on its way to ${headingFor}, past the fleet's ${request.version}.`] };
  const gets = [...(request.via ?? []), request].flatMap(({ version }) =>
    version ? { name: KUBERNETES, version } : [],
  );
  const { alone } = own;
  const upgradedTo = request.version && `${KUBERNETES} ${request.version}`;
  return { ...about, upgradedTo, gets, alone, exact: { request, plan: isOwn ? own : await context.plan(request) } };
}

/** A request for a version that a cluster has left behind may no longer be one that can be planned. */
async function ifAhead(kube: KubeClient, request: Request): Promise<Narrowed<Request> | undefined> {
  const observed = isVersion(request.version) ? await observe(await Kinds.open(kube), request) : undefined;
  const notes = observed && notesIfAhead(observed.groups, request.version ?? '');
  if (!notes) return undefined;
  return { uid: observed.cluster.metadata.uid, installed: `${KUBERNETES} ${observed.groups[0]?.version}`, notes };
}

/** Undefined unless the control plane is past the target. Its pools need not be, and no request for that moves them. */
export function notesIfAhead(groups: Pick<Group, 'name' | 'version'>[], target: string): string[] | undefined {
  const installed = groups[0]?.version;
  const compare = isAlias(target) ? (a: string, b: string) => minorsBetween(b, a) : compareKubernetes;
  const versions = new FleetVersions([], compare);
  if (!versions.isAhead({ name: KUBERNETES, installed }, target)) return undefined;
  const behind = groups.flatMap(({ name, version }) =>
    version && compare(version, target) < 0 ? `${name} (${version})` : [],
  );
  if (behind.length === 0) return versions.notes;
  return [...versions.notes, `Below ${target} until an upgrade to ${installed}: ${listed(behind, 3)}.`];
}

/** Puts the fleet's versions in place of an alias. `isOwn`: the cluster's own plan has these very versions. */
export function withExactVersions(
  request: Request,
  { to, hops }: Pick<WorkloadDetails, 'to' | 'hops'>,
  versions: FleetVersions,
  offered: OfferedVersion[] | undefined,
): { request: Request; isOwn: boolean } {
  const { version: wanted, via = [] } = request;
  // A control plane that takes a minor alone chooses its own patch.
  if (!to || isAlias(to)) return { request, isOwn: true };
  if (!wanted || !isAlias(wanted)) {
    versions.take({ name: KUBERNETES }, to);
    return { request, isOwn: true };
  }
  let isOwn = true;
  const exact = (own: string) => {
    // A cluster that is ahead of the version list stays there, and must not draw the others after it.
    const isListed = offered?.some((each) => sameVersion(each.version, own)) ?? true;
    const component = { name: KUBERNETES, own };
    const version = isListed ? versions.choose(component, 'sameMinor') : versions.find(component, 'sameMinor');
    isOwn &&= (version ?? own) === own;
    return version ?? own;
  };
  const added = hops
    .flatMap(({ version }) => version ?? [])
    .filter((version) => version !== to && !via.some((hop) => sameVersion(hop.version, version)))
    .map((version) => ({ version: exact(version) }));
  return { request: { ...request, version: exact(to), ...(added.length > 0 && { via: [...via, ...added] }) }, isOwn };
}

/** A Machine that is coming or going is left out: an autoscaler makes those in any healthy cluster. */
export async function faultsOf(kube: KubeClient, { namespace = '', name = '' }): Promise<string[]> {
  const observed = await observe(await Kinds.open(kube), { namespace, name });
  if (!observed) return [`Cluster ${namespace}/${name} is gone.`];
  const { cluster, groups } = observed;
  const available = capiCondition(cluster, 'Available');
  const joined = groups
    .flatMap(({ machines }) => machines)
    .filter((machine) => machine.joined && !machine.deleting && !isComingOrGoing(machine));
  // A pool that may have no Machine unavailable makes its whole Cluster unavailable while one boots.
  const onlyScales =
    groups.some(isScaling) &&
    groups.every((group) => isScaling(group) || !assess(group).wait) &&
    !failing(cluster, 'RemoteConnectionProbe', 'InfrastructureReady', 'ControlPlaneAvailable', 'TopologyReconciled');
  return [
    ...(available?.status === 'False' && !onlyScales
      ? [`${nameOf(cluster)} is not available (${explain(available)}).`]
      : []),
    ...joined.flatMap((machine) => troubleOf(machine) ?? []).map(({ on }) => `${on}.`),
  ];
}
