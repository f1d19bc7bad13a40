import type { KubeClient } from '../src/kube/client.js';
import { type KubeObject, type KubeType, nameOf, refOf } from '../src/kube/objects.js';
import { send } from '../src/kube/transport.js';
import { CRD, EVENT, LEASE, NAMESPACE, NODE, POD } from '../src/kube/types.js';
import { typesIn } from './golden.js';
import type { Lab } from './lab.js';
import { ignoreGone } from './reconciler.js';
import { WEBHOOK_CONFIGURATIONS } from './stand-ins/cainjector.js';
import { waitForSuccess } from './wait.js';

interface Crd extends KubeObject {
  spec: {
    group: string;
    names: { kind: string };
    versions: { name: string; served: boolean; storage: boolean }[];
    conversion?: { strategy: string };
  };
}

const KEEP_LABEL = 'lab/keep';
/** Labels with which an object survives `wipe`. */
export const KEEP = { [KEEP_LABEL]: 'true' };

/** First what could refuse a deletion, then what would make things anew, then the rest. */
const STAGES: KubeType[][] = [
  [
    ...WEBHOOK_CONFIGURATIONS,
    ...typesIn('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'),
    ...typesIn('apiregistration.k8s.io/v1', 'APIService'),
    // Here and again below: the aggregation controller applies its rules, which can bring back a role that has just gone.
    ...typesIn('rbac.authorization.k8s.io/v1', 'ClusterRole'),
  ],
  [...typesIn('apps/v1', 'Deployment', 'DaemonSet', 'StatefulSet'), ...typesIn('batch/v1', 'Job')],
  typesIn('apps/v1', 'ReplicaSet'),
  [POD],
  [
    ...[CRD, EVENT, LEASE, NODE],
    ...typesIn('v1', 'ServiceAccount', 'Secret', 'ConfigMap', 'Service', 'ResourceQuota', 'LimitRange'),
    ...typesIn('rbac.authorization.k8s.io/v1', 'Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'),
    ...typesIn('networking.k8s.io/v1', 'NetworkPolicy', 'IngressClass'),
    ...typesIn('storage.k8s.io/v1', 'StorageClass', 'CSIDriver'),
    ...typesIn('scheduling.k8s.io/v1', 'PriorityClass'),
    ...typesIn('policy/v1', 'PodDisruptionBudget'),
  ],
  [NAMESPACE],
];

/**
 * Removes every CRD with its objects, every namespace and every object of the common kinds, whatever state they are
 * in. What the control plane made for itself survives, and so does what has the labels `KEEP`.
 */
export async function wipe({ kube }: Lab): Promise<void> {
  for (const stage of STAGES) await Promise.all(stage.map((type) => removeAll(kube, type)));
}

async function removeAll(kube: KubeClient, type: KubeType): Promise<void> {
  const remaining = async () => (await kube.list(type, { metadataOnly: true })).filter((each) => !survives(each));
  await waitForSuccess(`every ${type.kind} to go`, async () => {
    const objects = await remaining();
    if (objects.length === 0) return;
    await Promise.all(objects.map((object) => remove(kube, object).catch(ignoreGone)));
    const [left] = await remaining();
    if (left) throw new Error(`${nameOf(left)} is still there`);
  });
}

function survives({ kind, metadata: { name, labels, managedFields = [] } }: KubeObject): boolean {
  const managers = managedFields.filter((entry) => !entry.subresource).map((entry) => entry.manager);
  if (managers.includes('kube-apiserver') || labels?.[KEEP_LABEL]) return true;
  if (kind === EVENT.kind) return managers.includes('kube-controller-manager');
  return (kind === 'ServiceAccount' && name === 'default') || (kind === 'ConfigMap' && name === 'kube-root-ca.crt');
}

async function remove(kube: KubeClient, object: KubeObject): Promise<void> {
  const { name, namespace = '', deletionTimestamp } = object.metadata;
  const request = (method: 'PUT' | 'DELETE', path: string[], body: unknown) =>
    send(kube.access, { method, path: ['api', 'v1', 'namespaces', ...path], body, subject: nameOf(object) });
  if (object.kind === CRD.kind) {
    await releaseInstances(kube, object);
    if (deletionTimestamp) return;
  }
  await dropFinalizers(kube, object);
  if (object.kind === POD.kind) {
    return void (await request('DELETE', [namespace, 'pods', name], { gracePeriodSeconds: 0 }));
  }
  if (object.kind === NAMESPACE.kind) {
    // Without its finalizer it goes at the second delete, and the slow namespace controller never touches it.
    const live = await kube.get(refOf(object));
    if (live) await request('PUT', [name, 'finalize'], { ...live, spec: { finalizers: [] } });
    await kube.delete(refOf(object));
  }
  await kube.delete(refOf(object));
}

/** Lets a CRD's objects go with it, though their conversion webhook is down and their finalizers have no owner. */
async function releaseInstances(kube: KubeClient, listed: KubeObject): Promise<void> {
  const crd = await kube.get<Crd>(refOf(listed));
  if (!crd) return;
  const { group, names, versions, conversion } = crd.spec;
  if (conversion?.strategy === 'Webhook' && versions.length > 1) {
    await kube.patch(refOf(crd), 'merge', { spec: { conversion: { strategy: 'None', webhook: null } } });
  }
  const version = versions.find(({ served }) => served);
  if (!version) return;
  const type = { apiVersion: `${group}/${version.name}`, kind: names.kind };
  for await (const instance of kube.each(type, { metadataOnly: true })) {
    await dropFinalizers(kube, instance).catch(ignoreGone);
  }
}

async function dropFinalizers(kube: KubeClient, object: KubeObject): Promise<void> {
  if (object.metadata.finalizers?.length) await kube.patch(refOf(object), 'merge', { metadata: { finalizers: null } });
}
