import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { keyOf } from '../../../kube/objects.js';
import { type Deployment, isDeployment } from '../../../kube/workloads.js';
import { tryUpdate } from '../install/admission.js';
import type { Installation, ObjectIndex } from '../install/installation.js';
import { mustBeReplaced, nextObject } from '../install/next-object.js';
import { tryDryRun } from './result.js';

/** A release's Deployment as it will be stored, from which its pods are made. */
export interface AdmittedController {
  installation: Installation;
  deployment: Deployment;
  /** The API server's reason for not storing it. `deployment` is then the manifest's. */
  refusal?: string | undefined;
}

export function admitControllers(
  kube: KubeClient,
  installations: Installation[],
  live: ObjectIndex,
): Promise<AdmittedController[]> {
  const all = installations.flatMap((installation) =>
    installation.objects.filter(isDeployment).map((deployment) => ({ installation, deployment })),
  );
  return concurrently(all, async ({ installation, deployment: wanted }) => {
    const current = live.get(keyOf(wanted));
    const previous = installation.previous.find((each) => keyOf(each) === keyOf(wanted));
    const { admitted, refusal } = await tryDryRun(() =>
      current && !mustBeReplaced(wanted, current)
        ? tryUpdate(kube, nextObject(wanted, current, { previous, plain: installation.plain }) as Deployment)
        : kube.create(wanted, { dryRun: true }),
    );
    return { installation, deployment: admitted ?? wanted, refusal };
  });
}

/** For a pin, whose digest must not change: admission may stamp the time into an annotation. */
export function withOwnAnnotations({ installation, deployment }: AdmittedController): Deployment {
  const wanted = installation.objects.find((each) => keyOf(each) === keyOf(deployment)) as Deployment;
  const { template } = deployment.spec;
  const metadata = { ...template.metadata, annotations: wanted.spec.template.metadata?.annotations };
  return { ...deployment, spec: { ...deployment.spec, template: { ...template, metadata } } };
}
