/** Ends an abort in a chain: lifting the hold would let the control plane go on with nobody watching. */
import type { StepResult } from '../../../api/activities.js';
import { PermanentError } from '../../../api/errors.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { textOf } from '../../../api/remedies.js';
import { nameOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { deliver } from '../../../run/delivery/deliver.js';
import { hasAnnotation, isHeldByPawl, PAUSED } from '../cluster/contract.js';
import type { Observed } from '../cluster/group.js';
import { chainUnderWay, topologyVersionOf, waitOnTopology } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { pausesOf } from '../cluster/waits.js';
import { changeOfTopology } from '../delivery.js';
import { classOption, versionOption } from '../options.js';
import { type Hop, hopOf, isOnTheWay, movesVersion } from '../pinned.js';
import { reversed } from '../plan/rollback.js';
import { type Context, kindsOf, readClusterIfThere } from '../steps/live-state.js';
import { canHold, hasStepsLeft, isStepNoted, placeIn, setHold } from './hold.js';

/** `pending`: look again. `held`: where the chain is left. */
interface Left {
  pending?: StepResult;
  held?: Reason;
}

/** `index` is that of the hop in which the run was aborted. */
export function leaveChain(context: Context, index: number): Promise<Left> {
  return retryOnConflict(async () => {
    const observed = await readClusterIfThere(context);
    return observed ? keepHeld(context, observed, index) : releaseIfDeleted(context);
  });
}

export async function keepHeld(context: Context, observed: Observed, index: number): Promise<Left> {
  const { cluster, groups } = observed;
  const [object, asked, version] = [nameOf(cluster), topologyVersionOf(cluster), groups[0]?.version];
  if (!isHeldByPawl(cluster)) {
    if (!hasStepsLeft(observed)) return {};
    const hasStep = context.pinned.hops.some(
      (hop) => isOnTheWay(hop) && takesStep(hop) && placeIn(observed, hop) === 'at',
    );
    // A chain that has not begun would later take every minor with the first one's image.
    const isEarly = !hasStep && !hasAnnotation(cluster, PAUSED) && chainUnderWay(cluster, groups[0]);
    if (canHold(observed) || isEarly) await setHold(context, cluster, true);
    else if (!hasStep || pausesOf([cluster]).length > 0) {
      const text = say`Cluster API takes ${{ object }} to ${{ asked }} by itself, with the variables that it has now.`;
      return { held: reason('skip/goes-on', text) };
    }
    // The controller is about to note its step, or may take one just as the hold is set.
    return { pending: waitOnTopology(cluster) };
  }
  const { change, stuck } = variablesFor(observed, hopOf(context.pinned, index), index);
  if (change) return { pending: (await deliver(context, change)) ?? waitOnTopology(cluster) };
  if (!hasStepsLeft(observed)) {
    await setHold(context, cluster, false);
    return {};
  }
  const stay = textOf(versionOption(version));
  const who = isStepNoted(observed) ? 'Its workers' : 'Its control plane and its workers';
  const orStay = stuck
    ? `. To stay, give ${stay} with ${stuck.class ? `${textOf(classOption(stuck.class))}, and ` : ''}the image and the variables that it had.`
    : `; with ${stay}, the control plane stays as it is and the workers follow it.`;
  const text = say`${{ object }} asks for ${{ asked }}, and pawl's annotation ${PAUSED} holds it at ${{ version }}. ${who} can neither scale up nor heal. The same command goes on${orStay}`;
  return { held: reason('skip/left-held', text) };
}

function takesStep({ moves: [controlPlane] }: Hop): boolean {
  return controlPlane !== undefined && movesVersion(controlPlane);
}

/** A hop's variables are written before its step, so the Cluster is to have them only if the control plane took that. */
function variablesFor(observed: Observed, hop: Hop, index: number) {
  const [{ cluster }, place] = [observed, placeIn(observed, hop)];
  if (!takesStep(hop) || (place !== 'before' && place !== 'at')) return {};
  const back = place === 'before';
  const { variables = [], class: rebase } = (back ? reversed({ ...hop, rollback: undefined }) : hop).topology ?? {};
  const asked = topologyVersionOf(cluster) ?? '';
  const topology = { from: asked, to: asked, variables, class: rebase };
  const stuck = { class: back ? rebase?.to.name : undefined };
  try {
    const change = changeOfTopology(cluster, { moves: [], templates: [], topology }, { hop: index, back });
    // The old class may not offer the version that the Cluster asks for.
    return change && stuck.class ? { stuck } : { change };
  } catch (error) {
    // What someone else has set is theirs.
    if (error instanceof PermanentError) return { stuck };
    throw error;
  }
}

/** A paused Cluster is never deleted. */
async function releaseIfDeleted(context: Context): Promise<Left> {
  const { namespace, name, uid } = context.pinned;
  const cluster = await context.kube.get<Cluster>({ ...(await kindsOf(context)).core('Cluster'), namespace, name });
  if (cluster?.metadata.uid === uid && cluster.metadata.deletionTimestamp && isHeldByPawl(cluster))
    await setHold(context, cluster, false);
  return {};
}
