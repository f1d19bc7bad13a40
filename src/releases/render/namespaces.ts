import { say } from '../../api/reasons.js';
import { type KubeObject, nameOf } from '../../kube/objects.js';
import { edit } from '../../kube/paths.js';
import { NAMESPACE } from '../../kube/types.js';
import { manifestRefusal } from './manifest.js';

const WEBHOOK_KINDS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'];
const CLUSTER_SCOPED = new Set([
  ...WEBHOOK_KINDS,
  ...'Namespace Node PersistentVolume PodSecurityPolicy CertificateSigningRequest ClusterRole ClusterRoleBinding'.split(
    ' ',
  ),
  ...'VolumeAttachment StorageClass CSIDriver CSINode CustomResourceDefinition PriorityClass RuntimeClass'.split(' '),
  // clusterctl gives the rest a namespace, which its client then drops. The stored object is the same.
  ...'APIService ClusterIssuer IngressClass FlowSchema PriorityLevelConfiguration'.split(' '),
  ...['Validating', 'Mutating'].flatMap((kind) => [`${kind}AdmissionPolicy`, `${kind}AdmissionPolicyBinding`]),
]);
const INJECT_CA_FROM = 'cert-manager.io/inject-ca-from';

/** Moves a provider into a namespace, rewriting the references that clusterctl rewrites and no others. */
export function moveToNamespace(objects: KubeObject[], namespace: string, source: string): KubeObject[] {
  const count = objects.filter((each) => each.kind === NAMESPACE.kind).length;
  if (count > 1)
    throw manifestRefusal('manifest/namespaces', source, say`there are ${{ count }} Namespace objects; one is allowed`);
  const moved = objects.map((object) => {
    if (object.kind === NAMESPACE.kind) return edit(object, ['metadata', 'name'], () => namespace);
    const rewritten = rewriteReferences(object, namespace, source);
    if (CLUSTER_SCOPED.has(object.kind)) return edit(rewritten, ['metadata', 'namespace'], () => undefined);
    return { ...rewritten, metadata: { ...rewritten.metadata, namespace } };
  });
  return count === 1 ? moved : [...moved, { ...NAMESPACE, metadata: { name: namespace } }];
}

function rewriteReferences(object: KubeObject, namespace: string, source: string): KubeObject {
  const { kind, metadata } = object;
  if (kind === 'RoleBinding' || kind === 'ClusterRoleBinding') {
    return edit(object, ['subjects', '*', 'namespace'], (old) => (old ? namespace : undefined));
  }
  if (kind === 'Certificate' && metadata.namespace) {
    return edit(object, ['spec', 'dnsNames', '*'], (name) =>
      String(name).replace(`.${metadata.namespace}.`, () => `.${namespace}.`),
    );
  }
  if (kind !== 'CustomResourceDefinition' && !WEBHOOK_KINDS.includes(kind)) return object;
  const annotated = edit(object, ['metadata', 'annotations', INJECT_CA_FROM], (reference) => {
    const parts = String(reference).split('/');
    if (parts.length === 2) return `${namespace}/${parts[1]}`;
    const fault = say`${INJECT_CA_FROM} of ${{ object: nameOf(object) }} is not of the form namespace/name`;
    throw manifestRefusal('manifest/ca-reference', source, fault);
  });
  return [
    ['webhooks', '*', 'clientConfig'],
    ['spec', 'conversion', 'webhook', 'clientConfig'],
    ['spec', 'conversion', 'webhookClientConfig'],
  ].reduce(
    (result, path) => edit(result, [...path, 'service'], (service) => service && { ...service, namespace }),
    annotated,
  );
}
