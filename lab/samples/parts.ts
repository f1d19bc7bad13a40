import type { JsonObject, KubeObject, Metadata } from '../../src/kube/objects.js';
import { CRD, DEPLOYMENT, SERVICE } from '../../src/kube/types.js';

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

type Labels = Record<string, string>;

export function object(apiVersion: string, kind: string, metadata: Metadata, fields: JsonObject = {}): KubeObject {
  return { apiVersion, kind, metadata, ...fields };
}

export function rbac(kind: string, metadata: Metadata, fields: JsonObject): KubeObject {
  return object(`${RBAC_GROUP}/v1`, kind, metadata, fields);
}

interface CrdOptions {
  group: string;
  kind: string;
  /** The last is the storage version. */
  versions: string[];
  scope?: 'Namespaced' | 'Cluster';
  status?: boolean;
  metadata?: Partial<Metadata>;
  conversion?: JsonObject;
}

/** A CRD whose schema takes any field. */
export function openCrd(options: CrdOptions): KubeObject {
  const { group, kind, versions, scope = 'Namespaced', status = true, metadata, conversion } = options;
  const singular = kind.toLowerCase();
  const plural = `${singular}${singular.endsWith('s') ? 'es' : 's'}`;
  const spec = {
    group,
    names: { kind, listKind: `${kind}List`, plural, singular },
    scope,
    versions: versions.map((name) => ({
      name,
      served: true,
      storage: name === versions.at(-1),
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      ...(status && { subresources: { status: {} } }),
    })),
    ...(conversion && { conversion }),
  };
  return { ...CRD, metadata: { name: `${plural}.${group}`, ...metadata }, spec };
}

export function deployment(metadata: Metadata, podLabels: Labels, podSpec: JsonObject): KubeObject {
  const template = { metadata: { labels: podLabels }, spec: podSpec };
  return { ...DEPLOYMENT, metadata, spec: { replicas: 1, selector: { matchLabels: podLabels }, template } };
}

export function webhookService(metadata: Metadata, selector: Labels, targetPort: string): KubeObject {
  return { ...SERVICE, metadata, spec: { ports: [{ port: 443, targetPort }], selector } };
}

interface WebhookOptions {
  name: string;
  service: { name: string; namespace: string; path: string };
  rule: { apiGroups: string[]; apiVersions: string[]; resources: string[]; operations: string[] };
}

export function webhookConfiguration(
  type: 'Validating' | 'Mutating',
  metadata: Metadata,
  { name, service, rule }: WebhookOptions,
): KubeObject {
  const fixed = { admissionReviewVersions: ['v1'], failurePolicy: 'Fail', sideEffects: 'None' };
  const webhooks = [{ name, clientConfig: { service }, rules: [rule], ...fixed }];
  return object('admissionregistration.k8s.io/v1', `${type}WebhookConfiguration`, metadata, { webhooks });
}
