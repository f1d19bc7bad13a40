import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';

const CLUSTERS_REMEMBERED = 2;
const MOST_READ_SINGLY = 12;

const lastRead = new LRUCache<string, Map<string, KubeObject>>({ max: CLUSTERS_REMEMBERED });
const stampOf = ({ metadata }: KubeObject) => `${metadata.uid}/${metadata.resourceVersion}`;

/**
 * The CRDs that clusterctl labelled, as they are now. They are megabytes, and most steps need them, so one whose
 * resourceVersion has not moved is not fetched again. The objects are shared, and must not be changed.
 */
export async function listLabelledCrds(kube: KubeClient): Promise<KubeObject[]> {
  const known = lastRead.get(kube.access.server);
  const crds = (known && (await refresh(kube, known))) ?? (await kube.list(CRD, { labels: CLUSTERCTL_LABEL }));
  lastRead.set(kube.access.server, new Map(crds.map((crd) => [stampOf(crd), crd])));
  return crds;
}

/** Undefined where so many have changed that one list is cheaper. */
async function refresh(kube: KubeClient, known: Map<string, KubeObject>): Promise<KubeObject[] | undefined> {
  const current = await kube.list(CRD, { labels: CLUSTERCTL_LABEL, metadataOnly: true });
  if (current.filter((crd) => !known.has(stampOf(crd))).length > MOST_READ_SINGLY) return undefined;
  return (
    await concurrently(current, async (crd) => known.get(stampOf(crd)) ?? (await kube.get(refOf(crd))) ?? [])
  ).flat();
}
