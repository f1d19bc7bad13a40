import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { DEPLOYMENT, NAMESPACE } from '../../kube/types.js';
import { CLUSTERCTL_LABEL } from '../../releases/labels.js';
import { listRecords } from './inventory.js';

/** Where Cluster API v0.3 ran its webhooks. */
export const WEBHOOK_NAMESPACE = 'capi-webhook-system';

/** That namespace, where clusterctl made it and nobody has put it to another use. */
export async function leftoverWebhookNamespace(kube: KubeClient): Promise<KubeObject | undefined> {
  const isClusterctls = ({ metadata }: KubeObject) => CLUSTERCTL_LABEL in (metadata.labels ?? {});
  const namespace = await kube.get({ ...NAMESPACE, name: WEBHOOK_NAMESPACE });
  if (!namespace || !isClusterctls(namespace) || namespace.metadata.deletionTimestamp) return undefined;
  const [records, deployments] = await Promise.all([
    listRecords(kube),
    kube.list(DEPLOYMENT, { namespace: WEBHOOK_NAMESPACE, metadataOnly: true }),
  ]);
  const inUse =
    records.some(({ metadata }) => metadata.namespace === WEBHOOK_NAMESPACE) || !deployments.every(isClusterctls);
  return inUse ? undefined : namespace;
}
