/** A run that supersedes another starts from what broke, so its rollback has to go back further than it came. */
import { PermanentError } from '../../../api/errors.js';
import type { KubeObject } from '../../../kube/objects.js';
import { readLedger } from '../../../run/ledger.js';
import type { PlanContext } from '../../../run/operation.js';
import { readPin } from '../../../run/pin.js';
import { numberAt } from '../cluster/contract.js';
import { same } from '../cluster/edits.js';
import { variableOf } from '../cluster/topology.js';
import {
  type Hop,
  isChange,
  knowsWhereItBegan,
  type Move,
  type Pinned,
  reversed,
  sameState,
  startsOf,
  type VariableChange,
} from '../pinned.js';

/** The hop in which the superseded run stands. Undefined where it is not known where that began. */
export async function supersededHop({ kube, session, uid, superseding }: PlanContext): Promise<Hop | undefined> {
  const claim = superseding && (await readLedger(kube)).claims.find(({ run }) => run === superseding);
  if (!claim) return undefined;
  // A pin that is missing or damaged is one of the reasons to supersede a run.
  const pin = await readPin<Pinned>(kube, session.redactor, { uid, run: claim.run }).catch((error: unknown) => {
    if (!(error instanceof PermanentError)) throw error;
  });
  if (!pin) return undefined;
  const { step = 'hop-1/', undo } = claim.position;
  const { hops } = pin.pinned;
  const index = numberAt(undo, 'hop') ?? Number(/^hop-(\d+)\//.exec(step)?.[1] ?? hops.length) - 1;
  return knowsWhereItBegan(pin.pinned, index) ? hops[index] : undefined;
}

/** The rollback of a successor's first hop: it undoes that hop and the superseded one in one go. Pure. */
export function rollbackOver(hop: Hop, superseded: Hop, cluster: KubeObject): Hop {
  const [own, earlier] = [reversed(hop), reversed(superseded)];
  // What someone else has set in between is theirs, so the way back ends there.
  const isAsLeft = ({ scope, name, before, after, via = [] }: VariableChange) =>
    [before, after, ...via].some((value) => same(value, variableOf(cluster, scope, name)));
  const moves = own.moves.map((move) =>
    joinMoves(
      move,
      earlier.moves.find(({ id }) => id === move.id),
    ),
  );
  const topology = own.topology &&
    earlier.topology && {
      from: own.topology.from,
      to: earlier.topology.to,
      variables: joinVariables(own.topology.variables, earlier.topology.variables.filter(isAsLeft)),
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
  return { ...then, ...first, to: then.to, via: first.to, pool: pool ?? first.pool };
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
