import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../../kube/client.js';
import { type KubeObject, refOf, withMarks } from '../../../kube/objects.js';

/** What to write so that a CRD is as its chart has it, or nothing. A dry run finds out, so it throws what a write would. */
export async function pendingCrd(kube: KubeClient, wanted: KubeObject): Promise<KubeObject | undefined> {
  const live = await kube.get(refOf(wanted));
  if (!live) {
    await kube.create(wanted, { dryRun: true });
    return wanted;
  }
  const next = { ...withMarks(live, wanted.metadata), spec: wanted.spec };
  const content = (crd: KubeObject) => [crd.spec, crd.metadata.labels, crd.metadata.annotations];
  return isDeepStrictEqual(content(await kube.replace(next, { dryRun: true })), content(live)) ? undefined : next;
}
