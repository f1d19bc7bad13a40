import { listed } from '../../../api/reasons.js';
import { dig, type KubeObject } from '../../../kube/objects.js';
import { supportedRange, supportOf } from '../../../releases/support.js';
import { orPass, warning } from '../../checks.js';
import type { ObjectCheck } from './objects.js';

const NAME = 'workload-support';
const CLUSTERS_SHOWN = 15;

/** Where each kind has its Kubernetes version. A managed cluster may have no Machines. */
const VERSIONS: Record<string, string[]> = {
  'clusters.cluster.x-k8s.io': ['topology', 'version'],
  'machines.cluster.x-k8s.io': ['version'],
  'machinepools.cluster.x-k8s.io': ['template', 'spec', 'version'],
};

/** Names the workload clusters whose Kubernetes a release of Cluster API does not support. */
export function workloadSupportOf(core: string): ObjectCheck | undefined {
  const range = supportedRange(core);
  if (!range) return undefined;
  const outside = { tooOld: new Map<string, string>(), tooNew: new Map<string, string>() };
  const see = (crd: string, { metadata, spec }: KubeObject) => {
    const version = String(dig(spec, ...(VERSIONS[crd] ?? [])));
    const support = supportOf(core, version);
    const cluster = `${metadata.namespace}/${dig(spec, 'clusterName') ?? metadata.name}`;
    if (support === 'tooOld' || support === 'tooNew') outside[support].set(cluster, version);
  };
  const supports = `Cluster API ${core} supports workload clusters from ${range.oldest} to ${range.newest}`;
  const finding = (clusters: Map<string, string>, remedy: string) => {
    const names = [...clusters].map(([cluster, version]) => `${cluster} (${version})`).sort();
    return names.length > 0 ? [warning(NAME, `${supports}, and so not ${listed(names, CLUSTERS_SHOWN)}.`, remedy)] : [];
  };
  return {
    crds: Object.keys(VERSIONS),
    see,
    conclude(sawAll) {
      if (!sawAll)
        return [{ name: NAME, level: 'deferred', message: 'Clusters cannot be read while the core provider is down.' }];
      const findings = [
        ...finding(outside.tooOld, 'Upgrade these first, with `pawl cluster upgrade`.'),
        ...finding(outside.tooNew, 'Choose a newer release of Cluster API.'),
      ];
      return orPass(NAME, findings, `${supports}, and none is outside that.`);
    },
  };
}
