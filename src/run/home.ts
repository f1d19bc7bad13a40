import type { z } from 'zod';
import { type PermanentError, permanent } from '../api/errors.js';
import { say } from '../api/reasons.js';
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
export function parseStored<T>(text: string, schema: z.ZodType<T>, damaged: () => PermanentError): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw damaged();
  }
}

export function assertKnownFormat<Format extends string | number>(object: string, format: Format, known: Format): void {
  if (format === known) return;
  const text = say`${{ object }} has format ${{ format }}, which a newer pawl wrote.`;
  throw permanent('stored/newer-format', text, { remedy: 'Upgrade pawl on this worker.' });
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
  const text = say`"${{ cluster: name }}" now leads to another cluster (UID ${{ live }}) than the one planned for (${{ planned: uid }}).`;
  throw permanent('cluster/replaced', text, {
    remedy: "Point the worker's configuration for this name back at the planned cluster.",
  });
}

async function namespaceUid(kube: KubeClient, name: string): Promise<string> {
  const uid = (await kube.get({ ...NAMESPACE, name }))?.metadata.uid;
  if (uid) return uid;
  const text = say`${{ server: kube.access.server }} has no namespace ${{ namespace: name }}, so it is not a Kubernetes cluster.`;
  throw permanent('cluster/not-kubernetes', text, { remedy: "Check the context's server address." });
}
