import type { KubeClient } from '../../../../kube/client.js';
import { KubeError } from '../../../../kube/errors.js';
import { POD } from '../../../../kube/types.js';
import type { Deployment, Pod } from '../../../../kube/workloads.js';

const HASH = 'dry-run';
const NO_UID = '00000000-0000-0000-0000-000000000000';

/** Dry-runs a pod as the Deployment's ReplicaSet would create it. Where its ServiceAccount is not there yet, as `default`. */
export function tryPodOf(kube: KubeClient, { metadata, spec: { template } }: Deployment): Promise<Pod> {
  const name = `${metadata.name}-${HASH}`;
  const pod: Pod = {
    ...POD,
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { ...template.metadata?.labels, 'pod-template-hash': HASH },
      annotations: template.metadata?.annotations,
      // Policies often forbid a pod that nothing owns.
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid: NO_UID, controller: true }],
    },
    spec: template.spec,
  };
  return kube.create(pod, { dryRun: true }).catch((error: unknown) => {
    if (!(error instanceof KubeError && /serviceaccount "[^"]+" not found/.test(error.message))) throw error;
    const spec = { ...pod.spec, serviceAccountName: 'default', serviceAccount: undefined };
    return kube.create({ ...pod, spec }, { dryRun: true });
  });
}
