import { Refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import type { RunType } from '../../api/run.js';
import { type Claim, type LockTable, scopesOverlap, workloadOfScope } from './table.js';

export function holdersOf(locks: LockTable, scope: string): Claim[] {
  return locks.claims.filter((claim) => scopesOverlap(claim.scope, scope));
}

export function heldBy(claim: Claim, active = false): Refusal {
  const { run, type, scope, view } = claim;
  const workload = workloadOfScope(scope);
  const what = workload ? `The workload cluster ${workload}` : 'This cluster';
  const state = active ? 'and a worker is active on it' : `${view.phase} since ${view.since}`;
  return new Refusal({
    check: 'claim',
    message: `${what} is claimed by run ${run} (${type}, workflow ${view.workflowId}), ${state}.`,
    remedy: active
      ? `Wait for it to end; \`pawl status ${run}\` shows where it is.`
      : `See \`pawl status ${run}\`. Let it finish, or use \`pawl resume ${run}\`, \`pawl abort ${run}\` or \`pawl rollback ${run}\`, or start anew with --supersede ${run}.`,
  });
}

/** Refuses an input that names a run to adopt or supersede which holds no claim here. */
export function assertNamedRunHolds(
  locks: LockTable,
  type: RunType,
  scope: string,
  { adopt, supersede }: RunOptions,
): void {
  const run = adopt?.run ?? supersede;
  if (run === undefined) return;
  const holder = locks.claims.find((claim) => claim.scope === scope);
  if (holder?.run === run) assertMaySucceed(type, holder);
  // The latter is the same command again, after the run that it started has lost its workflow.
  if (holder?.run === run || (!adopt && holder?.input.supersede === run)) return;
  const outcome = locks.finished.find((each) => each.run === run)?.outcome;
  throw new Refusal({
    check: 'claim',
    message: outcome ? `Run ${run} has already ended (${outcome}).` : `Run ${run} holds no such claim on this cluster.`,
    remedy: '`pawl list` shows the unfinished runs.',
  });
}

const ALSO_FINISHES: Record<RunType, RunType[]> = {
  upgradeProviders: ['ensureCertManager', 'rollbackUpgrade'],
  upgradeConstellation: ['rollbackConstellation'],
};

/** Only a plan of the same kind can see to what a run has left half done. */
function assertMaySucceed(type: RunType, holder: Claim): void {
  if (type === holder.type || ALSO_FINISHES[type]?.includes(holder.type)) return;
  throw new Refusal({
    check: 'claim',
    message: `Run ${holder.run} is of the type ${holder.type}, whose work ${type} cannot finish.`,
    remedy: `Supersede it with a run of its own type, or undo it with \`pawl rollback ${holder.run}\`.`,
  });
}
