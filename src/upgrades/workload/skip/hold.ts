/**
 * Holds a chained upgrade between two minors. The annotation that pauses a Cluster stops only its own controllers, the
 * topology controller among them, so the control plane's goes on rolling and healing. It is set as soon as the control
 * plane has a hop's version, and like a pool's mark it is no part of the user's files.
 */
import type { Waiting } from '../../../api/activities.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { compareKubernetes, sameVersion } from '../../../lib/kubernetes-versions.js';
import { BY_PAWL, hasAnnotation, isHeldByPawl, PAUSED, TOPOLOGY_STEP } from '../cluster/contract.js';
import type { Observed } from '../cluster/group.js';
import { topologyVersionOf, waitOnTopology } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import type { Hop } from '../pinned.js';
import type { Context } from '../steps/live-state.js';

/** How the control plane's version compares with that of a hop of a chain. Undefined for any other hop. */
export function placeIn({ groups: [controlPlane] }: Observed, { topology }: Hop): 'before' | 'at' | 'past' | undefined {
  if (!topology?.step) return undefined;
  const order = compareKubernetes(controlPlane?.version ?? '', topology.step);
  return order > 0 ? 'past' : order === 0 ? 'at' : 'before';
}

export function setHold({ writer }: Context, cluster: Cluster, holds: boolean) {
  return writer.patch(cluster, { metadata: { annotations: { [PAUSED]: holds ? BY_PAWL : null } } });
}

/** Until the controller has noted the step, the control plane's preflight check would let it make no Machine. */
export function isStepNoted({ cluster, groups: [controlPlane] }: Observed): boolean {
  return sameVersion(cluster.metadata.annotations?.[TOPOLOGY_STEP], controlPlane?.version);
}

export function canHold(observed: Observed): boolean {
  return !hasAnnotation(observed.cluster, PAUSED) && isStepNoted(observed);
}

export function hasStepsLeft({ cluster, groups: [controlPlane] }: Observed): boolean {
  return compareKubernetes(controlPlane?.version ?? '', topologyVersionOf(cluster) ?? '') < 0;
}

/** Sets or lifts the hold, for a hop that the Cluster has. Undefined once it is as the hop needs it. */
export async function steerChain(
  context: Context,
  observed: Observed,
  hop: Hop,
  whyNotGoOn: () => Waiting | undefined,
) {
  const [{ cluster }, place] = [observed, placeIn(observed, hop)];
  const holds = (place === 'at' || place === 'past') && hasStepsLeft(observed);
  if (holds === isHeldByPawl(cluster)) return undefined;
  const wait = place === 'before' && whyNotGoOn();
  if (wait) return wait;
  if (!holds || canHold(observed)) await setHold(context, cluster, holds);
  return waitOnTopology(cluster);
}

export function overtaken({ groups: [controlPlane] }: Observed, { topology }: Hop): Reason {
  const text = say`Cluster API took the control plane on to ${{ version: controlPlane?.version }} before pawl could hold it at ${{ hop: topology?.step }}, so this hop's add-ons and gates come late.`;
  return reason('skip/not-held', text);
}
