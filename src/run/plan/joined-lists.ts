/**
 * For a list by label, the API server goes through the whole namespace. So lists that differ only in that label's value, and come
 * while one is under way, go out next as one. Each is still asked for after it was wanted.
 */
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient, ListOptions } from '../../kube/client.js';
import type { KubeObject, KubeType } from '../../kube/objects.js';
import { perObject } from '../../lib/memoize.js';

interface Batch {
  /** Absent once it has gone out. */
  values?: Set<string>;
  items: Promise<KubeObject[]>;
}

const lastBatchesOf = perObject((_: ClusterAccess) => new Map<string, Batch>());

/** `value` has to be a valid value of a label. */
export async function joinedList(
  kube: KubeClient,
  type: KubeType,
  options: ListOptions,
  [label, value]: [string, string],
) {
  const [batches, key] = [lastBatchesOf(kube.access), JSON.stringify([type, { ...options, labels: label }])];
  let batch = batches.get(key);
  if (!batch?.values) {
    const [before, values] = [batch?.items, new Set<string>()];
    const ask = () => {
      next.values = undefined;
      return kube
        .list(type, { ...options, labels: `${label} in (${[...values].join(',')})` })
        .finally(() => batches.get(key) === next && batches.delete(key));
    };
    const next: Batch = { values, items: Promise.resolve(before).then(ask, ask) };
    batches.set(key, next);
    batch = next;
  }
  batch.values?.add(value);
  return (await batch.items).filter(({ metadata }) => metadata.labels?.[label] === value);
}
