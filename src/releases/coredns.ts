/** Which releases of CoreDNS Cluster API can migrate between. */
import { compareKubernetes, isVersion, minorOf, parse } from '../lib/kubernetes-versions.js';

/** `Versions` in coredns/corefile-migration v1.0.34. Each earlier release of it has these up to some point. */
const MIGRATED = [
  '1.1.3 1.1.4 1.2.0 1.2.1 1.2.2 1.2.3 1.2.4 1.2.5 1.2.6 1.3.0 1.3.1 1.4.0 1.5.0 1.5.1 1.5.2',
  '1.6.0 1.6.1 1.6.2 1.6.3 1.6.4 1.6.5 1.6.6 1.6.7 1.6.9 1.7.0 1.7.1 1.8.0 1.8.3 1.8.4 1.8.5 1.8.6 1.8.7',
  '1.9.0 1.9.1 1.9.2 1.9.3 1.9.4 1.10.0 1.10.1 1.11.0 1.11.1 1.11.3 1.11.4 1.12.0 1.12.1 1.12.2 1.12.3 1.12.4',
  '1.13.0 1.13.1 1.13.2 1.14.0 1.14.1 1.14.2 1.14.3 1.14.4 1.14.6',
].flatMap((line) => line.split(' ').map((version) => `v${version}`));

/** By the library's version in each tag's go.mod: the last patch that was read, and from which patch on it ends where. */
const OF_CLUSTER_API: Record<string, { last: number; from: Record<number, string> }> = {
  'v1.6': { last: 8, from: { 0: 'v1.11.1' } },
  'v1.7': { last: 9, from: { 0: 'v1.11.1', 9: 'v1.11.3' } },
  'v1.8': { last: 12, from: { 0: 'v1.11.3', 9: 'v1.12.0', 12: 'v1.12.1' } },
  'v1.9': { last: 11, from: { 0: 'v1.11.3', 4: 'v1.12.0', 7: 'v1.12.1', 11: 'v1.12.3' } },
  'v1.10': { last: 10, from: { 0: 'v1.12.1', 5: 'v1.12.3', 7: 'v1.12.4', 8: 'v1.13.1' } },
  'v1.11': { last: 11, from: { 0: 'v1.12.3', 2: 'v1.12.4', 3: 'v1.13.1', 6: 'v1.14.1' } },
  'v1.12': { last: 11, from: { 0: 'v1.13.1', 3: 'v1.14.1', 5: 'v1.14.2', 8: 'v1.14.3', 11: 'v1.14.6' } },
  'v1.13': { last: 5, from: { 0: 'v1.14.2', 2: 'v1.14.3', 5: 'v1.14.6' } },
  'v1.14': { last: 0, from: { 0: 'v1.14.6' } },
};

/** What Cluster API compares of an image's tag: `v1.11.1` for `1.11.1_vmware.2`. Undefined where it can read none. */
export function releaseOfTag(tag: string): string | undefined {
  const text = tag.replaceAll('_', '+');
  return isVersion(text) ? `${minorOf(text)}.${parse(text).patch ?? 0}` : undefined;
}

export interface Migrations {
  /** Ascending. */
  releases: string[];
  /** False for a Cluster API that is later than the table, and may have more. */
  complete: boolean;
}

export function migrationsOf(clusterApi: string | undefined): Migrations {
  if (!isVersion(clusterApi)) return { releases: [], complete: false };
  const row = OF_CLUSTER_API[minorOf(clusterApi)];
  if (!row) {
    const isLater = Object.keys(OF_CLUSTER_API).every((minor) => compareKubernetes(clusterApi, minor) > 0);
    return { releases: isLater ? MIGRATED : [], complete: false };
  }
  const { patch = 0 } = parse(clusterApi);
  const [, newest = ''] = Object.entries(row.from).findLast(([first]) => Number(first) <= patch) ?? [];
  return { releases: MIGRATED.slice(0, MIGRATED.indexOf(newest) + 1), complete: patch <= row.last };
}
