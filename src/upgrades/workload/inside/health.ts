/** What is broken already, and would keep a new Node's pods from starting or a drained one's from moving. */
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { conditionOf, dig, type KubeObject, type KubeType, nameOf } from '../../../kube/objects.js';
import { NODE, SERVICE } from '../../../kube/types.js';
import { explain, listAt, textAt } from '../cluster/contract.js';
import { type Finding, finding } from './findings.js';

const API_SERVICE = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' };
const ENDPOINT_SLICE = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' };
const WEBHOOK_TYPES = ['Mutating', 'Validating'].map((sort) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${sort}WebhookConfiguration`,
}));

interface ServiceRef {
  namespace: string;
  name: string;
}

interface Webhook {
  failurePolicy?: string;
  rules?: unknown[];
  clientConfig: { service?: ServiceRef };
}

export function unreadyNodes(kube: KubeClient): Promise<Finding[]> {
  return lacking(kube, NODE, 'Ready', 'Repair or remove it: a drain waits for the pods of a Node that is down.');
}

export function unavailableApis(kube: KubeClient): Promise<Finding[]> {
  const remedy = 'Repair its server, or delete it: discovery fails meanwhile, and no namespace can be deleted.';
  return lacking(kube, API_SERVICE, 'Available', remedy);
}

async function lacking(kube: KubeClient, type: KubeType, wanted: string, remedy: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for await (const object of kube.each(type, { mustExist: true })) {
    const condition = conditionOf(object, wanted);
    if (condition?.status === 'True') continue;
    const why = (condition && explain(condition)) || 'it gives no reason';
    findings.push(finding('fail', object.metadata.name, `${nameOf(object)} is not ${wanted} (${why}).`, remedy));
  }
  return findings;
}

export async function deadWebhooks(kube: KubeClient): Promise<Finding[]> {
  const configurations = await Promise.all(WEBHOOK_TYPES.map((type) => kube.list(type, { mustExist: true })));
  const calls = configurations.flat().flatMap((owner) => servicesOf(owner).map((service) => ({ owner, service })));
  const findings = await concurrently(
    calls,
    async ({ owner, service }) => {
      const fault = await faultOf(kube, service);
      if (!fault) return [];
      const message = `${nameOf(owner)} fails closed, and its ${nameOf({ ...SERVICE, ...service })} ${fault}.`;
      const remedy = 'Repair its server, or delete it: every request that it matches is denied.';
      return [finding('fail', owner.metadata.name, message, remedy)];
    },
    8,
  );
  return findings.flat();
}

function servicesOf(configuration: KubeObject): ServiceRef[] {
  const services = listAt<Webhook>(configuration, 'webhooks')
    .filter(({ failurePolicy, rules }) => failurePolicy !== 'Ignore' && rules?.length)
    .flatMap(({ clientConfig }) => clientConfig.service ?? []);
  return [...new Map(services.map(({ namespace, name }) => [`${namespace}/${name}`, { namespace, name }])).values()];
}

async function faultOf(kube: KubeClient, { namespace, name }: ServiceRef): Promise<string | undefined> {
  const service = await kube.get({ ...SERVICE, namespace, name });
  if (!service) return 'does not exist';
  if (textAt(service, 'spec', 'type') === 'ExternalName') return undefined;
  const labels = { 'kubernetes.io/service-name': name };
  const slices = await kube.list(ENDPOINT_SLICE, { namespace, labels, mustExist: true });
  // An endpoint that does not say counts as ready.
  const isReady = (endpoint: unknown) => dig(endpoint, 'conditions', 'ready') !== false;
  return slices.some((slice) => listAt(slice, 'endpoints').some(isReady)) ? undefined : 'has no ready endpoint';
}
