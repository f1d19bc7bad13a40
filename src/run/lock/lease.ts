import { setTimeout as sleep } from 'node:timers/promises';
import type { LockRef } from '../../api/activities.js';
import type { KubeClient } from '../../kube/client.js';
import { unlessRejected } from '../../kube/errors.js';
import type { ObjectRef } from '../../kube/objects.js';
import { LEASE, type Lease } from '../../kube/types.js';
import type { Writer } from '../../kube/writer.js';
import { HOME, MANAGED_BY_PAWL } from '../home.js';
import type { Lock } from './table.js';

export const RENEWALS_PER_PERIOD = 3;
/** A label, and an annotation with the other runs for which this Lease was renewed. */
const SHARED = 'pawl.dev/shared';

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

export function renew(writer: Writer, lockRef: LockRef, others: string[] = []): Promise<Lease> {
  return writer.upsert<Lease>(leaseOf(lockRef.scope), (live) => renewed(lockRef, live, others)) as Promise<Lease>;
}

export function renewed(lockRef: LockRef, live: Lease | undefined, others: string[]): Lease {
  const { name } = leaseOf(lockRef.scope);
  const metadata: Lease['metadata'] = structuredClone(
    live?.metadata ?? { name, namespace: HOME, labels: MANAGED_BY_PAWL },
  );
  delete metadata.labels?.[SHARED];
  delete metadata.annotations?.[SHARED];
  if (others.length > 0) {
    metadata.labels = { ...metadata.labels, [SHARED]: 'true' };
    metadata.annotations = { ...metadata.annotations, [SHARED]: others.join(' ') };
  }
  return {
    ...LEASE,
    metadata,
    spec: {
      holderIdentity: lockRef.run,
      leaseDurationSeconds: Math.ceil(lockRef.leaseMs / 1000),
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    },
  };
}

/** The run's own, and those that name it. */
async function leasesOf(kube: KubeClient, { scope, run }: Lock): Promise<Lease[]> {
  const [own, shared = []] = await Promise.all([
    kube.get<Lease>(leaseOf(scope)),
    unlessRejected(kube.list<Lease>(LEASE, { namespace: HOME, labels: SHARED })),
  ]);
  const naming = shared.filter(({ metadata }) => metadata.annotations?.[SHARED]?.split(' ').includes(run));
  return own ? [own, ...naming] : naming;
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
  const latest = Math.max(...(await leasesOf(kube, lock)).map(({ spec }) => Date.parse(spec?.renewTime ?? '') || 0));
  const leftMs = Math.min(latest + lock.leaseMs - Date.now(), lock.leaseMs);
  return !(leftMs > 0 && (await isBeingWorkedOn(kube, { ...lock, leaseMs: leftMs }, signal)));
}

/** Watches the lease for one period. It compares no clocks, so skew between machines cannot mislead it. */
export async function isBeingWorkedOn(kube: KubeClient, lock: Lock, signal: AbortSignal): Promise<boolean> {
  const hasOwn = (leases: Lease[]) => leases[0]?.metadata.name === leaseOf(lock.scope).name;
  const first = await leasesOf(kube, lock);
  const isNew = ({ metadata }: Lease) =>
    !first.some((each) => each.metadata.resourceVersion === metadata.resourceVersion);
  const end = performance.now() + lock.leaseMs;
  while (performance.now() < end) {
    await sleep(Math.min(1000, lock.leaseMs / 4), undefined, { signal });
    const leases = await leasesOf(kube, lock);
    if (leases.some(isNew) || hasOwn(leases) !== hasOwn(first)) return true;
  }
  return false;
}
