import { refusalsOf } from '../../api/errors.js';
import type { FinishedRun, RunType } from '../../api/run.js';

const refusal = refusalsOf('rollback');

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
    throw refusal(
      `No ${named ? `ended upgrade ${named}` : 'finished upgrade'} of ${what} is on record in this cluster.`,
      '`pawl list` shows the runs that are.',
    );
  }
  if (named || found === newest) return found;
  throw refusal(
    `The newest upgrade of ${what}, ${newest.run}, did not succeed (${newest.outcome}), so it is not clear which is meant.`,
    `To undo the one before it, name it in the input's "upgrade", or run: pawl rollback ${found.run}`,
  );
}
