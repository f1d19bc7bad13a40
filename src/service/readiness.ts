import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { messageOf } from '../api/errors.js';
import type { Clusters } from '../config/clusters.js';

const PROBE_MS = 2000;

export async function whyUnready(worker: Worker | undefined, client: Client): Promise<string | undefined> {
  const state = worker?.getState() ?? 'INITIALIZED';
  if (state !== 'RUNNING') return state === 'INITIALIZED' ? 'The worker is starting.' : 'The worker is stopping.';
  const { namespace } = client.options;
  return client
    .withDeadline(Date.now() + PROBE_MS, () => client.workflowService.describeNamespace({ namespace }))
    .then(() => undefined)
    .catch((error: unknown) => `Temporal does not answer: ${messageOf(error)}`);
}

/** It asks no cluster: their outages are not the worker's fault. */
export async function whyNoCredentials(clusters: Clusters, taskQueue: string): Promise<string | undefined> {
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
