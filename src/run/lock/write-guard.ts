import { setTimeout as sleep } from 'node:timers/promises';
import { type Call, type Displaced, describeLostLock, type LockRef } from '../../api/activities.js';
import type { FinishedRun } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { Writer } from '../../kube/writer.js';
import { canonicalJson } from '../../releases/digest.js';
import { type AttemptId, type Lock, type LockTable, readScope, updateLockTable } from './table.js';

/** How long one read of the lock lets an attempt write. Whoever displaces it waits this long before working. */
const TRUSTED_MS = 500;

/** A takeover keeps this call from doing its work. */
export class DisplacedError extends Error {
  override readonly name = 'DisplacedError';

  constructor(readonly answer: Displaced) {
    super(answer.state === 'superseded' ? describeLostLock(answer.by) : 'Controls were handed over.');
  }
}

function supersededBy(by: string | undefined): DisplacedError {
  return new DisplacedError({ state: 'superseded', by });
}

/** The lock, if the attempt may still write under it. */
export function lockIn(table: LockTable, lockRef: LockRef, attempt: AttemptId): Lock {
  const lock = table.locks.find((each) => each.scope === lockRef.scope && !each.unconfirmed);
  if (!lock && !table.finished.some(({ run }) => run === lockRef.run)) throw supersededBy(undefined);
  if (lock?.run !== lockRef.run) throw supersededBy(lock ? `run ${lock.run}` : 'another workflow');
  if (lock.epoch !== lockRef.epoch) throw supersededBy(`workflow ${lock.view.workflowId}`);
  if ((lock.attempt[0] - attempt[0] || lock.attempt[1] - attempt[1]) > 0) {
    throw new Error('A later attempt of this run has begun.');
  }
  return lock;
}

/** Notes a call in the lock table. A displaced workflow can only leave its controls there, for the one that took over. */
export function enterCall(
  table: LockTable,
  call: Call,
  attempt: AttemptId,
): { changed: boolean; displaced?: Displaced } {
  const { lockRef, position, view, unrecorded = [] } = call;
  const takenOver = table.locks.find(({ run, epoch }) => run === lockRef.run && epoch !== lockRef.epoch);
  if (takenOver && unrecorded.length > 0) {
    takenOver.handedOver = [...new Set([...(takenOver.handedOver ?? []), ...unrecorded])];
    const by = `workflow ${takenOver.view.workflowId}, which has been given its ${unrecorded.join(' and ')}`;
    return { changed: true, displaced: { state: 'superseded', by } };
  }
  const lock = lockIn(table, lockRef, attempt);
  const handedOver = lock.handedOver?.filter((control) => !unrecorded.includes(control));
  const changed =
    canonicalJson([lock.position, lock.view, lock.handedOver]) !== canonicalJson([position, view, handedOver]);
  Object.assign(lock, { attempt, position, view, handedOver });
  return handedOver?.length ? { changed, displaced: { state: 'handedOver', controls: handedOver } } : { changed };
}

export function letDisplacedWritersStop(): Promise<void> {
  return sleep(TRUSTED_MS);
}

/**
 * Lets one activity attempt write for as long as its run holds the lock and no later attempt has begun. The epoch and
 * the attempt's number are its fencing token.
 */
export class WriteGuard {
  readonly writer: Writer;
  private seenAt = { wall: 0, monotonic: 0 };
  private reading: Promise<void> | undefined;

  constructor(
    private readonly kube: KubeClient,
    private readonly lockRef: LockRef,
    private readonly attempt: AttemptId,
  ) {
    this.writer = new Writer(kube, () => this.check());
  }

  /** Notes in the lock where the run is, which shuts out every earlier attempt. Says whether the view is new. */
  async enter(call: Call): Promise<boolean> {
    const displaces = call.afterFailure || this.attempt[1] > 1;
    const before = now();
    let entered: ReturnType<typeof enterCall> = { changed: false };
    let news = false;
    await updateLockTable(this.kube, this.lockRef.scope, (table) => {
      news = !table.locks.some(({ view }) => canonicalJson(view) === canonicalJson(call.view));
      entered = enterCall(table, call, this.attempt);
      return entered.changed || displaces;
    });
    this.seenAt = before;
    if (displaces) await letDisplacedWritersStop();
    if (entered.displaced) throw new DisplacedError(entered.displaced);
    return news;
  }

  /** Turns the lock into a finished run, in one write. */
  unlock(ended: FinishedRun, expired: Set<string>): Promise<void> {
    return updateLockTable(this.kube, this.lockRef.scope, (table) => {
      this.lockIn(table);
      table.locks = [];
      table.finished = [ended, ...table.finished.filter(({ run }) => !expired.has(run))];
      return true;
    });
  }

  private lockIn(table: LockTable): Lock {
    return lockIn(table, this.lockRef, this.attempt);
  }

  private async check(): Promise<void> {
    if (this.age() <= TRUSTED_MS) return;
    this.reading ??= this.readLock().finally(() => {
      this.reading = undefined;
    });
    await this.reading;
  }

  private async readLock(): Promise<void> {
    // An answer that took long may date from before a freeze. Ask again, but let a slow link through in the end.
    for (let asked = 0; asked < 2 && this.age() > TRUSTED_MS; asked++) {
      const before = now();
      this.lockIn(await readScope(this.kube, this.lockRef.scope));
      this.seenAt = before;
    }
  }

  /** By both clocks: the wall clock can be set back, and the monotonic one stops while a machine sleeps. */
  private age(): number {
    const { wall, monotonic } = now();
    return Math.max(wall - this.seenAt.wall, monotonic - this.seenAt.monotonic);
  }
}

function now(): { wall: number; monotonic: number } {
  return { wall: Date.now(), monotonic: performance.now() };
}
