import { sizeOf } from '../../../api/limits.js';
import { concurrently } from '../../../kube/concurrently.js';
import { ENOUGH_BYTES } from '../../../run/results.js';

const AT_ONCE = 10;
/** A cluster that is begun just before this, and takes its whole two minutes, still fits into the time that a part has. */
const BEGUN_WITHIN_MS = 6 * 60_000;

/** The first rows, as many as one result has time and room for. Each further result reads the management cluster again. */
export async function inspectSome<Row>(
  rows: Row[],
  inspect: (row: Row) => Promise<Row>,
  began: number,
): Promise<Row[]> {
  let [bytes, isFull] = [0, false];
  const next = async ([index, row]: [number, Row]) => {
    isFull ||= index >= AT_ONCE && (bytes >= ENOUGH_BYTES || Date.now() - began >= BEGUN_WITHIN_MS);
    if (isFull) return [];
    const inspected = await inspect(row);
    bytes += sizeOf(inspected);
    return [inspected];
  };
  return (await concurrently(rows.entries(), next, AT_ONCE)).flat();
}
