import type { StepResult } from '../../../api/activities.js';
import { messageOf, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { getCrd, typeOf } from '../../../kube/crds.js';
import { hasStatus } from '../../../kube/errors.js';
import type { KubeObject, KubeType } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { DONE, waiting } from '../../../run/step-result.js';
import { isStored, load, store } from '../../../run/store.js';
import type { Context } from '../pinned.js';

/** About what is in memory at once, in characters of JSON. */
const PIECE_SIZE = 4 * 1024 * 1024;
const PAGE_SIZE = 100;

/** Where a piece ends: inside or before a CRD. CRDs go by name, and the API server lists objects by their key. */
interface BackupPosition {
  crd: string;
  /** The last object of this CRD that is saved. */
  after?: string | undefined;
  token?: string | undefined;
}

/** Pieces are written once and name where the next begins, so any attempt carries on the same backup. */
interface Piece {
  objects: KubeObject[];
  next?: BackupPosition | undefined;
}

const nameOfPiece = (number: number) => `backup-${number}`;

/** Saves every CRD and its objects with the run. */
export async function backUp(context: Context): Promise<StepResult> {
  const { kube, writer, run } = context;
  let count = Number(context.cursor ?? 0);
  while (await isStored(kube, run, nameOfPiece(count))) count++;
  const names = (await kube.list(CRD, { metadataOnly: true })).map(({ metadata }) => metadata.name).sort();
  for (let worked = false; ; worked = true) {
    const place = count === 0 ? { crd: '' } : (await pieceOf(kube, run, count - 1)).next;
    if (!place) return DONE;
    if (worked && context.outOfTime()) {
      // Pieces count as progress, so that one large CRD does not run into the deadline.
      const total = count + names.filter((name) => name >= place.crd).length;
      const progress = { done: count, total, unit: 'pieces' };
      return waiting('backup/running', say`the backup of ${{ crd: place.crd }}`, { progress });
    }
    await store(kube, writer, run, nameOfPiece(count), await collect(context, names, place));
    context.save(String(++count));
  }
}

/** A run's backup, with each CRD before its objects. It holds one piece in memory at a time. */
export async function* readBackup(kube: KubeClient, run: string): AsyncGenerator<KubeObject> {
  for (let number = 0; ; number++) {
    const { objects, next } = await pieceOf(kube, run, number);
    yield* objects;
    if (!next) return;
  }
}

async function pieceOf(kube: KubeClient, run: string, number: number): Promise<Piece> {
  const piece = await load<Piece>(kube, run, nameOfPiece(number));
  if (piece) return piece;
  const remedy = advice`To see the runs that are kept, and whether they got past their backup: ${command`pawl list`}`;
  if (number === 0)
    throw refusal('constellation/no-backup', say`The cluster holds no backup of run ${{ run }}.`, remedy);
  throw refusal(
    'constellation/backup-incomplete',
    say`The backup of run ${{ run }} lacks piece ${{ number }}.`,
    remedy,
  );
}

async function collect(context: Context, names: string[], start: BackupPosition): Promise<Piece> {
  const { kube, pinned } = context;
  const objects: KubeObject[] = [];
  let size = 0;
  const isFull = () => size > 0 && (size >= PIECE_SIZE || context.outOfTime());
  const add = (object: KubeObject) => {
    delete object.metadata.managedFields;
    objects.push(object);
    size += JSON.stringify(object).length;
  };
  for (const name of names.filter((each) => each >= start.crd)) {
    const place: BackupPosition = name === start.crd ? { ...start } : { crd: name };
    if (isFull()) return { objects, next: place };
    const crd = await getCrd(kube, name);
    if (crd && place.after === undefined) add(crd);
    const type = crd && !pinned.backupExclude.includes(name) && typeOf(crd);
    while (type) {
      const page = await pageOf(kube, type, place);
      for (const object of page.items) {
        const key = [object.metadata.namespace, object.metadata.name].filter(Boolean).join('/');
        if (place.after !== undefined && key <= place.after) continue;
        add(object);
        place.after = key;
      }
      place.after ??= '';
      place.token = page.continue;
      if (!place.token) break;
      if (isFull()) return { objects, next: place };
    }
  }
  return { objects };
}

async function pageOf(kube: KubeClient, type: KubeType, { crd, token }: BackupPosition) {
  try {
    return await kube.page(type, { limit: PAGE_SIZE, continue: token });
  } catch (error) {
    // A token lasts minutes. The list then starts again, and what is saved is skipped.
    if (hasStatus(error, 410) && token) return kube.page(type, { limit: PAGE_SIZE });
    if (!/conversion webhook/.test(messageOf(error))) throw error;
    throw new Error(
      `${messageOf(error)} A new plan can leave this CRD out of the backup (on the command line: --backup-exclude ${crd}, or upgrade.backupExclude in a fleet).`,
    );
  }
}
