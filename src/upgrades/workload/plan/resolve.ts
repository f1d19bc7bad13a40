/** Settles the versions that a request leaves open: an alias, and the minors on the way. */
import type { OfferedVersion, WorkloadsConfig } from '../../../config/workloads.js';
import {
  ascending,
  compareKubernetes,
  minorOf,
  minorsBetween,
  sameMinor,
  sameVersion,
} from '../../../lib/kubernetes-versions.js';
import type { HttpOptions } from '../../../lib/net/http.js';
import { isAlias, minorWanted, newestListed, newestOf } from '../../../releases/kubernetes/targets.js';
import { minimumVersionOf } from '../checks/versions.js';
import type { Observed } from '../cluster/group.js';
import { topologyVersionOf } from '../cluster/topology.js';
import type { ClusterClass } from '../cluster/types.js';

export interface Start {
  /** The version below which the control plane cannot go. */
  from: string;
  /** The versions of its groups and their Machines. */
  running: (string | undefined)[];
  /** A ClusterClass's `kubernetesVersions`. It accepts no others. */
  ofClass: string[];
}

export interface Resolved {
  version: string;
  /** The versions that serve as hops where the request names none. The last of each minor counts. */
  between: string[];
}

/** The cluster must have a control plane with a version. */
export function startOf({ cluster, groups }: Observed, clusterClass?: ClusterClass): Start {
  return {
    from: topologyVersionOf(cluster) ?? (groups[0] && minimumVersionOf(groups[0])) ?? '',
    running: groups.flatMap((group) => [group, ...group.machines].map(({ version }) => version)),
    ofClass: clusterClass?.spec?.kubernetesVersions ?? [],
  };
}

export async function resolveVersions(
  { version: wanted, via = [] }: { version: string; via?: { version: string }[] },
  start: Start,
  config: WorkloadsConfig,
  http: HttpOptions,
): Promise<Resolved> {
  const { from, ofClass } = start;
  const versions = listOf(config.versions, ofClass);
  const newest = (minor: string) => newestOf(minor, from, { ...config, versions }, http);
  const version = isAlias(wanted) ? await targetOf(wanted, start, newest) : wanted;
  const minors = minorsBetween(from, version);
  const gaps = Array.from({ length: Number.isFinite(minors) ? minors - 1 : 0 }, (_, index) =>
    minorOf(from, index + 1),
  ).filter((minor) => !via.some((hop) => sameMinor(hop.version, minor)));
  if (versions) {
    const listed = versions.map((each) => each.version);
    return { version, between: [...ofClass, ...gaps.flatMap((minor) => newestListed(listed, minor, from) ?? [])] };
  }
  // A request with full versions goes on working where the markers cannot be reached.
  return { version, between: isAlias(wanted) ? await Promise.all(gaps.map(newest)) : [] };
}

function listOf(configured: OfferedVersion[] | undefined, ofClass: string[]): OfferedVersion[] | undefined {
  if (ofClass.length === 0) return configured;
  const inBoth = configured?.filter(({ version }) => ofClass.some((each) => sameVersion(each, version)));
  return inBoth ?? ofClass.map((version) => ({ version }));
}

async function targetOf(alias: string, start: Start, newest: (minor: string) => Promise<string>): Promise<string> {
  const { from, running } = start;
  const [lowest = from] = ascending(running);
  // So that the same command finishes an upgrade that stopped halfway, and does not begin another.
  const finishes = alias === 'next-minor' && minorsBetween(lowest, from) > 0;
  const found = await newest(finishes ? minorOf(from) : minorWanted(alias, from));
  return sameMinor(found, from) && compareKubernetes(found, from) < 0 ? from : found;
}
