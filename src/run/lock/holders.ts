import { type Refusal, refusal } from '../../api/errors.js';
import type { RunOptions } from '../../api/options.js';
import { say } from '../../api/reasons.js';
import { advice, command, control, joined, option } from '../../api/remedies.js';
import { awaitsOperator, type RunType } from '../../api/run.js';
import type { PlanContext } from '../operation.js';
import { isBeingWorkedOn } from './lease.js';
import { type Lock, type LockTable, scopesOverlap, workloadOfScope } from './table.js';

export function holdersOf(table: LockTable, scope: string): Lock[] {
  return table.locks.filter((lock) => lock.alone || scopesOverlap(lock.scope, scope));
}

export function heldBy({ run, type, scope, view, alone }: Lock, active = false): Refusal {
  const workload = !alone && workloadOfScope(scope);
  const what = workload ? say`The workload cluster ${{ workload }}` : say`The cluster "${{ cluster: view.cluster }}"`;
  const locked = say`${what} is locked by run ${{ run }} (${{ type }}, workflow ${{ workflowId: view.workflowId }})`;
  const see = advice`To see where it is: ${command`pawl status ${run}`}`;
  if (active)
    return refusal('claim/active', say`${locked}, and a worker is active on it.`, advice`Wait for it to end. ${see}`);
  const controls = joined([control('resume', run), control('abort', run), control('rollback', run)], ', or ');
  return refusal(
    'claim/held',
    say`${locked}, ${{ phase: view.phase }} since ${{ since: view.since }}.`,
    advice`Let it finish, or use ${controls}, or replace it with ${option('supersede', run)}. ${see}`,
  );
}

/** Refuses to displace a run on which a worker is active. That takes one period of its lease to tell. */
export async function assertIdle({ kube, signal, progress }: PlanContext, holder: Lock): Promise<void> {
  if (awaitsOperator(holder.view)) return;
  progress(`Watching whether a worker is still active on run ${holder.run}`);
  if (await isBeingWorkedOn(kube, holder, signal)) throw heldBy(holder, true);
}

/** Refuses an input that names a run to adopt or supersede which holds no lock here. */
export function assertNamedRunHolds(
  table: LockTable,
  type: RunType,
  scope: string,
  { adopt, supersede }: RunOptions,
): void {
  const run = adopt?.run ?? supersede;
  if (run === undefined) return;
  const holder = table.locks.find((lock) => lock.scope === scope);
  if (holder?.run === run) assertMaySucceed(type, holder);
  // The latter is the same command again, after the run that it started has lost its workflow.
  if (holder?.run === run || (!adopt && holder?.input.supersede === run)) return;
  const outcome = table.finished.find((each) => each.run === run)?.outcome;
  const remedy = advice`To see the unfinished runs: ${command`pawl list`}`;
  if (outcome) throw refusal('claim/run-ended', say`Run ${{ run }} has already ended (${{ outcome }}).`, remedy);
  throw refusal('claim/not-holder', say`Run ${{ run }} does not hold the lock that this request needs.`, remedy);
}

const ALSO_FINISHES: Record<RunType, RunType[]> = {
  upgradeProviders: ['ensureCertManager', 'rollbackUpgrade'],
  upgradeConstellation: ['rollbackConstellation'],
};

/** Only a plan of the same kind can see to what a run has left half done. */
function assertMaySucceed(type: RunType, holder: Lock): void {
  if (type === holder.type || ALSO_FINISHES[type]?.includes(holder.type)) return;
  throw refusal(
    'claim/other-type',
    say`Run ${{ run: holder.run }} is of the type ${{ holderType: holder.type }}, whose work ${{ type }} cannot finish.`,
    advice`Supersede it with a run of its own type, or undo it: ${control('rollback', holder.run)}`,
  );
}
