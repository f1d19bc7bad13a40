import { reason, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus } from '../../../kube/errors.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { rolloutGap } from '../../../kube/readiness.js';
import { replicasOf } from '../../../kube/workloads.js';
import { isVersion } from '../../../lib/kubernetes-versions.js';
import { EXTEND_TABLES, supportedRange, supportOf, type Tables } from '../../../releases/support.js';
import { failure, finding, orPass, unknown, warning } from '../../../run/checks.js';
import { controllersOf, type InstalledProvider } from '../inventory.js';

/** Only major and minor are read, so a vendor's suffix such as `-eks-a737599` plays no part. */
export function checkKubernetesVersion(tables: Tables, kubernetes: string, clusterApi: string): Check {
  const [support, range] = [
    supportOf(tables, clusterApi, kubernetes, 'management'),
    supportedRange(tables, clusterApi, 'management'),
  ];
  if (support === 'unknown' || !range) {
    const text = say`pawl does not know whether Cluster API ${{ clusterApi }} supports Kubernetes ${{ kubernetes }}.`;
    // A Kubernetes that is at worst too new would only earn a warning.
    if (range && isVersion(kubernetes)) return warning('kubernetes-version/unknown', text, 'See its release notes.');
    return unknown('kubernetes-version/unknown', text, `See the release notes of Cluster API. ${EXTEND_TABLES}`);
  }
  const { oldest, newest } = range;
  const text = say`Cluster API ${{ clusterApi }} supports Kubernetes ${{ oldest }} to ${{ newest }}, and the management cluster runs ${{ kubernetes }}.`;
  if (support === 'supported') return finding('pass', 'kubernetes-version/ok', text);
  return support === 'tooOld'
    ? failure('kubernetes-version/too-old', text, 'Upgrade Kubernetes first, or choose an older release.')
    : warning('kubernetes-version/too-new', text, 'Upgrade to a newer release of Cluster API soon.');
}

/** Only a warning, since the upgrade may be the fix. */
export function checkProviderHealth(inventory: InstalledProvider[], live: KubeObject[]): Check[] {
  const findings = inventory.flatMap((provider) => {
    const controllers = controllersOf(provider, live);
    const faults = controllers.flatMap((each) => {
      const gap = replicasOf(each) === 0 ? reason('rollout/scaled-to-zero', 'it is scaled to zero') : rolloutGap(each);
      return gap
        ? reason('provider-health/not-ready', say`${{ object: nameOf(each), rollout: gap.code }}: ${gap}`)
        : [];
    });
    if (controllers.length === 0) faults.push(reason('provider-health/no-controller', 'it has no controller'));
    if (!provider.recorded) faults.push(reason('provider-health/no-record', 'its inventory record is missing'));
    return faults.map((fault) => warning(fault.code, say`${{ provider: provider.label }} is not healthy: ${fault}.`));
  });
  return orPass('provider-health', findings, 'Every provider is rolled out and available.');
}

export async function checkAggregatedApis(kube: KubeClient): Promise<Check[]> {
  const services = await kube
    .list({ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' })
    .catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
  return services.flatMap((service) => {
    const { status, reason: detail } = conditionOf(service, 'Available') ?? {};
    const text = say`The API ${{ api: service.metadata.name }} is unavailable (${{ detail }}). This plan does not need it.`;
    return status === 'False' ? warning('aggregated-apis/unavailable', text) : [];
  });
}
