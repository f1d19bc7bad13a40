import { refusalsOf } from '../../api/errors.js';
import type { FinishedRun, RunType } from '../../api/run.js';

const refusal = refusalsOf('rollback');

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
