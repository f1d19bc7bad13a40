import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus } from '../../../kube/errors.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { rolloutGap } from '../../../kube/readiness.js';
import { replicasOf } from '../../../kube/workloads.js';
import { seriesOf } from '../../../releases/policy.js';
import { failure, orPass, warning } from '../../checks.js';
import { controllersOf, type InstalledProvider } from '../inventory.js';

/** The Kubernetes minors that each Cluster API 1.x series supports for a management cluster. */
const SUPPORTED: Record<number, [oldest: number, newest: number]> = {
  7: [26, 30],
  8: [27, 31],
  9: [28, 32],
  10: [29, 33],
  11: [30, 34],
  12: [31, 36],
  13: [32, 36],
  14: [33, 36],
};

/** Only major and minor are read, so a vendor's suffix such as `-eks-a737599` plays no part. */
export function checkKubernetesVersion(server: string, core: string): Check {
  const name = 'kubernetes-version';
  const minor = Number(/^v?1\.(\d+)/.exec(server)?.[1]);
  const series = seriesOf(core);
  const range = series.major === 1 ? SUPPORTED[series.minor] : undefined;
  if (!range || Number.isNaN(minor)) {
    const message = `pawl does not know whether Cluster API ${core} supports Kubernetes ${server}.`;
    return warning(name, message, 'See its release notes.');
  }
  const message = `Cluster API ${core} supports Kubernetes 1.${range[0]} to 1.${range[1]}, and this cluster runs ${server}.`;
  if (minor < range[0]) return failure(name, message, 'Upgrade Kubernetes first, or choose an older release.');
  if (minor > range[1]) return warning(name, message, 'Move on to a newer release soon.');
  return { name, level: 'pass', message };
}

/** Only a warning, since the upgrade may be the cure. */
export function checkProviderHealth(inventory: InstalledProvider[], live: KubeObject[]): Check[] {
  const findings = inventory.flatMap((provider) => {
    const controllers = controllersOf(provider, live);
    const faults = controllers.flatMap((each) => {
      const gap = replicasOf(each) === 0 ? 'it is scaled to zero' : rolloutGap(each);
      return gap ? [`${nameOf(each)}: ${gap}`] : [];
    });
    if (controllers.length === 0) faults.push('it has no controller');
    if (!provider.recorded) faults.push('its inventory record is missing');
    return faults.map((fault) => warning('provider-health', `${provider.label} is not healthy: ${fault}.`));
  });
  return orPass('provider-health', findings, 'Every provider is rolled out and available.');
}

export async function checkAggregatedApis(kube: KubeClient): Promise<Check[]> {
  const services = await kube
    .list({ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' })
    .catch((error: unknown) => {
      if (hasStatus(error, 403)) return [];
      throw error;
    });
  return services.flatMap((service) => {
    const { status, reason } = conditionOf(service, 'Available') ?? {};
    const message = `The API ${service.metadata.name} is unavailable (${reason}). This plan does not need it.`;
    return status === 'False' ? warning('aggregated-apis', message) : [];
  });
}
