/** Lists that a workflow returns in pieces, since Temporal takes no result over 2 MB. */
import { sizeOf } from '../api/limits.js';
import type { KubeClient, ListOptions } from '../kube/client.js';
import type { KubeObject, KubeType } from '../kube/objects.js';

export const LARGEST_RESULT_BYTES = 1_500_000;
/** Nothing more is begun for a result that has this much. */
export const ENOUGH_BYTES = 1_000_000;
const OBJECTS_PER_LIST = 250;

interface Listing<Object, Entry> {
  type: KubeType;
  /** Read one after another. */
  lists: ListOptions[];
  entriesOf(objects: Object[]): Entry[] | Promise<Entry[]>;
  /** What the result has of an entry. Default: all of it. */
  shown?(entry: Entry): unknown;
}

/** At least one, so that a caller who asks again for the rest comes to an end. */
export function firstThatFit<Entry>(entries: Entry[]): Entry[] {
  let bytes = 0;
  return entries.filter((entry, index) => {
    bytes += sizeOf(entry);
    return index === 0 || bytes <= LARGEST_RESULT_BYTES;
  });
}

/** `after` is the `more` of the last call: the API server's token and, past the first list, that list's number. */
export async function asManyAsFit<Object extends KubeObject, Entry>(
  kube: KubeClient,
  { type, lists, entriesOf, shown = (entry) => entry }: Listing<Object, Entry>,
  after = '',
): Promise<{ entries: Entry[]; more?: string }> {
  const [, number = 0, first] = /^(?:(\d+):)?(.*)$/s.exec(after) ?? [];
  let [index, token, limit, bytes] = [Number(number), first || undefined, OBJECTS_PER_LIST, 0];
  const entries: Entry[] = [];
  while (index < lists.length && bytes < ENOUGH_BYTES) {
    const page = await kube.page<Object>(type, { ...lists[index], limit, continue: token });
    const read = await entriesOf(page.items);
    const size = sizeOf(read.map(shown));
    // No list can go on from the middle of a page, so a smaller one is asked for.
    if (bytes + size > LARGEST_RESULT_BYTES && limit > 1) {
      limit = Math.max(1, Math.floor((Math.min(limit, page.items.length) * (LARGEST_RESULT_BYTES - bytes)) / size / 2));
      continue;
    }
    if (bytes + size > LARGEST_RESULT_BYTES && entries.length > 0) break;
    entries.push(...read);
    bytes += size;
    token = page.continue;
    if (!token) index++;
  }
  return { entries, more: index >= lists.length ? undefined : index > 0 ? `${index}:${token ?? ''}` : token };
}
