/**
 * Carries values that were set by hand over an upgrade that builds all values afresh. Helm's history tells them:
 * upstream changes values only along with the chart's version.
 */
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../../kube/client.js';
import { withValueAt } from '../../../kube/paths.js';
import { dig, isJsonObject, type JsonObject } from '../../../lib/json.js';
import type { PinnedRelease } from '../pinned.js';
import { type History, isMarked, readRelease } from './history.js';
import { withStored } from './template.js';
import { mergeValues } from './values.js';

/** A revision that worked. */
export interface PastRevision {
  version: string;
  config: JsonObject;
  byPawl: boolean;
}

/** The lists have keys only, since a value may be a secret. */
export interface CarriedValues {
  /** All that Helm gets. */
  values: JsonObject;
  kept: string[];
  /** Set by hand, and upstream has changed them as well. */
  contested: string[];
  /** They change, and the revision that set them is gone. */
  untraced: string[];
  /** Upstream's own, which it no longer sets. */
  retired: string[];
}

/** `instead` is what upstream had there. */
type Origin = { by: 'upstream' | 'unknown' } | { by: 'hand'; instead: unknown };
type Leaf = [path: string[], value: unknown];

export async function readCarriedValues(kube: KubeClient, release: PinnedRelease, history: History | undefined) {
  const { revisions = [], base } = history ?? {};
  const past: PastRevision[] = [];
  for (const revision of revisions.toReversed()) {
    const worked = ['deployed', 'superseded'].includes(revision.status) && revision.number <= (base?.number ?? 0);
    if (!worked || !(release.replacesValues || revision === base)) continue;
    const { chart, config } = await readRelease(kube, revision);
    past.push({ version: chart.metadata.version, config: config ?? {}, byPawl: isMarked(revision) });
  }
  return carried(release, past, revisions.at(-1)?.number === 1);
}

/** `past` is oldest first, and `isWhole` if Helm has dropped none. */
export function carried(release: PinnedRelease, past: PastRevision[], isWhole: boolean): CarriedValues {
  const stored = past.at(-1)?.config ?? {};
  const fresh = release.replacesValues ? withStored(release.values, stored) : mergeValues(stored, release.values);
  const result: CarriedValues = { values: fresh, kept: [], contested: [], untraced: [], retired: [] };
  if (!release.replacesValues) return result;
  const origins = originsOf(past, isWhole);
  for (const [path, value] of leavesOf(stored)) {
    const wanted = dig(fresh, ...path);
    if (isDeepStrictEqual(wanted, value) || dig(release.values, ...path, '$stored')) continue;
    const origin = origins.get(JSON.stringify(path));
    const name = path.join('.');
    if (origin?.by === 'unknown') result.untraced.push(name);
    else if (origin?.by !== 'hand') result.retired.push(...(wanted === undefined ? [name] : []));
    else if (!isDeepStrictEqual(wanted, origin.instead) || !hasRoomFor(fresh, path)) result.contested.push(name);
    else {
      result.values = withValueAt(result.values, path, value);
      result.kept.push(name);
    }
  }
  return result;
}

/** Of each value of the last revision, by its path. */
function originsOf(past: PastRevision[], isWhole: boolean): Map<string, Origin> {
  let origins = new Map<string, Origin>();
  // A rollback to another version brings back what was set by hand there.
  const everByHand = new Map<string, Origin>();
  for (const [index, { version, config, byPawl }] of past.entries()) {
    const [previous, earlier] = [past[index - 1], origins];
    const originOf = (leaf: Leaf): Origin => {
      if (!previous) return { by: isWhole ? 'upstream' : 'unknown' };
      const [path, value] = leaf;
      const [before, was] = [dig(previous.config, ...path), earlier.get(JSON.stringify(path))];
      if (was && isDeepStrictEqual(before, value)) return was;
      if (byPawl || version !== previous.version) return everByHand.get(JSON.stringify(leaf)) ?? { by: 'upstream' };
      const instead = was?.by === 'hand' ? was.instead : before;
      if (isDeepStrictEqual(instead, value)) return { by: 'upstream' };
      everByHand.set(JSON.stringify(leaf), { by: 'hand', instead });
      return { by: 'hand', instead };
    };
    origins = new Map(leavesOf(config).map((leaf) => [JSON.stringify(leaf[0]), originOf(leaf)]));
  }
  return origins;
}

/** A list is one value, as it is to Helm. */
function leavesOf(value: unknown, path: string[] = []): Leaf[] {
  if (!isJsonObject(value)) return [[path, value]];
  return Object.entries(value).flatMap(([key, each]) => leavesOf(each, [...path, key]));
}

function hasRoomFor(values: JsonObject, path: string[]): boolean {
  return path.every((_, length) => isJsonObject(dig(values, ...path.slice(0, length)) ?? {}));
}
