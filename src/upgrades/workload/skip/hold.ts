/**
 * Holds a chained upgrade between two minors. The annotation that pauses a Cluster stops only its own controllers, the
 * topology controller among them, so the control plane's goes on rolling and healing. It is set as soon as the control
 * plane has a hop's version, and like a pool's mark it is no part of the user's files.
 */
import type { Waiting } from '../../../api/activities.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { textOf } from '../../../api/remedies.js';
import { nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { compareKubernetes, sameVersion } from '../../../lib/kubernetes-versions.js';
import { BY_PAWL, hasAnnotation, isHeldByPawl, PAUSED, TOPOLOGY_STEP } from '../cluster/contract.js';
import type { Observed } from '../cluster/group.js';
import { chainUnderWay, topologyVersionOf, waitOnTopology } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { versionOption } from '../options.js';
import type { Hop } from '../pinned.js';
import { type Context, kindsOf, readClusterIfThere } from '../steps/live-state.js';

/** How the control plane's version compares with that of a hop of a chain. Undefined for any other hop. */
export function placeIn({ groups: [controlPlane] }: Observed, { topology }: Hop): 'before' | 'at' | 'past' | undefined {
  if (!topology?.step) return undefined;
  const order = compareKubernetes(controlPlane?.version ?? '', topology.step);
  return order > 0 ? 'past' : order === 0 ? 'at' : 'before';
}

function setHold({ writer }: Context, cluster: Cluster, holds: boolean) {
  return writer.patch(cluster, { metadata: { annotations: { [PAUSED]: holds ? BY_PAWL : null } } });
}

/** Until the controller has noted the step, the control plane's preflight check would let it make no Machine. */
function canHold({ cluster, groups: [controlPlane] }: Observed): boolean {
  const step = cluster.metadata.annotations?.[TOPOLOGY_STEP];
  return !hasAnnotation(cluster, PAUSED) && sameVersion(step, controlPlane?.version);
}

function hasStepsLeft({ cluster, groups: [controlPlane] }: Observed): boolean {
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

/** Ends an abort in a chain: lifting the hold would let the control plane go on with nobody watching. */
export function leaveChain(context: Context): Promise<Reason | undefined> {
  return retryOnConflict(async () => {
    const observed = await readClusterIfThere(context);
    return observed ? keepHeld(context, observed) : releaseIfDeleted(context);
  });
}

export async function keepHeld(context: Context, observed: Observed): Promise<Reason | undefined> {
  const { cluster, groups } = observed;
  if (!hasStepsLeft(observed)) {
    // The last step may have begun just as the hold was set.
    if (isHeldByPawl(cluster)) await setHold(context, cluster, false);
    return undefined;
  }
  const [object, asked, version] = [nameOf(cluster), topologyVersionOf(cluster), groups[0]?.version];
  // A chain that has not begun would later take every minor with the first one's image.
  const isEarly = !canHold(observed) && !hasAnnotation(cluster, PAUSED) && chainUnderWay(cluster, groups[0]);
  if (canHold(observed) || isEarly) await setHold(context, cluster, true);
  else if (!isHeldByPawl(cluster))
    return reason('skip/goes-on', say`Cluster API takes ${{ object }} to ${{ asked }} by itself.`);
  const stay = textOf(versionOption(version));
  const then = isEarly
    ? `Its control plane and its workers can neither scale up nor heal. The same command goes on. To stay, give ${stay} with the image and the variables that it had.`
    : `Its workers can neither scale up nor heal. The same command goes on; with ${stay}, only the workers move.`;
  const text = say`${{ object }} asks for ${{ asked }}, and pawl's annotation ${PAUSED} holds it at ${{ version }}. ${then}`;
  return reason('skip/left-held', text);
}

/** A paused Cluster is never deleted. */
async function releaseIfDeleted(context: Context): Promise<undefined> {
  const { namespace, name, uid } = context.pinned;
  const cluster = await context.kube.get<Cluster>({ ...(await kindsOf(context)).core('Cluster'), namespace, name });
  if (cluster?.metadata.uid === uid && cluster.metadata.deletionTimestamp && isHeldByPawl(cluster))
    await setHold(context, cluster, false);
}
