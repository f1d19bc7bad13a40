import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { serverSays } from '../../../kube/errors.js';
import { findIn, indexOf, type KubeObject, keyOf, type ObjectIndex } from '../../../kube/objects.js';
import { POD } from '../../../kube/types.js';
import type { Deployment, Pod } from '../../../kube/workloads.js';
import { tryUpdate } from '../install/admission.js';
import { deploymentsOf, type Installation } from '../install/installation.js';
import { mustBeReplaced, nextObject } from '../install/next-object.js';
import { tryDryRun } from './result.js';

/** A release's Deployment as it will be stored, from which its pods are made. */
export interface AdmittedController {
  installation: Installation;
  deployment: Deployment;
  /** The API server's reason for not storing it. `deployment` is then the manifest's. */
  refusal?: string | undefined;
}

/** `known` has the answers that the plan has had already, by the manifest's object. */
export function admitControllers(
  kube: KubeClient,
  installations: Installation[],
  live: ObjectIndex,
  known = new Map<KubeObject, Deployment>(),
) {
  const all = installations.flatMap((installation) =>
    deploymentsOf([installation]).map((deployment) => ({ installation, deployment })),
  );
  return concurrently(all, async ({ installation, deployment: wanted }): Promise<AdmittedController> => {
    const stored = known.get(wanted);
    if (stored) return { installation, deployment: stored };
    const current = findIn(live, wanted);
    const previous = installation.previous.find((each) => keyOf(each) === keyOf(wanted));
    const { admitted, refusal } = await tryDryRun(() =>
      current && !mustBeReplaced(wanted, current)
        ? tryUpdate(kube, nextObject(wanted, current, { previous, plain: installation.plain }) as Deployment)
        : kube.create(wanted, { dryRun: true }),
    );
    return { installation, deployment: admitted ?? wanted, refusal };
  });
}

/** For a saved plan, whose digest must not change: admission may stamp the time into an annotation. */
export function withOwnAnnotations({ installation, deployment }: AdmittedController): Deployment {
  const wanted = findIn(indexOf(installation.objects), deployment) ?? deployment;
  const { template } = deployment.spec;
  const metadata = { ...template.metadata, annotations: wanted.spec.template.metadata?.annotations };
  return { ...deployment, spec: { ...deployment.spec, template: { ...template, metadata } } };
}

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
    if (!serverSays(error, 'noServiceAccount')) throw error;
    const spec = { ...pod.spec, serviceAccountName: 'default', serviceAccount: undefined };
    return kube.create({ ...pod, spec }, { dryRun: true });
  });
}
