import type { KubeObject } from '../../src/kube/objects.js';
import { PROVIDER_LABEL } from '../../src/releases/labels.js';
import { deployment, object, openCrd, RBAC_GROUP, rbac, webhookConfiguration, webhookService } from './parts.js';

export interface Shape {
  contract: string;
  /** Of the provider's CRD. The last is the storage version. */
  apiVersions: string[];
  /** Has what later releases drop. */
  legacy?: boolean;
}

export function sampleImage(label: string, version: string): string {
  return `registry.example.com/samples/${label}:${version}`;
}

export function coreObjects(version: string, { apiVersions, legacy }: Shape): KubeObject[] {
  const namespace = 'capi-system';
  const named = (name: string) => ({ name, namespace });
  const podLabels = { [PROVIDER_LABEL]: 'cluster-api', 'control-plane': 'controller-manager' };
  const annotations = { 'cert-manager.io/inject-ca-from': `${namespace}/capi-serving-cert` };
  const service = named('capi-webhook-service');
  const secretName = 'capi-webhook-service-cert';
  const aggregate = { 'cluster.x-k8s.io/aggregate-to-manager': 'true' };
  const bind = (name: string) => ({
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', ...named('capi-manager') }],
  });
  const clientConfig = { service: { ...service, path: '/convert' } };
  const conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
  const clusters = { apiGroups: ['cluster.x-k8s.io'], resources: ['clusters'] };
  const manager = {
    name: 'manager',
    image: sampleImage('cluster-api', version),
    args: [
      '--leader-elect',
      '--feature-gates=MachinePool=${EXP_MACHINE_POOL:=true},ClusterTopology=${CLUSTER_TOPOLOGY:=false}',
    ],
    ports: [{ name: 'webhook-server', containerPort: 9443 }],
    volumeMounts: [{ name: 'cert', mountPath: '/certs', readOnly: true }],
  };
  const podSpec = {
    serviceAccountName: 'capi-manager',
    containers: [manager],
    volumes: [{ name: 'cert', secret: { secretName } }],
    ...(legacy && { nodeSelector: { 'kubernetes.io/os': 'linux' } }),
  };
  const labels = { ...podLabels, ...(legacy && { 'example.com/legacy': 'true' }) };
  const certificate = {
    dnsNames: [`${service.name}.${namespace}.svc`],
    issuerRef: { kind: 'Issuer', name: 'capi-selfsigned-issuer' },
    secretName,
  };
  const aggregation = { aggregationRule: { clusterRoleSelectors: [{ matchLabels: aggregate }] }, rules: [] };
  const rules = [{ ...clusters, verbs: ['get', 'list', 'watch', 'patch'] }];
  const webhook = {
    name: 'validation.cluster.cluster.x-k8s.io',
    service: { ...service, path: '/validate-cluster' },
    rule: { ...clusters, apiVersions: apiVersions.slice(-1), operations: ['CREATE', 'UPDATE'] },
  };
  return [
    object('v1', 'Namespace', { name: namespace }),
    openCrd({
      group: 'cluster.x-k8s.io',
      kind: 'Cluster',
      versions: apiVersions,
      metadata: { annotations },
      conversion,
    }),
    object('v1', 'ServiceAccount', named('capi-manager')),
    rbac('ClusterRole', { name: 'capi-aggregated-manager-role' }, aggregation),
    rbac('ClusterRole', { name: 'capi-manager-role', labels: aggregate }, { rules }),
    rbac('ClusterRoleBinding', { name: 'capi-manager-rolebinding' }, bind('capi-aggregated-manager-role')),
    rbac('RoleBinding', named('capi-local-rolebinding'), bind(legacy ? 'view' : 'capi-manager-role')),
    object('v1', 'ConfigMap', named(legacy ? 'capi-legacy-settings' : 'capi-settings'), { data: { sync: '10m' } }),
    webhookService(service, { [PROVIDER_LABEL]: 'cluster-api' }, 'webhook-server'),
    deployment({ ...named('capi-controller-manager'), labels }, podLabels, podSpec),
    object('cert-manager.io/v1', 'Certificate', named('capi-serving-cert'), { spec: certificate }),
    object('cert-manager.io/v1', 'Issuer', named('capi-selfsigned-issuer'), { spec: { selfSigned: {} } }),
    webhookConfiguration('Validating', { name: 'capi-validating-webhook-configuration', annotations }, webhook),
  ];
}

export function infrastructureObjects(version: string, { apiVersions }: Shape): KubeObject[] {
  const namespace = 'sample-system';
  const podLabels = { [PROVIDER_LABEL]: 'infrastructure-sample', 'control-plane': 'controller-manager' };
  const secretName = 'sample-credentials';
  const contracts = Object.fromEntries(apiVersions.map((each) => [`cluster.x-k8s.io/${each}`, each]));
  const manager = {
    name: 'manager',
    image: sampleImage('infrastructure-sample', version),
    volumeMounts: [{ name: 'credentials', mountPath: '/credentials', readOnly: true }],
  };
  const podSpec = { containers: [manager], volumes: [{ name: 'credentials', secret: { secretName } }] };
  const group = 'infrastructure.cluster.x-k8s.io';
  return [
    object('v1', 'Namespace', { name: namespace }),
    openCrd({ group, kind: 'SampleCluster', versions: apiVersions, metadata: { labels: contracts } }),
    object('v1', 'Secret', { name: secretName, namespace }, { stringData: { credentials: '${SAMPLE_CREDENTIALS}' } }),
    deployment({ name: 'sample-controller-manager', namespace, labels: podLabels }, podLabels, podSpec),
  ];
}
