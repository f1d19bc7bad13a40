import { setTimeout as sleep } from 'node:timers/promises';
import type { LockRef } from '../../api/activities.js';
import type { KubeClient } from '../../kube/client.js';
import type { ObjectRef } from '../../kube/objects.js';
import { LEASE, type Lease } from '../../kube/types.js';
import type { Writer } from '../../kube/writer.js';
import { HOME, MANAGED_BY_PAWL } from '../home.js';
import type { Lock } from './table.js';

const RENEWALS_PER_PERIOD = 3;

/** When this process last renewed each lease, so that a row of short steps does not renew it for each. */
const renewedAt = new Map<string, number>();

function leaseOf(scope: string): ObjectRef {
  return { ...LEASE, namespace: HOME, name: `pawl-${scope}` };
}

/** Shows that a worker is active, until the signal fires. It keeps nobody from writing, so a failed renewal is no error. */
export async function keepLease(writer: Writer, lockRef: LockRef, until: AbortSignal): Promise<void> {
  const key = `${lockRef.uid}/${lockRef.scope}`;
  const interval = lockRef.leaseMs / RENEWALS_PER_PERIOD;
  while (!until.aborted) {
    const due = (renewedAt.get(key) ?? Number.NEGATIVE_INFINITY) + interval - performance.now();
    if (due > 0) {
      await sleep(due, undefined, { signal: until }).catch(() => {});
    } else {
      renewedAt.set(key, performance.now());
      await renew(writer, lockRef).catch(() => {});
    }
  }
}

function renew(writer: Writer, lockRef: LockRef): Promise<unknown> {
  const ref = leaseOf(lockRef.scope);
  return writer.upsert(ref, (live) => ({
    ...LEASE,
    metadata: live?.metadata ?? { name: ref.name, namespace: HOME, labels: MANAGED_BY_PAWL },
    spec: {
      holderIdentity: lockRef.run,
      leaseDurationSeconds: Math.ceil(lockRef.leaseMs / 1000),
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    },
  }));
}

/** The run that last worked on the scope, unless it has released its lock. */
export async function leaseHolder(kube: KubeClient, scope: string): Promise<string | undefined> {
  return (await kube.get<Lease>(leaseOf(scope)))?.spec?.holderIdentity;
}

export async function dropLease(kube: KubeClient, writer: Writer, lockRef: LockRef): Promise<void> {
  const lease = await kube.get(leaseOf(lockRef.scope));
  if (lease) await writer.delete(lease);
  renewedAt.delete(`${lockRef.uid}/${lockRef.scope}`);
}

/** Answers at once where the lease has run out by this machine's clock, so it serves to tell people and to decide nothing. */
export async function seemsIdle(kube: KubeClient, lock: Lock, signal: AbortSignal): Promise<boolean> {
  const renewed = Date.parse((await kube.get<Lease>(leaseOf(lock.scope)))?.spec?.renewTime ?? '');
  const leftMs = Math.min(renewed + lock.leaseMs - Date.now(), lock.leaseMs);
  return !(leftMs > 0 && (await isBeingWorkedOn(kube, { ...lock, leaseMs: leftMs }, signal)));
}

/** Watches the lease for one period. It compares no clocks, so skew between machines cannot mislead it. */
export async function isBeingWorkedOn(kube: KubeClient, lock: Lock, signal: AbortSignal): Promise<boolean> {
  const version = async () => (await kube.get(leaseOf(lock.scope)))?.metadata.resourceVersion;
  const first = await version();
  const end = performance.now() + lock.leaseMs;
  while (performance.now() < end) {
    await sleep(Math.min(1000, lock.leaseMs / 4), undefined, { signal });
    if ((await version()) !== first) return true;
  }
  return false;
}
