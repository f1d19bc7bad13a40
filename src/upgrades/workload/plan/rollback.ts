/** The way back from a hop. A run that supersedes another starts from what broke, so it goes back further than it came. */

import type { KubeObject } from '../../../kube/objects.js';
import { readScope, workloadScope } from '../../../run/lock/table.js';
import type { PlanContext } from '../../../run/operation.js';
import { supersededPin } from '../../superseded.js';
import { same } from '../cluster/edits.js';
import { classKeyOf, endsChain, variableOf } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { withoutTagChange } from '../coredns/undo.js';
import type { WorkloadUndo } from '../input.js';
import {
  type Hop,
  isChange,
  type Move,
  type Pinned,
  type Rebase,
  sameState,
  startsOf,
  type VariableChange,
} from '../pinned.js';

/** The hop that the superseded run is in. Undefined where it is not known where that began. */
export async function supersededHop(context: PlanContext, cluster: KubeObject): Promise<Hop | undefined> {
  const { kube, superseding } = context;
  const scope = workloadScope(cluster.metadata.namespace ?? '', cluster.metadata.name);
  const lock = superseding && (await readScope(kube, scope)).locks.find(({ run }) => run === superseding);
  const pinned = lock && (await supersededPin<Pinned>(context));
  // A Cluster that was made again has never been where that run began.
  if (!pinned || pinned.uid !== cluster.metadata.uid) return undefined;
  const { step = 'hop-1/', undo } = lock.position;
  const index =
    (undo as WorkloadUndo | undefined)?.hop ?? Number(/^hop-(\d+)\//.exec(step)?.[1] ?? pinned.hops.length) - 1;
  return knowsStartingState(pinned, index) ? pinned.hops[index] : undefined;
}

/** The rollback of a successor's first hop: it undoes that hop and the superseded one in one go. Pure. */
export function rollbackOver(hop: Hop, superseded: Hop, cluster: Cluster): Hop {
  const [own, earlier] = [reversed(hop), reversed(superseded)];
  // What someone else has set in between is theirs, so the way back ends there.
  const isAsLeft = ({ scope, name, before, after, via = [] }: VariableChange) =>
    [before, after, ...via].some((value) => same(value, variableOf(cluster, scope, name)));
  const earlierMoves = new Map(earlier.moves.map((move) => [move.id, move]));
  const moves = own.moves.map((move) => joinMoves(move, earlierMoves.get(move.id)));
  const topology = own.topology &&
    earlier.topology && {
      from: own.topology.from,
      to: earlier.topology.to,
      variables: joinVariables(own.topology.variables, earlier.topology.variables.filter(isAsLeft)),
      class: joinRebases(own.topology.class, earlier.topology.class, cluster),
    };
  return { version: moves[0]?.to.version, templates: [], moves, topology: topology ?? own.topology };
}

function joinMoves(first: Move, then: Move | undefined): Move {
  if (!then || !isChange(then) || !startsOf(then).some((state) => sameState(state, first.to))) return first;
  const pool = then.pool && {
    edits: [...(first.pool?.edits ?? []), ...then.pool.edits],
    undo: [],
    replaces: then.pool.replaces || Boolean(first.pool?.replaces),
  };
  const config =
    first.config && then.config
      ? { edits: [...first.config.edits, ...then.config.edits], undo: first.config.undo, via: first.config.edits }
      : (first.config ?? then.config);
  return { ...then, ...first, to: then.to, via: first.to, pool: pool ?? first.pool, config };
}

function joinRebases(first: Rebase | undefined, then: Rebase | undefined, cluster: Cluster): Rebase | undefined {
  const isAsLeft =
    then && [then.from, then.to, then.via].some((key) => key && same(classKeyOf(cluster, key), classKeyOf(cluster)));
  if (!isAsLeft) return first;
  return first ? { from: first.from, to: then.to, via: first.to } : then;
}

function joinVariables(first: VariableChange[], then: VariableChange[]): VariableChange[] {
  const matching = (changes: VariableChange[], { name, scope }: VariableChange) =>
    changes.find((each) => each.name === name && same(each.scope, scope));
  const joined = first.map((change) => {
    const next = matching(then, change);
    return next ? { ...change, after: next.after, via: [change.after] } : change;
  });
  return [...joined, ...then.filter((change) => !matching(first, change))];
}

/** A superseding run starts from another's rollout, whose own start it knows only from that run's plan. */
export function knowsStartingState({ superseding, hops }: Pinned, index: number): boolean {
  return !superseding || index > 0 || hops[0]?.rollback !== undefined;
}

/** The way back to where a hop began. */
export function reversed({ moves, topology, rollback }: Hop): Hop {
  if (rollback) return rollback;
  return {
    version: moves[0]?.from.version,
    templates: [],
    moves: moves.map(({ from, to, pool, config, ...move }) => ({
      ...move,
      from: to,
      to: from,
      pool: pool && { ...pool, edits: pool.undo, undo: pool.edits },
      config: config && withoutTagChange({ edits: config.undo, undo: config.edits }),
    })),
    topology: topology && {
      from: topology.to,
      // A hop in the middle of a chain began where the control plane was, to which the Cluster cannot go back.
      to: (topology.step && !endsChain(topology) && moves[0]?.from.version) || topology.from,
      variables: topology.variables.map((each) => ({ ...each, before: each.after, after: each.before })),
      class: topology.class && { from: topology.class.to, to: topology.class.from },
    },
  };
}
