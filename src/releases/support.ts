/** What the tables say of a Kubernetes version, and of Cluster API's and cert-manager's support for it. Pure. */

import type { Range, Tables } from '../config/shipped-tables.js';
import { ascending, isVersion, minorOf, minorsBetween, parse } from '../lib/kubernetes-versions.js';

export type { Tables };

/** The way out wherever the tables lack a release. */
export const EXTEND_TABLES = "Add what is missing under `tables` in pawl's configuration, or upgrade pawl.";

/** Older contracts that a core provider serves beside its own, until they end. */
const ALSO_SERVED: Record<string, string[]> = { v1beta2: ['v1beta1'] };

/** Cluster API tests upgrades of its own providers across at most this many minors. */
export const MOST_MINORS = 3;

/** By Cluster API's policy, patch releases add at most this many Kubernetes minors to those of the first. */
const MOST_ADDED = 2;

const MONTH_MS = 30 * 86_400_000;

/** Kubernetes has three minors a year, so after this long the tables lack at least one. */
const FRESH_MS = 143 * 86_400_000;

const dayOf = (time: Date) => time.toISOString().slice(0, 10);
const rowOf = <Row>(table: Record<string, Row>, version: string) => table[minorOf(version)];

type Role = 'workload' | 'management';
export type Support = 'supported' | 'tooOld' | 'tooNew' | 'unknown';

/** When the tables were last brought up to date, in pawl or in its configuration. */
export function dateOf({ date, extendedOn = date }: Tables): string {
  return extendedOn > date ? extendedOn : date;
}

function placeIn(range: Range | undefined, kubernetes: string): Support {
  if (!range || !isVersion(kubernetes)) return 'unknown';
  if (minorsBetween(range.oldest, kubernetes) < 0) return 'tooOld';
  return minorsBetween(range.newest, kubernetes) <= 0 ? 'supported' : 'tooNew';
}

/** The Kubernetes minors that a release of Cluster API supports. Undefined past the table. */
export function supportedRange(tables: Tables, clusterApi: string, role: Role = 'workload'): Range | undefined {
  const row = rowOf(tables.clusterApi, clusterApi);
  if (!row) return undefined;
  const { patch = 0 } = parse(clusterApi);
  const [added] = Object.entries(row.added ?? {}).findLast(([, since]) => since <= patch) ?? [];
  // The configuration may have raised `newest` past what a patch added.
  return { oldest: row[role], newest: added && minorsBetween(row.newest, added) > 0 ? added : row.newest };
}

/** `unknown`: the table ends before that release of Cluster API, or one of the two is no version. */
export function supportOf(tables: Tables, clusterApi: string, kubernetes: string, role?: Role): Support {
  const [row, range] = [rowOf(tables.clusterApi, clusterApi), supportedRange(tables, clusterApi, role)];
  const place = placeIn(range, kubernetes);
  if (!row || place !== 'tooNew') return place;
  const isLaterPatch = row.knownUpTo !== undefined && (parse(clusterApi).patch ?? 0) > row.knownUpTo;
  return isLaterPatch && minorsBetween(row.newest, kubernetes) <= MOST_ADDED ? 'unknown' : 'tooNew';
}

/** The first release of Cluster API that supports a Kubernetes version, if the table has one. */
export function firstClusterApiFor(tables: Tables, kubernetes: string): string | undefined {
  return Object.entries(tables.clusterApi)
    .flatMap(([minor, { added = {} }]) => [0, ...Object.values(added)].map((patch) => `${minor}.${patch}`))
    .find((release) => supportOf(tables, release, kubernetes) === 'supported');
}

export function certManagerRange(tables: Tables, certManager: string): Range | undefined {
  return rowOf(tables.certManager, certManager);
}

export function certManagerSupportOf(tables: Tables, certManager: string, kubernetes: string): Support {
  return placeIn(certManagerRange(tables, certManager), kubernetes);
}

/** The minors of cert-manager that support a Kubernetes version, ascending. */
export function certManagersFor(tables: Tables, kubernetes: string): string[] {
  const minors = Object.keys(tables.certManager);
  return minors.filter((minor) => certManagerSupportOf(tables, minor, kubernetes) === 'supported');
}

export interface CoreRelease {
  version: string;
  contract: string;
  /** The versions that its CRD of Clusters serves, where that has been read. */
  served?: string[] | undefined;
}

/** Whether a provider of this contract works under a core provider. The end of a contract can move, so CRDs outrank the table. */
export function isCompatible(tables: Tables, core: CoreRelease, contract: string): boolean {
  if (core.contract === contract) return true;
  if (!ALSO_SERVED[core.contract]?.includes(contract)) return false;
  const end = tables.contractEnds[contract];
  return core.served?.includes(contract) ?? (end === undefined || minorsBetween(end, core.version) < 0);
}

export function kubeadmsCoreDNS(tables: Tables, kubernetes: string): string | undefined {
  return rowOf(tables.kubernetes, kubernetes)?.coreDNS;
}

/** The last day of upstream's support for a version's minor, as `YYYY-MM-DD`. */
export function endOfLife(tables: Tables, kubernetes: string): string | undefined {
  return rowOf(tables.kubernetes, kubernetes)?.endOfLife;
}

export function isPastEndOfLife(tables: Tables, kubernetes: string, now: Date): boolean {
  const end = endOfLife(tables, kubernetes);
  return end !== undefined && end < dayOf(now);
}

/** The newest release of a version's minor on the tables' date. */
export function lastKnownPatch(tables: Tables, kubernetes: string): string | undefined {
  const row = rowOf(tables.kubernetes, kubernetes);
  return row && `${minorOf(kubernetes)}.${row.lastPatch}`;
}

/** `never`: its minor had ended before it. `unknown`: it may have come out since the tables' date. */
export function wasReleased(tables: Tables, kubernetes: string): 'yes' | 'never' | 'unknown' {
  const row = rowOf(tables.kubernetes, kubernetes);
  if (!row) return 'unknown';
  const ahead = (parse(kubernetes).patch ?? 0) - row.lastPatch;
  if (ahead <= 0) return 'yes';
  // Several minors got one more patch in the weeks after their end.
  return row.endOfLife < tables.date && ahead > 1 ? 'never' : 'unknown';
}

/** For a version past the table: whether enough time has passed for it. A patch takes a month, and a minor four. */
export function mayBeReleasedBy(tables: Tables, kubernetes: string, now: Date): boolean {
  const months = Math.max(0, (now.getTime() - Date.parse(tables.date)) / MONTH_MS);
  const { patch = 0 } = parse(kubernetes);
  // Twice the usual pace, for the patches that come out of turn.
  const patchFits = patch <= (rowOf(tables.kubernetes, kubernetes)?.lastPatch ?? 0) + 3 + 2 * months;
  const ahead = minorsBetween(Object.keys(tables.kubernetes).at(-1) ?? '', kubernetes);
  return ahead <= 0 ? patchFits || !rowOf(tables.kubernetes, kubernetes) : patchFits && ahead <= 1 + months / 4;
}

/** Whether every release of Cluster API from this one's minor on reaches up to a Kubernetes version. */
export function reachedSince(tables: Tables, clusterApi: string, kubernetes: string): boolean {
  const [, row] = Object.entries(tables.clusterApi).findLast(([minor]) => minorsBetween(minor, clusterApi) >= 0) ?? [];
  if (!row) return false;
  // A minor begins with what the last one had gained by then.
  const [gained] = rowOf(tables.clusterApi, clusterApi) ? [] : Object.keys(row.added ?? {});
  return minorsBetween(kubernetes, gained ?? row.newest) >= 0;
}

/** The minors after `from`, up to `target`, that remove an API. One past the table may. */
export function minorsRemovingApis(tables: Tables, from: string, target: string): string[] {
  const removing = Object.entries(tables.removedApis).flatMap(([minor, apis]) =>
    Object.keys(apis).length > 0 ? minor : [],
  );
  const minors = ascending([...new Set([...removing, ...minorsOfUnknownRemovals(tables, from, target)])]);
  return minors.filter((minor) => minorsBetween(from, minor) > 0 && minorsBetween(minor, target) >= 0);
}

/** The minors after `from`, up to `target`, of which the tables do not say what they remove. */
export function minorsOfUnknownRemovals({ removalsKnown }: Tables, from: string, target: string): string[] {
  const count = minorsBetween(from, target);
  const way = Number.isFinite(count)
    ? Array.from({ length: Math.min(count, 100) }, (_, step) => minorOf(from, step + 1))
    : [];
  return way.filter((minor) => minorsBetween(removalsKnown[0] ?? minor, minor) >= 0 && !removalsKnown.includes(minor));
}

/** Whether the tables are so old that they must lack releases. */
export function isSupportDataStale(tables: Tables, now: Date): boolean {
  return dayOf(new Date(Date.parse(dateOf(tables)) + FRESH_MS)) < dayOf(now);
}

export interface RemovedApi {
  apiVersion: string;
  kind: string;
  /** The first minor that does not serve it. */
  removedIn: string;
}

/** What a version no longer serves, whichever minor removed it. */
export function apisRemovedBy(tables: Tables, kubernetes: string): RemovedApi[] {
  return Object.entries(tables.removedApis)
    .filter(([removedIn]) => minorsBetween(removedIn, kubernetes) >= 0)
    .flatMap(([removedIn, apis]) =>
      Object.entries(apis).flatMap(([apiVersion, kinds]) => kinds.map((kind) => ({ apiVersion, kind, removedIn }))),
    );
}
