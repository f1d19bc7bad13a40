import type { ConstellationDetails, Part, UpgradeConstellationInput } from '../upgrades/constellation/input.js';
import { parseVersion } from '../upgrades/constellation/versions.js';
import { compareKubernetes } from '../upgrades/workload/cluster/versions.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from '../upgrades/workload/input.js';
import type { NarrowContext, Narrowed } from './narrow.js';

type WorkloadRequest = Omit<UpgradeWorkloadClusterInput, 'cluster'>;
type ConstellationRequest = Omit<UpgradeConstellationInput, 'cluster'>;

const KUBERNETES = 'kubernetes';

/** Its request names exact versions already. An image or a setting belongs to that version, so all or none applies. */
export async function narrowWorkload(
  context: NarrowContext<WorkloadRequest>,
  request: WorkloadRequest,
): Promise<Narrowed<WorkloadRequest>> {
  const plan = await context.plan<WorkloadDetails>(request);
  const { from } = plan.details;
  const { version } = request;
  const about = {
    installed: from && `${KUBERNETES} ${from}`,
    resolved: version ? [{ name: KUBERNETES, version }] : [],
  };
  if (!from || !version || compareKubernetes(from, version) <= 0) return { ...about, exact: { request, plan } };
  return { ...about, notes: [`${KUBERNETES} ${from} is ahead of the fleet's ${version}, and stays.`] };
}

/** Settles a Kubernetes version that is given without a patch, and leaves out the parts in which a cluster is ahead. */
export async function narrowConstellation(
  context: NarrowContext<ConstellationRequest>,
  asked: ConstellationRequest,
): Promise<Narrowed<ConstellationRequest>> {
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
