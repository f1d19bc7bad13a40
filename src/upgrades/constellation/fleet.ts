import type { KubeClient } from '../../kube/client.js';
import { conditionOf, nameOf } from '../../kube/objects.js';
import { rolloutFaults } from '../../kube/readiness.js';
import { DEPLOYMENT, NODE } from '../../kube/types.js';
import type { Deployment } from '../../kube/workloads.js';
import type { NarrowContext, Narrowed, SplitRequest } from '../kind.js';
import { SYSTEM } from './cluster/node-version.js';
import type { ConstellationDetails, Part, UpgradeConstellationInput } from './input.js';
import { parseVersion } from './versions.js';

type Request = Omit<UpgradeConstellationInput, 'cluster'>;

const KUBERNETES = 'kubernetes';

/** Settles a Kubernetes version that is given without a patch, and leaves out the parts in which a cluster is ahead. */
export async function narrow(context: NarrowContext<Request>, asked: Request): Promise<Narrowed<Request>> {
  const settled = context.settled.find(({ name }) => name === KUBERNETES)?.version;
  const whole = { ...asked, kubernetesVersion: asked.kubernetesVersion && (settled ?? asked.kubernetesVersion) };
  const first = await context.plan<ConstellationDetails>(whole);
  const { parts } = first.details;
  const kubernetes = parts.find(({ name }) => name === KUBERNETES);
  const version = kubernetes?.state === 'refused' ? undefined : kubernetes?.to;
  const request = { ...whole, kubernetesVersion: version ?? whole.kubernetesVersion };
  const ahead = parts.filter(isAhead);
  const about = {
    installed: parts.flatMap(({ name, from }) => (from && name !== 'measurements' ? `${name} ${from}` : [])).join(', '),
    resolved: version ? [{ name: KUBERNETES, version }] : [],
    notes: ahead.map(({ name, from, to }) => `${name} ${from} is ahead of the fleet's ${to}, and stays.`),
  };
  if (ahead.length === 0) return { ...about, exact: { request, plan: first } };

  const { image, measurements, fetchMeasurements, kubernetesVersion, microserviceVersion, ...rest } = request;
  const services = parts.filter(({ name }) => !['image', KUBERNETES, 'measurements'].includes(name));
  const remaining = {
    // Measurements describe the image that is asked for, and would lock out the nodes of another.
    ...(!ahead.some(({ name }) => name === 'image') && { image, measurements, fetchMeasurements }),
    ...(!ahead.some(({ name }) => name === KUBERNETES) && { kubernetesVersion }),
    ...(!services.every(isAhead) && { microserviceVersion }),
  };
  if (!Object.values(remaining).some(Boolean)) return about;
  const narrower = { ...rest, ...remaining };
  return { ...about, exact: { request: narrower, plan: await context.plan(narrower) } };
}

function isAhead({ state, from = '', to = '' }: Part): boolean {
  const target = parseVersion(to);
  return state === 'refused' && target !== undefined && parseVersion(from)?.compare(target) === 1;
}

export function splitVersions({ kubernetesVersion: version, ...rest }: Request): SplitRequest {
  return { versions: version ? [{ name: KUBERNETES, version }] : [], rest };
}

export async function faultsOf(kube: KubeClient): Promise<string[]> {
  const [nodes, services] = await Promise.all([
    kube.list(NODE),
    kube.list<Deployment>(DEPLOYMENT, { namespace: SYSTEM }),
  ]);
  const unready = nodes.filter((node) => conditionOf(node, 'Ready')?.status !== 'True');
  return [...unready.map((node) => `${nameOf(node)} is not ready.`), ...services.flatMap(rolloutFaults)];
}
