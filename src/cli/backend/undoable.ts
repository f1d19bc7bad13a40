/** Which finished run `pawl rollback` may undo. Pure. */
import { runRefusal } from '../../service/temporal/calls.js';
import { stateText } from '../../terminal/output.js';
import type { KnownRun } from './known-runs.js';

/** By the type of an upgrade that can be undone once it has ended: the workflow that does so. */
const UNDONE_BY: Record<string, { type: string; what: string }> = {
  upgradeProviders: { type: 'rollbackUpgrade', what: 'the providers' },
  upgradeConstellation: { type: 'rollbackConstellation', what: 'Constellation' },
};

export function isRollback({ type }: KnownRun): boolean {
  return Object.values(UNDONE_BY).some((each) => each.type === type);
}

export function endedText({ run, outcome }: KnownRun): string {
  return `Run ${run} has ended (${outcome ? stateText(outcome) : 'terminated'}).`;
}

/** The request that undoes the named run or, with none, the newest. `runs` are newest first. */
export function rollbackOf(runs: KnownRun[], named: KnownRun | undefined): { type: string; upgrade?: string } {
  const standing = standingUpgrades(runs);
  const undoing = named && UNDONE_BY[named.type];
  // Constellation's plan judges each part by itself, also of an upgrade that was aborted.
  if (undoing && (standing.includes(named) || named.type === 'upgradeConstellation'))
    return { type: undoing.type, upgrade: named.run };

  const [newest] = runs;
  const isProviders =
    !newest || (newest.outcome === 'done' && /^(upgradeProviders|rollbackUpgrade)$/.test(newest.type));
  if (!named && isProviders) return { type: 'rollbackUpgrade' };

  const choices = standing.map(
    ({ run, type, time }) =>
      `To undo the upgrade of ${UNDONE_BY[type]?.what} that ended at ${time}, run \`pawl rollback ${run}\`.`,
  );
  const subject = named ?? newest;
  const forward = subject?.workload ? ['A finished upgrade of a workload cluster cannot be undone.'] : [];
  throw runRefusal(
    named
      ? `${endedText(named)} Of finished runs, only the last upgrade of providers can be rolled back, or one of Constellation.`
      : `No run is named, and the cluster's newest is not an upgrade of providers that succeeded. ${newest && describe(newest)}`,
    [...forward, choices.join(' ') || 'There is nothing to roll back: `pawl list` shows the runs.'].join(' '),
  );
}

/** The request that replaces a rollback's plan. Unless another is named, it undoes the same upgrade. */
export function successorOf(runs: KnownRun[], superseded: string, id?: string): { type: string; upgrade?: unknown } {
  const old = runs.find((each) => each.run === superseded && isRollback(each));
  return { type: old?.type ?? 'rollbackUpgrade', upgrade: id && id !== superseded ? id : old?.claim?.input.upgrade };
}

function describe({ run, type, workload, outcome }: KnownRun): string {
  return `It is ${run} (${[type, workload, outcome && stateText(outcome)].filter(Boolean).join(', ')}).`;
}

/** Of each type, the last upgrade that succeeded, unless it has been rolled back since. */
function standingUpgrades(runs: KnownRun[]): KnownRun[] {
  return Object.entries(UNDONE_BY).flatMap(([upgrade, { type: rollback }]) => {
    const last = runs.find(({ type, outcome }) => outcome === 'done' && [upgrade, rollback].includes(type));
    return last?.type === upgrade ? [last] : [];
  });
}
