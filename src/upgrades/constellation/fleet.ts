import type { KubeClient } from '../../kube/client.js';
import { conditionOf, nameOf } from '../../kube/objects.js';
import { rolloutFaults } from '../../kube/readiness.js';
import { DEPLOYMENT, NODE } from '../../kube/types.js';
import type { Deployment } from '../../kube/workloads.js';
import { FleetVersions, KUBERNETES } from '../fleet-versions.js';
import type { NarrowContext, Narrowed, SplitRequest } from '../kind.js';
import { SYSTEM } from './cluster/node-version.js';
import type { ConstellationDetails, Part, UpgradeConstellationInput } from './input.js';
import { compareAsGo } from './versions.js';

type Request = Omit<UpgradeConstellationInput, 'cluster'>;

/** Fixes a Kubernetes version that is given without a patch, and leaves out the parts in which a cluster is ahead. */
export async function narrow(context: NarrowContext<Request>, asked: Request): Promise<Narrowed<Request>> {
  const versions = new FleetVersions(context.settled, (a, b) => compareAsGo(a, b) ?? 0);
  const fixed = versions.find({ name: KUBERNETES }, 'any');
  const whole = { ...asked, kubernetesVersion: asked.kubernetesVersion && (fixed ?? asked.kubernetesVersion) };
  const first = await context.plan<ConstellationDetails>(whole);
  const { parts } = first.details;
  const planned = parts.find(({ name, state }) => name === KUBERNETES && state !== 'refused')?.to;
  const request = {
    ...whole,
    kubernetesVersion: planned ? versions.take({ name: KUBERNETES }, planned) : whole.kubernetesVersion,
  };
  const ahead = parts.filter(
    ({ name, state, from, to = '' }) => state === 'refused' && versions.isAhead({ name, installed: from }, to),
  );
  const about = {
    installed: versionsIn(parts, ({ from }) => from),
    upgradedTo: versionsIn(parts, ({ state, from, to }) => (state === 'applied' ? to : from)),
    resolved: versions.resolved,
    notes: versions.notes,
  };
  if (ahead.length === 0) return { ...about, exact: { request, plan: first } };

  const { image, measurements, fetchMeasurements, kubernetesVersion, microserviceVersion, ...rest } = request;
  const services = parts.filter(({ name }) => !['image', KUBERNETES, 'measurements'].includes(name));
  const remaining = {
    // Measurements describe the image that is asked for, and would lock out the nodes of another.
    ...(!ahead.some(({ name }) => name === 'image') && { image, measurements, fetchMeasurements }),
    ...(!ahead.some(({ name }) => name === KUBERNETES) && { kubernetesVersion }),
    ...(!services.every((each) => ahead.includes(each)) && { microserviceVersion }),
  };
  if (!Object.values(remaining).some(Boolean)) return about;
  const narrower = { ...rest, ...remaining };
  return { ...about, exact: { request: narrower, plan: await context.plan(narrower) } };
}

function versionsIn(parts: Part[], versionOf: (part: Part) => string | undefined): string {
  const shown = parts.filter((part) => part.name !== 'measurements' && versionOf(part));
  return shown.map((part) => `${part.name} ${versionOf(part)}`).join(', ');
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
