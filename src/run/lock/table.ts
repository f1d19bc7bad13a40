import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAP, type ConfigMap } from '../../kube/types.js';
import { retryOnConflict, Writer } from '../../kube/writer.js';
import { HOME } from '../home.js';
import type { LockTable } from './lock.js';
import { scopesOverlap, WHOLE_CLUSTER } from './scopes.js';
import { emptySheet, readSheet, type Sheet, sheetsAmong, writeSheet } from './sheet.js';
import { isUnsplit, newestFirst, scopesLeftIn, splitRoot, withEntriesOf } from './split.js';

export type { AttemptId, Lock, LockTable } from './lock.js';
export { scopesOverlap, WHOLE_CLUSTER, workloadOfScope, workloadScope } from './scopes.js';

/** The last run to have ended that may have changed what this scope covers. */
export function lastFinishedIn({ finished }: LockTable, scope: string): string | undefined {
  return finished.find((each) => scopesOverlap(each.scope, scope))?.run;
}

/** All that bears on a scope. For a workload cluster that takes two small reads; for the whole cluster, a list. */
export async function readLockTable(kube: KubeClient, scope = WHOLE_CLUSTER): Promise<LockTable> {
  if (scope === WHOLE_CLUSTER) return tableOf(sheetsAmong(await kube.list<ConfigMap>(CONFIG_MAP, { namespace: HOME })));
  const root = await readSheet(kube, WHOLE_CLUSTER);
  const own = withEntriesOf(root, await readSheet(kube, scope));
  return merged(await tableOver(kube, root, scope), [own]);
}

/** What the root says to a workload cluster: the whole cluster's runs, and the lock of another that runs alone. */
export async function tableOver(kube: KubeClient, root: Sheet, scope: string): Promise<LockTable> {
  const { locks, finished, alone } = withEntriesOf(root, root);
  const others = alone && alone.scope !== scope ? (await readSheet(kube, alone.scope)).locks : [];
  return { locks: [...locks, ...others.filter((lock) => lock.alone === alone?.token)], finished };
}

/** Of sheets from one list, which the API server reads at one moment. */
export function tableOf(sheets: Sheet[]): LockTable {
  const byScope = new Map(sheets.map((sheet) => [sheet.scope, sheet]));
  const root = byScope.get(WHOLE_CLUSTER) ?? emptySheet(WHOLE_CLUSTER);
  byScope.delete(WHOLE_CLUSTER);
  for (const scope of scopesLeftIn(root))
    byScope.set(scope, withEntriesOf(root, byScope.get(scope) ?? emptySheet(scope)));
  return merged(withEntriesOf(root, root), [...byScope.values()]);
}

function merged(above: LockTable, workloads: LockTable[]): LockTable {
  // An unconfirmed lock has lost to one above it, and must not stand in the way of that run's takeover.
  const locks = workloads.flatMap((each) => each.locks).filter((lock) => !lock.unconfirmed || above.locks.length === 0);
  return {
    locks: [...above.locks, ...locks],
    finished: newestFirst([above, ...workloads].map(({ finished }) => finished)),
  };
}

/** The lock and the runs of this very scope. While it has a lock, that takes one read. */
export async function readScope(kube: KubeClient, scope: string): Promise<LockTable> {
  return (await locate(kube, scope)).sheet;
}

async function locate(kube: KubeClient, scope: string): Promise<{ sheet: Sheet; unsplit: boolean }> {
  const first = await readSheet(kube, scope);
  if (scope === WHOLE_CLUSTER) return { sheet: withEntriesOf(first, first), unsplit: isUnsplit(first) };
  if (first.locks.length > 0) return { sheet: first, unsplit: false };
  const root = await readSheet(kube, WHOLE_CLUSTER);
  return { sheet: withEntriesOf(root, await readSheet(kube, scope)), unsplit: isUnsplit(root) };
}

/**
 * `edit` changes the scope's entries in place and says whether it did. It runs again if someone else wrote first.
 * Only `takeLock` may add a lock.
 */
export function updateLockTable(kube: KubeClient, scope: string, edit: (table: LockTable) => boolean): Promise<void> {
  return retryOnConflict(async function update(): Promise<void> {
    const { sheet, unsplit } = await locate(kube, scope);
    if (!edit(sheet)) return;
    if (unsplit) return splitRoot(kube).then(update);
    await writeSheet(kube, sheet);
  });
}

/** For the few writes that come before a run has its lock. */
export function unguarded(kube: KubeClient): Writer {
  return new Writer(kube, async () => {});
}
