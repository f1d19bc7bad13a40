import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command } from '../../api/remedies.js';
import type { FinishedRun, RunType } from '../../api/run.js';

/** The upgrades that can be undone after they have ended, each with the workflow that does it. */
export const UNDOABLE: Record<RunType, { rollback: RunType; what: string }> = {
  upgradeProviders: { rollback: 'rollbackUpgrade', what: 'providers' },
  upgradeConstellation: { rollback: 'rollbackConstellation', what: 'Constellation' },
};

/** The last upgrade of this type that succeeded, unless it has been rolled back since. `runs` are newest first. */
export function upgradeInEffect<Run extends { type: RunType; outcome?: string }>(runs: Run[], type: RunType) {
  const last = runs.find((each) => each.outcome === 'done' && [type, UNDOABLE[type]?.rollback].includes(each.type));
  return last?.type === type ? last : undefined;
}

/**
 * The ended upgrade that a rollback is about. One that is not named must be the newest of its type: after an attempt
 * that was aborted or rolled back, the upgrade before it is not what anyone means.
 */
export function upgradeToUndo(finished: FinishedRun[], type: RunType, what: string, named?: string): FinishedRun {
  const upgrades = finished.filter((each) => each.type === type);
  const [newest] = upgrades;
  const found = upgrades.find(({ run, outcome }) => (named ? run === named : outcome === 'done'));
  if (!found || !newest) {
    const which = named ? say`ended upgrade ${{ run: named }}` : 'finished upgrade';
    const remedy = advice`To see the runs that are: ${command`pawl list`}`;
    throw refusal('rollback/no-upgrade', say`No ${which} of ${{ what }} is on record in this cluster.`, remedy);
  }
  if (named || found === newest) return found;
  throw refusal(
    'rollback/newest-failed',
    say`The newest upgrade of ${{ what }}, ${{ run: newest.run }}, did not succeed (${{ outcome: newest.outcome }}), so pawl cannot tell which to undo.`,
    advice`To undo the one before it, name it in the input's "upgrade", or run: ${command`pawl rollback ${found.run}`}`,
  );
}
