import type { z } from 'zod';
import { PermanentError } from '../api/errors.js';
import type { KubeClient } from '../kube/client.js';
import { NAMESPACE } from '../kube/types.js';
import type { Writer } from '../kube/writer.js';

/** The namespace of everything that pawl keeps in a cluster. */
export const HOME = 'pawl-system';
export const RUN_LABEL = 'pawl.dev/run';
export const MANAGED_BY_PAWL = { 'app.kubernetes.io/managed-by': 'pawl' };

export async function ensureHome(writer: Writer): Promise<void> {
  await writer.ensure({ ...NAMESPACE, metadata: { name: HOME, labels: MANAGED_BY_PAWL } });
}

/** Reads JSON that pawl has stored, and that someone may have edited since. */
export function parseStored<T>(text: string, schema: z.ZodType<T>, damaged: PermanentError): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw damaged;
  }
}

/** A cluster's identity, whatever name it goes by. */
export function clusterUid(kube: KubeClient): Promise<string> {
  return namespaceUid(kube, 'kube-system');
}

/** The key of plan digests: random, there before pawl's first write, and never shown or sent to Temporal. */
export function digestKey(kube: KubeClient): Promise<string> {
  return namespaceUid(kube, 'default');
}

export async function assertSameCluster(kube: KubeClient, name: string, uid: string): Promise<void> {
  const live = await clusterUid(kube);
  if (live === uid) return;
  throw new PermanentError(`"${name}" now leads to another cluster (UID ${live}) than the one planned for (${uid}).`, {
    remedy: "Point the worker's configuration for this name back at the planned cluster.",
  });
}

async function namespaceUid(kube: KubeClient, name: string): Promise<string> {
  const uid = (await kube.get({ ...NAMESPACE, name }))?.metadata.uid;
  if (uid) return uid;
  throw new PermanentError(`${kube.access.server} has no namespace ${name}, so it is not a Kubernetes cluster.`, {
    remedy: "Check the context's server address.",
  });
}
