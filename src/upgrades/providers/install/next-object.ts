import { isDeepStrictEqual } from 'node:util';
import { type Crd, isCrd } from '../../../kube/crds.js';
import { fieldsOf } from '../../../kube/fields.js';
import { merge } from '../../../kube/merge.js';
import { dig, type JsonObject, type KubeObject } from '../../../kube/objects.js';
import { edit } from '../../../kube/paths.js';
import { isDeployment, replicasOf } from '../../../kube/workloads.js';
import { isInstaller } from './installation.js';
import { isInjected, withBundles, withLiveBundles, withNarrowedSelectors } from './webhooks.js';

/** Controllers keep these, and would be confused to find an old value written back. */
const CONTROLLERS_ANNOTATIONS = [
  'deployment.kubernetes.io/revision',
  'crd-migration.cluster.x-k8s.io/observed-generation',
];
const ALLOCATED_SERVICE_FIELDS = ['clusterIP', 'clusterIPs', 'ipFamilies', 'ipFamilyPolicy'];
const SERVICE_DEFAULTS = { type: 'ClusterIP', sessionAffinity: 'None', internalTrafficPolicy: 'Cluster' };

/** Fields that the API server refuses to change. A list of facts, because a guess from an error could delete anything. */
const IMMUTABLE_FIELDS: Record<string, string[]> = {
  RoleBinding: ['roleRef.kind', 'roleRef.name'],
  ClusterRoleBinding: ['roleRef.kind', 'roleRef.name'],
  Deployment: ['spec.selector'],
  DaemonSet: ['spec.selector'],
  StatefulSet: ['spec.selector', 'spec.serviceName'],
};

/** A manifest's object in the form in which the API server gives it back, so that the two can be compared. */
export function normalised(object: KubeObject): KubeObject {
  const { status: _, ...rest } = object;
  if (isCrd(object)) return { ...rest, spec: withCrdDefaults(object.spec) };
  // Said outright, since the count is zero by the time it is written.
  if (isDeployment(object)) return { ...rest, spec: { ...object.spec, replicas: replicasOf(object) } };
  if (object.kind !== 'Secret' || !object.stringData) return rest;
  const { stringData, ...secret } = rest;
  const encoded = Object.entries(stringData as JsonObject).map(([key, text]) => [
    key,
    Buffer.from(String(text ?? '')).toString('base64'),
  ]);
  return { ...secret, data: { ...(object.data as JsonObject), ...Object.fromEntries(encoded) } };
}

/** A live object without what controllers write or the server allocates: what a snapshot keeps, and a diff compares. */
export function desiredStateOf(live: KubeObject): KubeObject {
  const { status: _, metadata, ...rest } = live;
  const { name, namespace, labels } = metadata;
  const annotations = without(metadata.annotations ?? {}, CONTROLLERS_ANNOTATIONS) as Record<string, string>;
  const desired: KubeObject = {
    ...rest,
    metadata: {
      name,
      ...(namespace && { namespace }),
      ...(labels && { labels }),
      ...(Object.keys(annotations).length > 0 && { annotations }),
    },
  };
  if (live.aggregationRule) delete desired.rules;
  if (live.kind === 'Service' && !isHeadless(live))
    desired.spec = without(live.spec as JsonObject, ALLOCATED_SERVICE_FIELDS);
  return isInjected(live) ? withBundles(desired, () => undefined) : desired;
}

/** The object to create, or to put in the live one's place. It carries the live resourceVersion, so a race is a conflict. */
export function nextObject(
  wanted: KubeObject,
  live: KubeObject | undefined,
  { previous, plain }: { previous?: KubeObject | undefined; plain?: boolean } = {},
): KubeObject {
  const safe = withLiveBundles(wanted, live);
  if (!live) return safe;
  const ownsAll = plain && (isDeployment(live) || live.kind === 'ServiceAccount');
  const ours = fieldsOf(live, (manager) => ownsAll || isInstaller(manager));
  const theirs = fieldsOf(live, (manager) => !ownsAll && !isInstaller(manager));
  const next = merge(writablePartOf(live), withNarrowedSelectors(safe, live), { ours, theirs, previous }) as KubeObject;
  const { finalizers, ownerReferences } = live.metadata;
  next.metadata = { ...next.metadata, ...(finalizers && { finalizers }), ...(ownerReferences && { ownerReferences }) };
  // Aggregated rules are their controller's: writing the manifest's empty list would take away every permission.
  if (next.aggregationRule && live.rules !== undefined) next.rules = live.rules;
  // The injector's CA bundle would outlive the webhook that it was for, and the API server forbids that.
  if (isCrd(next) && next.spec.conversion?.strategy === 'None')
    return { ...next, spec: { ...next.spec, conversion: { strategy: 'None' } } };
  return next;
}

export function isUnchanged(next: KubeObject, live: KubeObject): boolean {
  return isDeepStrictEqual(next, writablePartOf(live));
}

/** Fills in what every API server adds to a Namespace or a Service, so that it takes no dry run to see one unchanged. */
export function withPlainDefaults(next: KubeObject, live: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = next;
  if (apiVersion === 'v1' && kind === 'Namespace') {
    const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
    // An update cannot change its spec.
    return { ...next, metadata: { ...metadata, labels }, spec: live.spec };
  }
  const spec = next.spec as { ports?: JsonObject[] } | undefined;
  if (apiVersion !== 'v1' || kind !== 'Service' || isHeadless(live) || !spec?.ports) return next;
  const ports = spec.ports.map((port) => ({ protocol: 'TCP', ...port }));
  const allocated = Object.entries(live.spec as JsonObject).filter(([key]) => ALLOCATED_SERVICE_FIELDS.includes(key));
  return { ...next, spec: { ...SERVICE_DEFAULTS, ...Object.fromEntries(allocated), ...spec, ports } };
}

export function mustBeReplaced(wanted: KubeObject, live: KubeObject): boolean {
  const differs = (...path: string[]) => !isDeepStrictEqual(dig(wanted, ...path), dig(live, ...path));
  if (wanted.kind === 'Service') return isHeadless(wanted) !== isHeadless(live);
  if (wanted.kind === 'Secret' && (wanted.type ?? 'Opaque') !== live.type) return true;
  if (live.immutable === true) return differs('data') || differs('binaryData') || differs('immutable');
  return (IMMUTABLE_FIELDS[wanted.kind] ?? []).some((path) => differs(...path.split('.')));
}

/** Without `managedFields`, which the server then keeps up by itself. */
function writablePartOf(live: KubeObject): KubeObject {
  const { status: _, ...rest } = live;
  const { managedFields: __, ...metadata } = live.metadata;
  return { ...rest, metadata };
}

function withCrdDefaults(spec: Crd['spec']): JsonObject {
  const { conversion = { strategy: 'None' }, ...rest } = spec;
  const kept = spec.preserveUnknownFields ? rest : without(rest, ['preserveUnknownFields']);
  const withPort = (service: unknown) => service && { port: 443, ...service };
  return { ...kept, conversion: edit(conversion, ['webhook', 'clientConfig', 'service'], withPort) };
}

function isHeadless(service: KubeObject): boolean {
  return dig(service, 'spec', 'clusterIP') === 'None';
}

function without(map: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}
