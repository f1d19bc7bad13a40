import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../../kube/client.js';
import { type PodTrouble, troubleOf } from '../../../kube/readiness.js';
import { POD } from '../../../kube/types.js';
import { containersOf, type Pod } from '../../../kube/workloads.js';
import { SYSTEM } from '../cluster/node-version.js';
import { isPending, readHistories, readRelease, type StoredRelease } from './history.js';

const POLL_MS = 1000;

/**
 * Helm says only that it timed out, and only at the end. This finds a pod with an image that is new in the pending
 * revision and that will not start. It returns nothing once the signal fires.
 */
export async function awaitFailingPod(
  kube: KubeClient,
  release: string,
  deployed: StoredRelease | undefined,
  signal: AbortSignal,
): Promise<PodTrouble | undefined> {
  const client = kube.withSignal(signal);
  const started = Date.now();
  while (!signal.aborted) {
    // Helm's own verdict does not depend on these polls, so one that fails is only skipped.
    const trouble = await sleep(POLL_MS + (Date.now() - started) / 30, undefined, { signal })
      .then(() => findFailingPod(client, release, deployed))
      .catch(() => undefined);
    if (trouble) return trouble;
  }
  return undefined;
}

async function findFailingPod(kube: KubeClient, release: string, deployed: StoredRelease | undefined) {
  const troubles: PodTrouble[] = [];
  for await (const pod of kube.each<Pod>(POD, { namespace: SYSTEM })) {
    const trouble = pod.metadata.deletionTimestamp ? undefined : troubleOf(pod);
    if (trouble?.lasting) troubles.push(trouble);
  }
  const latest = troubles.length > 0 ? (await readHistories(kube)).get(release)?.latest : undefined;
  if (!latest || !isPending(latest.status)) return undefined;
  const { manifest = '' } = await readRelease(kube, latest);
  const isNew = ({ image }: { image: string }) => manifest.includes(image) && !deployed?.manifest?.includes(image);
  return troubles.find(({ pod }) => containersOf(pod.spec).some(isNew));
}
