import { hasLabels } from '../api/selector.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import { operationOf } from '../upgrades/loaded.js';
import type { FoundWorkload, WorkloadSelector } from './state.js';

/** The workload clusters of one management cluster that any of the selectors matches. Reads only. */
export async function findWorkloads(
  kube: KubeClient,
  cluster: string,
  selectors: WorkloadSelector[],
): Promise<FoundWorkload[]> {
  const found: FoundWorkload[] = [];
  for (const type of new Set(selectors.map((selector) => selector.type))) {
    // A worker whose role covers one namespace may not list them all.
    const [first, ...others] = new Set(selectors.filter((each) => each.type === type).map((each) => each.namespace));
    const objects = await operationOf(type).workloads?.list(kube, others.length === 0 ? first : undefined);
    for (const { metadata } of objects ?? []) {
      const indices = selectors.flatMap((each, index) => (each.type === type && matches(each, metadata) ? index : []));
      if (indices.length > 0) found.push([cluster, metadata.namespace ?? '', metadata.name, ...indices]);
    }
  }
  return found;
}

function matches({ labels, namespace, name }: WorkloadSelector, metadata: KubeObject['metadata']): boolean {
  return (
    hasLabels(metadata.labels ?? {}, labels) &&
    (namespace ?? metadata.namespace) === metadata.namespace &&
    (name ?? metadata.name) === metadata.name
  );
}
