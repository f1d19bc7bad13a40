import { concurrently } from '../../kube/concurrently.js';
import type { ConfigMap } from '../../kube/types.js';
import { grouped } from '../../lib/grouped.js';
import type { PlanContext } from '../../run/operation.js';
import { eraOf, JOIN_CONFIG } from './cluster/join-config.js';
import { readRollout, specOf } from './cluster/node-version.js';
import { isUpToDate, remainingWorkOf, sameReference } from './cluster/rollout.js';
import { readHistories, readRelease } from './helm/history.js';
import type { ConstellationStatus } from './input.js';

const RELEASES_AT_ONCE = 4;

export async function readStatus(
  { kube, uid }: PlanContext,
  { cluster }: { cluster: string },
): Promise<ConstellationStatus> {
  const [rollout, joinConfig, histories] = await Promise.all([
    readRollout(kube),
    kube.get<ConfigMap>(JOIN_CONFIG),
    readHistories(kube),
  ]);
  const { nodes, apiServer } = rollout;
  const spec = specOf(rollout.nodeVersion);
  const services = await concurrently(
    [...histories].sort(([a], [b]) => (a < b ? -1 : 1)),
    async ([name, { base, latest }]) => {
      const { version } = (await readRelease(kube, base ?? latest)).chart.metadata;
      return { name, version, revision: latest.number, status: latest.status };
    },
    RELEASES_AT_ONCE,
  );
  const images = nodes.map(({ image }) => (sameReference(image, spec.image) ? spec.image : image));
  return {
    cluster,
    uid,
    era: eraOf(joinConfig, spec.imageVersion),
    image: {
      requested: spec.imageVersion,
      reference: spec.image,
      running: tally(images).map(([reference, count]) => ({
        reference,
        ...(reference === spec.image && { version: spec.imageVersion }),
        nodes: count,
      })),
    },
    kubernetes: {
      requested: spec.kubernetesClusterVersion,
      apiServer,
      running: tally(nodes.map(({ kubelet }) => kubelet)).map(([version, count]) => ({ version, nodes: count })),
    },
    services,
    nodes: { upToDate: nodes.filter((node) => isUpToDate(node, spec)).length, total: nodes.length },
    waitingOn: remainingWorkOf(rollout)?.message,
  };
}

function tally(values: string[]): [value: string, count: number][] {
  return [...grouped(values.toSorted(), (value) => value || 'unknown')].map(([value, all]) => [value, all.length]);
}
