import { PermanentError } from '../../../api/errors.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import type { StepContext } from '../../../run/operation.js';
import { hasAnnotation } from '../cluster/contract.js';
import { patchFor } from '../cluster/edits.js';
import { Kinds } from '../cluster/kinds.js';
import { readPoolNodes } from '../cluster/nodes.js';
import { type Group, type Observed, observe } from '../cluster/observe.js';
import { PAUSED_BY_PAWL } from '../cluster/pool-marks.js';
import { type Hop, type Move, type Pinned, type State, sameState, startsOf, stateOf } from '../pinned.js';

export type Context = StepContext<Pinned>;

/** No provider is upgraded while a run holds its claim, so a worker looks each CRD up once for a run. */
const kindsByRun = new WeakMap<Pinned, Kinds>();

export async function kindsOf({ kube, pinned }: Context): Promise<Kinds> {
  const kinds = kindsByRun.get(pinned)?.withClient(kube) ?? (await Kinds.open(kube));
  kindsByRun.set(pinned, kinds);
  return kinds;
}

/** Undefined where the planned Cluster is gone. */
export async function readClusterIfThere(context: Context): Promise<Observed | undefined> {
  const observed = await observe(await kindsOf(context), context.pinned);
  const { uid, deletionTimestamp } = observed?.cluster.metadata ?? {};
  return uid === context.pinned.uid && !deletionTimestamp ? observed : undefined;
}

export async function readCluster(context: Context): Promise<Observed> {
  const { namespace, name, readNodes } = context.pinned;
  const observed = await readClusterIfThere(context);
  if (!observed) throw new PermanentError(`Cluster ${namespace}/${name} was deleted.`, { remedy: 'Abort the run.' });
  if (observed.groups[0]?.role !== 'controlPlane') {
    throw new PermanentError(`The control plane of ${nameOf(observed.cluster)} is gone.`, { remedy: 'Restore it.' });
  }
  if (readNodes) await readPoolNodes(context, observed);
  return observed;
}

/** Where one move stands, by the live specs. */
export interface MoveStatus {
  move: Move;
  /** Its place among the hop's moves. */
  index: number;
  group: Group;
  /** Read only where the move edits it. */
  providerPool?: KubeObject;
  /** `partly`: a MachinePool between its writes. `foreign`: the spec is neither end of the move. */
  written: 'no' | 'partly' | 'yes' | 'foreign';
}

/** For a cluster without a ClusterClass. A pool that was deleted meanwhile is left out. */
export async function statusOfMoves({ kube }: Context, { groups }: Observed, { moves }: Hop): Promise<MoveStatus[]> {
  const byId = new Map(groups.map((group) => [group.id, group]));
  const statuses = await concurrently(moves.entries(), async ([index, move]): Promise<MoveStatus | undefined> => {
    const group = byId.get(move.id);
    if (!group || group.object.metadata.deletionTimestamp) return undefined;
    const providerPool = move.pool && group.providerPool && (await kube.get(group.providerPool));
    const isAt = (state: State) => sameState(stateOf(group), state);
    const [atEnd, atStart] = [isAt(move.to), startsOf(move).some(isAt)];
    const edited = !providerPool || !patchFor(providerPool, move.pool?.edits ?? []);
    const written = hasAnnotation(providerPool, PAUSED_BY_PAWL) ? 'partly' : atEnd && edited ? 'yes' : 'no';
    return { move, index, group, providerPool, written: atEnd || atStart ? written : 'foreign' };
  });
  return statuses.filter((status) => status !== undefined);
}
