import type { JsonObject, KubeObject } from '../../src/kube/objects.js';
import { POD_LABELS } from '../stand-ins/cert-manager.js';
import { deployment, object, openCrd, rbac, webhookConfiguration, webhookService } from './parts.js';

const NAME = 'cert-manager';
const GROUP = 'cert-manager.io';
const CA_SECRET = 'cert-manager-webhook-ca';

type Component = keyof typeof POD_LABELS;

export function certManagerImage(component: Component, version: string): string {
  return `registry.example.com/samples/cert-manager-${component}:${version}`;
}

export function certManagerObjects(version: string): KubeObject[] {
  const selectorOf = (component: Component) => ({ ...POD_LABELS[component], 'app.kubernetes.io/instance': NAME });
  const labelsOf = (component: Component) => ({
    ...selectorOf(component),
    app: POD_LABELS[component]['app.kubernetes.io/name'],
    'app.kubernetes.io/version': version,
  });
  const run = (name: string, component: Component, fields: JsonObject = {}) =>
    deployment({ name, namespace: NAME, labels: labelsOf(component) }, selectorOf(component), {
      containers: [{ name: `${NAME}-${component}`, image: certManagerImage(component, version), ...fields }],
    });
  const crd = (kind: string, scope: 'Namespaced' | 'Cluster' = 'Namespaced') =>
    openCrd({ group: GROUP, kind, versions: ['v1'], scope, metadata: { labels: labelsOf('controller') } });
  const service = { name: 'cert-manager-webhook', namespace: NAME };
  const annotations = { 'cert-manager.io/inject-ca-from-secret': `${NAME}/${CA_SECRET}` };
  const webhook = (type: 'Validating' | 'Mutating', path: string, resource: string, operations: string[]) =>
    webhookConfiguration(
      type,
      { name: service.name, labels: labelsOf('webhook'), annotations },
      {
        name: 'webhook.cert-manager.io',
        service: { ...service, path },
        rule: { apiGroups: [GROUP], apiVersions: ['v1'], resources: [resource], operations },
      },
    );
  const rules = [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] }];
  return [
    object('v1', 'Namespace', { name: NAME }),
    ...[crd('CertificateRequest'), crd('Certificate'), crd('ClusterIssuer', 'Cluster'), crd('Issuer')],
    rbac('Role', { name: 'cert-manager:leaderelection', namespace: 'kube-system' }, { rules }),
    webhookService({ ...service, labels: labelsOf('webhook') }, selectorOf('webhook'), 'https'),
    run('cert-manager-cainjector', 'cainjector'),
    run(NAME, 'controller'),
    run(service.name, 'webhook', {
      args: [`--dynamic-serving-ca-secret-namespace=${NAME}`, `--dynamic-serving-ca-secret-name=${CA_SECRET}`],
      ports: [{ name: 'https', containerPort: 10250 }],
    }),
    webhook('Mutating', '/mutate', 'certificaterequests', ['CREATE']),
    webhook('Validating', '/validate', '*/*', ['CREATE', 'UPDATE']),
  ];
}
