/** Which finished run `pawl rollback` means. Pure. */
import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { advice, control, joined } from '../api/remedies.js';
import { UNDOABLE, upgradeInEffect } from '../run/lock/undoable.js';
import type { KnownRun } from '../service/runs/index.js';
import { stateText } from '../terminal/output.js';

export function isRollback({ type }: KnownRun): boolean {
  return Object.values(UNDOABLE).some(({ rollback }) => rollback === type);
}

export function endedText({ run, outcome }: KnownRun) {
  return say`Run ${{ run, outcome }} has ended (${stateText(outcome ?? 'terminated')}).`;
}

/** The request that undoes the named run or, with none, the newest. `runs` are newest first. */
export function rollbackOf(runs: KnownRun[], named: KnownRun | undefined): { type: string; upgrade?: string } {
  const inEffect = Object.keys(UNDOABLE).flatMap((type) => upgradeInEffect(runs, type) ?? []);
  const undoing = named && UNDOABLE[named.type];
  // Constellation's plan judges each part by itself, also of an upgrade that was aborted.
  if (undoing && (inEffect.includes(named) || named.type === 'upgradeConstellation'))
    return { type: undoing.rollback, upgrade: named.run };

  const subject = named ?? runs[0];
  const isProviders = subject?.outcome === 'done' && ['upgradeProviders', 'rollbackUpgrade'].includes(subject.type);
  if (!subject || (!named && isProviders)) return { type: 'rollbackUpgrade' };

  const choices = inEffect.map(
    ({ run, type, time }) =>
      advice`To undo the upgrade of ${UNDOABLE[type]?.what ?? type} that ended at ${time}, run \`${control('rollback', run)}\`.`,
  );
  const remedy = joined([
    subject.workload && 'A finished upgrade of a workload cluster cannot be undone.',
    ...choices,
    choices.length === 0 &&
      'There is nothing to roll back. The last provider upgrade was already rolled back, or there was none.',
  ]);
  if (named) {
    const rule = 'Of finished runs, only the last upgrade of providers can be rolled back, or one of Constellation.';
    throw refusal('run/not-undoable', say`${endedText(named)} ${rule}`, remedy);
  }
  const { run, type, workload, outcome } = subject;
  const about = [type, workload, outcome && stateText(outcome)].filter(Boolean).join(', ');
  const message = say`No run was named, and the newest is not a successful upgrade of providers. It is ${{ run }} (${about}).`;
  throw refusal('run/name-the-upgrade', message, remedy);
}

/** The request that replaces a rollback's plan. Unless another is named, it undoes the same upgrade. */
export function successorOf(runs: KnownRun[], superseded: string, id?: string): { type: string; upgrade?: unknown } {
  const old = runs.find((each) => each.run === superseded && isRollback(each));
  return { type: old?.type ?? 'rollbackUpgrade', upgrade: id && id !== superseded ? id : old?.lock?.input.upgrade };
}
