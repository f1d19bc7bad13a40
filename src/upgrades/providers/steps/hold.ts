import { formatDuration } from '../../../api/duration.js';
import type { StepResult } from '../../../api/frame.js';
import { concurrently } from '../../../kube/concurrently.js';
import { podsOf, statusesOf } from '../../../kube/readiness.js';
import { pinnedAt } from '../../../run/pin.js';
import { coreTypeOf } from '../clusters.js';
import { MACHINES_ROLLED } from '../input.js';
import { listed } from '../install/plan/describe.js';
import { awaitRollout, controllersOf } from '../install/verify/rollout.js';
import { type Context, finalInstallations } from '../pinned.js';

const HEALTHY = /^healthy (\d+) (\d+)$/;

/** Done once the providers have been healthy, with no restart, for the whole time. Then reports Machines that rolled. */
export async function holdHealth(
  context: Context,
  { holdMs, after }: { holdMs: number; after?: number },
): Promise<StepResult> {
  const hops = context.pinned.hops.slice(0, after === undefined ? undefined : after + 1);
  if (holdMs > 0) {
    const controllers = await controllersOf(context.kube, finalInstallations(hops));
    const pods = await concurrently(controllers, ({ wanted }) => podsOf(context.kube, wanted));
    const unwell = await awaitRollout(context, controllers);
    if (unwell?.state === 'waiting' && HEALTHY.test(context.cursor ?? '')) context.save('');
    if (unwell) return unwell;

    // A pod that crashes and comes back between two looks shows only in its count of restarts.
    const restarts = pods
      .flat()
      .flatMap(statusesOf)
      .reduce((sum, { restartCount = 0 }) => sum + restartCount, 0);
    const [, since, restartsThen] = HEALTHY.exec(context.cursor ?? '') ?? [];
    if (Number(restartsThen) !== restarts) context.save(`healthy ${Date.now()} ${restarts}`);
    if (Number(restartsThen) !== restarts || Date.now() - Number(since) < holdMs) {
      return { state: 'waiting', on: `the providers to stay healthy, with no restart, for ${formatDuration(holdMs)}` };
    }
  }
  return { state: 'done', warnings: after === undefined ? await rolledMachines(context) : [] };
}

/** Both times are the API server's, so the worker's clock plays no part. */
async function rolledMachines({ kube, run }: Context): Promise<string[]> {
  const [type, start] = await Promise.all([coreTypeOf(kube, 'machines'), pinnedAt(kube, run)]);
  const clusters = new Map<string, number>();
  for await (const { metadata } of type && start ? kube.each(type, { metadataOnly: true }) : []) {
    if (![metadata.creationTimestamp, metadata.deletionTimestamp].some((time) => time && start && time > start))
      continue;
    const cluster = `${metadata.namespace}/${metadata.labels?.['cluster.x-k8s.io/cluster-name'] ?? metadata.name}`;
    clusters.set(cluster, (clusters.get(cluster) ?? 0) + 1);
  }
  const where = listed([...clusters].map(([cluster, count]) => `${count} in ${cluster}`));
  return clusters.size > 0 ? [`${MACHINES_ROLLED} unasked; created or deleted during the run: ${where}.`] : [];
}
