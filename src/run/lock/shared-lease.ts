/** The runs that sleep on one worker share one renewal: the Lease of one of them names the others. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { LockRef } from '../../api/activities.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import type { Lease } from '../../kube/types.js';
import type { Writer } from '../../kube/writer.js';
import { RENEWALS_PER_PERIOD, renew, renewed } from './lease.js';
import { DisplacedError } from './write-guard.js';

export interface Sleeper {
  kube: KubeClient;
  writer: Writer;
  lockRef: LockRef;
  /** Whether its workflow still waits for it. Nothing is renewed for one that has gone, or that cannot be asked. */
  isWanted(): Promise<boolean>;
  wake(): void;
}

class Sleepers {
  readonly all = new Set<Sleeper>();
  private isRenewing = false;
  private renewedAt = performance.now();
  private last: { by: Sleeper; lease: Lease } | undefined;

  async keepRenewing(intervalMs: number): Promise<void> {
    if (this.isRenewing) return;
    this.isRenewing = true;
    while (this.all.size > 0) {
      await sleep(Math.max(0, this.renewedAt + intervalMs - performance.now()), undefined, { ref: false });
      this.renewedAt = performance.now();
      await this.renewAll();
    }
    this.isRenewing = false;
  }

  private async renewAll(): Promise<void> {
    const answers = await concurrently([...this.all], (each) =>
      each
        .isWanted()
        .catch(() => undefined)
        .then((is) => ({ each, is })),
    );
    for (const { each, is } of answers) if (is === false) each.wake();
    const wanted = answers.filter(({ each, is }) => is && this.all.has(each)).map(({ each }) => each);
    const { last } = this;
    this.last = undefined;
    // The newest will stay longest.
    const by = last && wanted.includes(last.by) ? last.by : wanted.at(-1);
    if (!by) return;
    const others = wanted.filter((each) => each !== by).map(({ lockRef }) => lockRef.run);
    // While nobody else has written the Lease, its resourceVersion stands in for a read of it and of the lock.
    const again = last?.by === by && by.kube.replace(renewed(by.lockRef, last.lease, others)).catch(() => undefined);
    try {
      this.last = { by, lease: (await again) || (await renew(by.writer, by.lockRef, others)) };
    } catch (error) {
      if (error instanceof DisplacedError) by.wake();
    }
  }
}

/** By the length of their leases. */
const groups = new WeakMap<ClusterAccess, Map<number, Sleepers>>();

/** Shows that a worker is active on a sleeping run, until the signal fires. */
export function shareLease(sleeper: Sleeper, until: AbortSignal): void {
  if (until.aborted) return;
  const { access } = sleeper.kube;
  const { leaseMs } = sleeper.lockRef;
  const byLength = groups.get(access) ?? new Map<number, Sleepers>();
  const group = byLength.get(leaseMs) ?? new Sleepers();
  groups.set(access, byLength.set(leaseMs, group));
  group.all.add(sleeper);
  until.addEventListener('abort', () => group.all.delete(sleeper));
  void group.keepRenewing(leaseMs / RENEWALS_PER_PERIOD);
}
