import { messageOf } from '../api/errors.js';
import type { Clusters } from '../config/clusters.js';

const FRESH_MS = 5000;

/** Says why the worker has no credentials for one of its clusters. It asks no cluster: their outages are not its fault. */
export function credentialsProbe(clusters: Clusters, taskQueue: string): () => Promise<string | undefined> {
  let last: { at: number; fault: Promise<string | undefined> } | undefined;
  return () => {
    if (!last || performance.now() - last.at > FRESH_MS)
      last = { at: performance.now(), fault: faultOf(clusters, taskQueue).catch(messageOf) };
    return last.fault;
  };
}

async function faultOf(clusters: Clusters, taskQueue: string): Promise<string | undefined> {
  const entries = await clusters.list();
  const configured = clusters.config.clusters;
  if (!configured) {
    const none =
      'The worker has no management cluster. Set KUBECONFIG to a file with a context, or name clusters in its configuration.';
    return entries.length > 0 ? undefined : none;
  }
  for (const { name, taskQueue: queue = taskQueue } of entries) {
    if (queue !== taskQueue || configured[name]?.kubeconfigSecret) continue;
    const fault = await clusters.open(name).then(() => undefined, messageOf);
    if (fault) return `The worker has no credentials for the cluster "${name}": ${fault}`;
  }
  return undefined;
}
