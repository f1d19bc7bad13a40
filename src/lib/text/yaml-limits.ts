import { EVENT_ID, type Event } from 'js-yaml';

export const MAX_DEPTH = 200;
/** How much all the aliases of one file may add to it, counting each node as one plus the length of its text. */
export const MAX_ALIAS_EXPANSION = 8_000_000;

interface Extent {
  size: number;
  depth: number;
}

/**
 * What a document's aliases add when written out, found without writing them out. It is infinite for an alias that
 * contains itself or nests too deeply. The parser shares aliased nodes, so the cost would only show later, in JSON.
 */
export function aliasExpansionOf(events: Event[], text: string): number {
  if (!events.some((event) => event.type === EVENT_ID.ALIAS)) return 0;
  const anchors = new Map<string, Extent>();
  const open: Extent[] = [];
  let expansion = 0;
  const addToParent = ({ size, depth }: Extent) => {
    const parent = open.at(-1);
    if (!parent) return;
    parent.size += size;
    parent.depth = Math.max(parent.depth, depth + 1);
  };
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) {
      open.push({ size: 0, depth: 0 });
    } else if (event.type === EVENT_ID.POP) {
      addToParent(open.pop() as Extent);
    } else if (event.type === EVENT_ID.ALIAS) {
      const target = anchors.get(text.slice(event.anchorStart, event.anchorEnd)) ?? { size: 0, depth: 0 };
      if (open.includes(target) || open.length + target.depth > MAX_DEPTH) return Number.POSITIVE_INFINITY;
      expansion += target.size;
      addToParent(target);
    } else {
      const isScalar = event.type === EVENT_ID.SCALAR;
      const extent = { size: 1 + (isScalar ? event.valueEnd - event.valueStart : 0), depth: 0 };
      if (event.anchorStart >= 0) anchors.set(text.slice(event.anchorStart, event.anchorEnd), extent);
      if (isScalar) addToParent(extent);
      else open.push(extent);
    }
  }
  return expansion;
}
