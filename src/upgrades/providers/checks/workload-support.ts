import { listed, say } from '../../../api/reasons.js';
import { advice, command, type Remedy } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { dig, type KubeObject } from '../../../kube/objects.js';
import { supportedRange, supportOf } from '../../../releases/support.js';
import { finding, orPass, warning } from '../../../run/checks.js';

const CLUSTERS_SHOWN = 15;

/** Where each kind has its Kubernetes version. A managed cluster may have no Machines. */
export const VERSION_PATHS: Record<string, string[]> = {
  'clusters.cluster.x-k8s.io': ['topology', 'version'],
  'machines.cluster.x-k8s.io': ['version'],
  'machinepools.cluster.x-k8s.io': ['template', 'spec', 'version'],
};

/** Names the workload clusters whose Kubernetes a release of Cluster API does not support. */
export type ClusterVersion = [cluster: string, version: string];

export function clusterVersionOf(crd: string, { metadata, spec }: KubeObject): ClusterVersion {
  const cluster = `${metadata.namespace}/${dig(spec, 'clusterName') ?? metadata.name}`;
  return [cluster, String(dig(spec, ...(VERSION_PATHS[crd] ?? [])))];
}

/** Names the workload clusters that a release of Cluster API does not support. `undefined` is a kind that could not be read. */
export function checkWorkloadSupport(clusterApi: string, versions: (ClusterVersion | undefined)[]): Check[] {
  const range = supportedRange(clusterApi);
  if (!range) return [];
  if (!versions.every((each) => each !== undefined))
    return [
      finding('deferred', 'workload-support/core-down', 'Clusters cannot be read while the core provider is down.'),
    ];
  const supports = say`Cluster API ${{ clusterApi }} supports workload clusters from ${{ oldest: range.oldest }} to ${{ newest: range.newest }}`;
  const check = (support: string, code: string, remedy: Remedy) => {
    const outside = new Map(versions.filter(([, version]) => supportOf(clusterApi, version) === support));
    const names = [...outside].map(([cluster, version]) => `${cluster} (${version})`).sort();
    const text = say`${supports}, and so not ${{ clusters: listed(names, CLUSTERS_SHOWN), count: names.length }}.`;
    return names.length > 0 ? [warning(code, text, remedy)] : [];
  };
  const findings = [
    ...check('tooOld', 'workload-support/too-old', advice`Upgrade these first: ${command`pawl cluster upgrade`}`),
    ...check('tooNew', 'workload-support/too-new', 'Choose a newer release of Cluster API.'),
  ];
  return orPass('workload-support', findings, say`${supports}, and none is outside that.`);
}
