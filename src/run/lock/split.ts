/**
 * From format 1, in which the root has every scope, to a sheet for each. The root first gets the new format, from which
 * moment no older pawl writes to it. Then its entries are copied, and then removed. Anyone can go on from any point,
 * and until the end a reader sees the same runs through `withEntriesOf`.
 */
import type { FinishedRun } from '../../api/run.js';
import type { ClusterAccess } from '../../kube/access.js';
import type { KubeClient } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { retryOnConflict } from '../../kube/writer.js';
import { WHOLE_CLUSTER } from './scopes.js';
import { FIRST_FORMAT, FORMAT, formatOf, readSheet, type Sheet, swap, writeSheet } from './sheet.js';

/** Far less than the day after which an idle sheet can be removed, so a worker that has stalled brings no lock back. */
const LONGEST_SPLIT_MS = 3_600_000;

/** The runs of one worker wait for each other, rather than all copying the same. */
const underWay = new WeakMap<ClusterAccess, Promise<unknown>>();

/** The workload clusters of which the root still has entries. */
export function scopesLeftIn({ locks, finished }: Sheet): string[] {
  return [...new Set([...locks, ...finished].map(({ scope }) => scope))].filter((scope) => scope !== WHOLE_CLUSTER);
}

export function isUnsplit(root: Sheet): boolean {
  return root.object !== undefined && (formatOf(root.object) === FIRST_FORMAT || scopesLeftIn(root).length > 0);
}

/** The sheet as it is once the root has been split. The root must not have been read later than the sheet. */
export function withEntriesOf(root: Sheet, sheet: Sheet): Sheet {
  const isOwn = ({ scope }: { scope: string }) => scope === sheet.scope;
  const [locks, finished] = [root.locks.filter(isOwn), root.finished.filter(isOwn)];
  if (sheet.scope === WHOLE_CLUSTER) return { ...root, locks, finished };
  const copiedFrom = root.object?.metadata.uid;
  if (sheet.copiedFrom === copiedFrom || locks.length + finished.length === 0) return sheet;
  // It has entries of its own only where someone has deleted the root and gone back to an older pawl.
  const unknown = finished.filter(({ run }) => !sheet.finished.some((each) => each.run === run));
  return {
    ...sheet,
    copiedFrom,
    locks: sheet.locks.length > 0 ? sheet.locks : locks,
    finished: newestFirst([unknown, sheet.finished]),
  };
}

/** Each list keeps its order, whatever the workers' clocks said. */
export function newestFirst(lists: FinishedRun[][]): FinishedRun[] {
  const dated = lists.flatMap((list) => {
    let at = Number.MAX_SAFE_INTEGER;
    return list.map((run) => {
      at = Math.min(at, Date.parse(run.finishedAt) || at);
      return { run, at };
    });
  });
  return dated.sort((a, b) => b.at - a.at).map(({ run }) => run);
}

/** The root, with no entry of another scope. */
export async function splitRoot(kube: KubeClient): Promise<Sheet> {
  const root = await readSheet(kube, WHOLE_CLUSTER);
  if (!isUnsplit(root)) return root;
  const turn = Promise.allSettled([underWay.get(kube.access)]).then(() => retryOnConflict(() => split(kube)));
  underWay.set(kube.access, turn);
  return turn;
}

async function split(kube: KubeClient): Promise<Sheet> {
  const begunAt = Date.now();
  const root = await readSheet(kube, WHOLE_CLUSTER);
  if (!root.object || !isUnsplit(root)) return root;
  // It gains no byte, for it may be at the size that a ConfigMap can have.
  if (formatOf(root.object) === FIRST_FORMAT)
    root.object = await swap(kube, { ...root.object, data: { ...root.object.data, format: FORMAT } });
  const scopes = scopesLeftIn(root);
  if (scopes.length === 0) return root;
  await concurrently(scopes, (scope) =>
    retryOnConflict(async () => {
      const sheet = await readSheet(kube, scope);
      const copy = withEntriesOf(root, sheet);
      if (Date.now() - begunAt > LONGEST_SPLIT_MS) throw new Error('Moving the locks to the new format took too long.');
      if (copy !== sheet) await writeSheet(kube, copy);
    }),
  );
  return writeSheet(kube, withEntriesOf(root, root));
}
