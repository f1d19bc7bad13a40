/** What workers do with locks, by the shipped functions. Each notes in `told` what it has been led to believe. */
import { Refusal } from '../../../../src/api/errors.js';
import { retryOnConflict } from '../../../../src/kube/writer.js';
import { giveBack, ownLockIn, takeLock } from '../../../../src/run/lock/contest.js';
import { holdersOf } from '../../../../src/run/lock/holders.js';
import { sweepIdleSheets } from '../../../../src/run/lock/retention.js';
import { readLockTable, readScope, scopesOverlap, unguarded } from '../../../../src/run/lock/table.js';
import { raiseEpoch } from '../../../../src/run/lock/takeover.js';
import { DisplacedError, WriteGuard } from '../../../../src/run/lock/write-guard.js';

export interface Told {
  /** It has this lock, and has not begun to release it. */
  holds?: string;
  /** The finished runs that its plan took into account. */
  knew?: string[];
  won?: true;
  /** The lock's epoch is now this. */
  raised?: number;
  /** Its guard is looking at the lock, or has let a write through. */
  guard?: 'looking' | 'passed';
  /** This run has ended, for good. */
  ended?: string;
}

export type Actor = ((kube, told: Told) => Promise<unknown>) & { title?: string };

const titled = (title: string, actor: Actor) => Object.assign(actor, { title });

export function lockOf(run: string, scope: string) {
  const state = { position: { mode: 'upgrade' }, view: { run, phase: 'running' } };
  return { run, type: 'type', scope, epoch: 1, execution: run, attempt: [0, 0], input: {}, ...state };
}

export const endOf = ({ run, type, scope }) => ({
  run,
  type,
  scope,
  outcome: 'done',
  finishedAt: new Date().toISOString(),
});

export async function enter(kube, lock, turn = 1) {
  const guard = new WriteGuard(kube, lock, [turn, 1]);
  await guard.enter({ lockRef: lock, position: { mode: 'upgrade', step: `step-${turn}` }, view: lock.view });
  return guard;
}

const unlessDisplaced = (error) => {
  if (!(error instanceof DisplacedError || error instanceof Refusal)) throw error;
};

/** One attempt at a lock. Two with the same run are an attempt that has timed out and the next one. */
export const contender = (run, scope, { ends = false, alone = false, supersede = undefined } = {}) =>
  titled(run, async (kube, told) => {
    const lock = lockOf(run, scope);
    const before = await readLockTable(kube, scope);
    const holders = ownLockIn(before, lock) ? [] : holdersOf(before, scope);
    const displaced = holders.find((each) => each.run === supersede);
    try {
      if (holders.some((each) => each !== displaced)) return await giveBack(kube, lock);
      await takeLock(kube, lock, { before, displaced, alone });
    } catch (error) {
      unlessDisplaced(error);
      return giveBack(kube, lock);
    }
    Object.assign(told, { won: true, knew: [...before.finished.map((each) => each.run), supersede] });
    try {
      const guard = await enter(kube, lock);
      told.holds = run;
      if (!ends) return;
      told.holds = undefined;
      await guard.unlock(endOf(lock), new Set());
      told.ended = run;
    } catch (error) {
      unlessDisplaced(error);
    }
  });

/** A request that finds a lock with no saved plan, and takes its worker for dead. */
export const remover = (scope) =>
  titled('remover', async (kube) => {
    const [seen] = (await readScope(kube, scope)).locks;
    if (String(seen?.attempt) === '0,0') await giveBack(kube, seen);
  });

export const heir = (run, scope) =>
  titled('heir', async (kube, told) => {
    const seen = (await readLockTable(kube, scope)).locks.find((each) => each.run === run);
    if (!seen) return;
    await raiseEpoch(kube, seen, { execution: 'heir' }).then(() => {
      told.raised = seen.epoch + 1;
    }, unlessDisplaced);
  });

/** The run's first workflow, which wakes up and wants to write. */
export const sleeper = (run, scope) =>
  titled('sleeper', async (kube, told) => {
    told.guard = 'looking';
    await new WriteGuard(kube, lockOf(run, scope), [1, 1]).writer.guard().then(() => {
      told.guard = 'passed';
    }, unlessDisplaced);
  });

export const finisher = (run, scope) =>
  titled('finisher', async (kube, told) => {
    const lock = lockOf(run, scope);
    await new WriteGuard(kube, lock, [1, 1]).unlock(endOf(lock), new Set()).then(() => {
      told.ended = run;
    }, unlessDisplaced);
  });

export const sweeper = () => titled('sweeper', (kube) => sweepIdleSheets(kube, unguarded(kube), 1, Date.now()));

/** The root as releases 0.1.0 and 0.2.0 write it. */
export function firstFormat(locks, finished = []) {
  const entries = locks.map((lock) => [`claim.${lock.scope}`, JSON.stringify(lock)]);
  const data = { format: '1', finished: JSON.stringify(finished), ...Object.fromEntries(entries) };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'pawl-claims', namespace: 'pawl-system' }, data };
}

/** A stand-in for those releases: one compare-and-swap of the root, whose format must be 1. */
export const olderPawl = (run, scope) =>
  titled(`older ${run}`, (kube, told) =>
    retryOnConflict(async () => {
      const live = await kube.get({ kind: 'ConfigMap', name: 'pawl-claims' });
      const { data, ...rest } = live ?? firstFormat([]);
      const scopes = Object.keys(data).flatMap((key) => /^claim\.(.+)/.exec(key)?.[1] ?? []);
      if (data.format !== '1' || scopes.some((each) => scopesOverlap(each, scope))) return;
      const next = { ...rest, data: { ...data, [`claim.${scope}`]: JSON.stringify(lockOf(run, scope)) } };
      await (live ? kube.replace(next) : kube.create(next));
      Object.assign(told, { won: true, holds: run });
    }),
  );
