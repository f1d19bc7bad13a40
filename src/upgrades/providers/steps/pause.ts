import type { StepResult } from '../../../api/activities.js';
import { reason, say } from '../../../api/reasons.js';
import { CORE_PROVIDER_NAME } from '../../../config/provider-types.js';
import { concurrently } from '../../../kube/concurrently.js';
import { getCrd, typeOf } from '../../../kube/crds.js';
import { hasStatus } from '../../../kube/errors.js';
import { type JsonObject, type KubeObject, refOf } from '../../../kube/objects.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import type { Deployment } from '../../../kube/workloads.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { PROVIDER_LABEL } from '../../../releases/labels.js';
import { DONE, done, waiting } from '../../../run/step-result.js';
import { CLUSTER_CRD, isUnpaused, PAUSED_BY, pausePatch } from '../clusters.js';
import type { Context, HopArgs } from '../pinned.js';

export async function pauseClusters(context: Context, _: HopArgs): Promise<StepResult> {
  // A Cluster is written through the core provider's webhooks, and this run may be what brings them back.
  const labels = { [PROVIDER_LABEL]: CORE_PROVIDER_NAME };
  const core = await context.kube.list<Deployment>(DEPLOYMENT, { labels });
  if (!core.some(({ status }) => status?.availableReplicas)) {
    return done([reason('pause/core-down', 'This run paused no Cluster, because the core provider was down.')]);
  }
  return patchClusters(context, isUnpaused, pausePatch(context.run), 'paused');
}

/** Also lifts those of a run that this one superseded. */
export function unpauseClusters(context: Context): Promise<StepResult> {
  const patch = { metadata: { annotations: { [PAUSED_BY]: null } }, spec: { paused: null } };
  return patchClusters(context, ({ metadata }) => PAUSED_BY in (metadata.annotations ?? {}), patch, 'unpaused');
}

async function patchClusters(
  context: Context,
  needsIt: (cluster: KubeObject) => boolean,
  patch: JsonObject,
  state: 'paused' | 'unpaused',
): Promise<StepResult> {
  const { kube, writer } = context;
  const crd = await getCrd(kube, CLUSTER_CRD);
  const clusters = crd ? await kube.list(typeOf(crd)) : [];
  let left = clusters.filter(needsIt).length;
  await concurrently(clusters.filter(needsIt), (seen) =>
    retryOnConflict(async (attempt) => {
      if (context.outOfTime()) return;
      const cluster = attempt === 1 ? seen : await kube.get(refOf(seen));
      if (cluster && needsIt(cluster))
        await writer.patch(cluster, patch).catch((error) => hasStatus(error, 404) || Promise.reject(error));
      left--;
    }),
  );
  const progress = { done: clusters.length - left, total: clusters.length, unit: `Clusters ${state}` };
  return left > 0 ? waiting(`pause/not-${state}`, say`the Clusters to be ${{ state }}`, { progress }) : DONE;
}
