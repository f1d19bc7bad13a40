/** Where a cluster's control plane provider departs from kubeadm with its own etcd, on Machines that are replaced. */
import { type Condition, dig, type KubeObject } from '../../../kube/objects.js';
import { capiCondition, hasAnnotation, TEMPLATE_SPEC, textAt } from './contract.js';
import { applyEdits } from './edits.js';
import { compareKubernetes, isVersion, runs, sameMinor } from './versions.js';

/** A cloud's managed Kubernetes, which decides part of the version itself. */
export type Service = 'EKS' | 'AKS';

const SERVICES = new Map<string, Service>([
  ['AWSManagedControlPlane', 'EKS'],
  ['AzureManagedControlPlane', 'AKS'],
  ['AzureASOManagedControlPlane', 'AKS'],
]);

const UPDATE_IN_PROGRESS = 'in-place-updates.internal.cluster.x-k8s.io/update-in-progress';

export function serviceOf(controlPlane: KubeObject | undefined): Service | undefined {
  return SERVICES.get(controlPlane?.kind ?? '');
}

/** As `runs`. EKS is told only the minor, and AKS's automatic upgrades may have gone past the spec. */
export function runsOn(service: Service | undefined, reported: string, wanted: string): boolean {
  if (service === 'EKS' && sameMinor(reported, wanted)) return true;
  if (service === 'AKS' && isVersion(reported) && compareKubernetes(reported, wanted) > 0) return true;
  return runs(reported, wanted);
}

/** Whether a pool's instances get new provider ids as they go from one version to another. AKS reimages them. */
export function replacesInstances(service: Service | undefined, from?: string, to?: string): boolean {
  return service !== 'AKS' && !(service === 'EKS' && from !== to && sameMinor(from, to));
}

/** Such as k0s's without `--enable-worker`: its Machines run no kubelet. */
export function hasNodelessMachines(controlPlane: KubeObject): boolean {
  return dig(controlPlane, 'status', 'externalManagedControlPlane') === true;
}

/** k0s replaces its program on the running machines, and only afterwards gives each Machine the new version. */
export function updatesUnseen(controlPlane: KubeObject): boolean {
  const strategy = textAt(controlPlane, 'spec', 'updateStrategy') ?? 'InPlace';
  return controlPlane.kind === 'K0sControlPlane' && strategy === 'InPlace';
}

/** The annotation comes before the Machine's new spec, and the condition only after it. */
export function isUpdatingInPlace(machine: KubeObject): boolean {
  return hasAnnotation(machine, UPDATE_IN_PROGRESS) || capiCondition(machine, 'Updating')?.status === 'True';
}

/** A new Machine has `Updating` before its infrastructure is ready, so a later change of it was an update. */
export function wasUpdatedInPlace(machine: KubeObject): boolean {
  const [updated, made] = ['Updating', 'InfrastructureReady'].map((type) => capiCondition(machine, type));
  return Date.parse(updated?.lastTransitionTime ?? '') > Date.parse(made?.lastTransitionTime ?? '');
}

export function hasExternalEtcd(controlPlane: KubeObject): boolean {
  return Boolean(dig(controlPlane, 'spec', 'kubeadmConfigSpec', 'clusterConfiguration', 'etcd', 'external'));
}

/** With external etcd the condition stays as it was before the first Machine, Unknown, unless another tool sets it. */
export function etcdFault(controlPlane: KubeObject): Condition | undefined {
  const external = hasExternalEtcd(controlPlane);
  const condition = capiCondition(controlPlane, 'EtcdClusterHealthy');
  return (external ? condition?.status === 'False' : condition?.status !== 'True') ? condition : undefined;
}

/** k0s's controllers add their suffix to a version that lacks one, so it is written as the last one was. */
export function speltLike(current: string | undefined, version: string): string {
  const [, separator] = /([-+])k0s\.\d+$/.exec(current ?? '') ?? [];
  return separator && /^v?[\d.]+$/.test(version) ? `${version}${separator}k0s.0` : version;
}

/** The spec of a bootstrap template for a version. k0s installs the one that its template names, whatever the Machine's. */
export function bootstrapSpecFor(template: KubeObject, version: string | undefined): unknown {
  const path = [...TEMPLATE_SPEC, 'version'];
  const named = template.kind === 'K0sWorkerConfigTemplate' && textAt(template, ...path);
  return named && version ? applyEdits(template, [{ path, value: speltLike(named, version) }]).spec : template.spec;
}
