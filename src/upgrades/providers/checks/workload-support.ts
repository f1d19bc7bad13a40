import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { typeOf } from '../../../kube/crds.js';
import { needsConversion } from '../../../kube/errors.js';
import { dig, type KubeObject } from '../../../kube/objects.js';
import { supportedRange, supportOf } from '../../../releases/support.js';
import { listed, orPass, warning } from '../../checks.js';
import { findCrd } from '../clusters.js';

const NAME = 'workload-support';
const CLUSTERS_SHOWN = 15;

/** Where each kind has its Kubernetes version. A managed cluster may have no Machines. */
const VERSIONS = {
  clusters: ['topology', 'version'],
  machines: ['version'],
  machinepools: ['template', 'spec', 'version'],
};

/** Names the workload clusters whose Kubernetes a release of Cluster API does not support. */
export async function checkWorkloadSupport(kube: KubeClient, live: KubeObject[], core: string): Promise<Check[]> {
  const range = supportedRange(core);
  if (!range) return [];
  const outside = { tooOld: new Map<string, string>(), tooNew: new Map<string, string>() };
  try {
    for (const [plural, path] of Object.entries(VERSIONS)) {
      const crd = findCrd(live, `${plural}.cluster.x-k8s.io`);
      for await (const { metadata, spec } of crd ? kube.each(typeOf(crd)) : []) {
        const version = String(dig(spec, ...path));
        const support = supportOf(core, version);
        const cluster = `${metadata.namespace}/${dig(spec, 'clusterName') ?? metadata.name}`;
        if (support === 'tooOld' || support === 'tooNew') outside[support].set(cluster, version);
      }
    }
  } catch (error) {
    if (!needsConversion(error)) throw error;
    return [{ name: NAME, level: 'deferred', message: 'Clusters cannot be read while the core provider is down.' }];
  }
  const supports = `Cluster API ${core} supports workload clusters from ${range.oldest} to ${range.newest}`;
  const finding = (clusters: Map<string, string>, remedy: string) => {
    const names = [...clusters].map(([cluster, version]) => `${cluster} (${version})`);
    return names.length > 0 ? [warning(NAME, `${supports}, and so not ${listed(names, CLUSTERS_SHOWN)}.`, remedy)] : [];
  };
  const findings = [
    ...finding(outside.tooOld, 'Upgrade these first, with `pawl cluster upgrade`.'),
    ...finding(outside.tooNew, 'Choose a newer release of Cluster API.'),
  ];
  return orPass(NAME, findings, `${supports}, and none is outside that.`);
}
