/** The versions that a request leads through: it settles an alias and the minors on the way, and makes hops of them. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { OfferedVersion, PoolImage, WorkloadsConfig } from '../../../config/workloads.js';
import {
  ascending,
  compareKubernetes,
  minorOf,
  minorsBetween,
  sameMinor,
  sameVersion,
} from '../../../lib/kubernetes-versions.js';
import type { HttpOptions } from '../../../lib/net/http.js';
import { canStay } from '../../../releases/kubernetes/skew.js';
import { isAlias, minorWanted, newestListed, newestOf } from '../../../releases/kubernetes/targets.js';
import { failure } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { lowestOf, minimumVersionOf } from '../checks/versions.js';
import { patchPickerOf } from '../cluster/distributions.js';
import type { Observed } from '../cluster/group.js';
import { chainUnderWay, topologyVersionOf } from '../cluster/topology.js';
import type { ClusterClass } from '../cluster/types.js';
import type { Setting, UpgradeWorkloadClusterInput } from '../input.js';
import { VERSION_PLACEHOLDER } from '../names.js';
import { viaOption } from '../options.js';

/** What the request asks for in one hop. With no version, everything keeps its own. */
export interface HopRequest {
  version?: string;
  image?: string;
  /** The version list's image, where the request gives none. It replaces only an image that is pinned. */
  listedImage?: string;
  /** For the groups that need their own: the request's, and the version list's. `imageFor` chooses among all four. */
  images?: PoolImage[];
  listedImages?: PoolImage[];
  /** The ClusterClass to move to: the request's, and the version list's. */
  class?: string;
  listedClass?: string;
  /** Under a ClusterClass: the tag of CoreDNS, for which a variable has yet to be found. */
  coreDNS?: string;
  set: Setting[];
}

type Request = Pick<UpgradeWorkloadClusterInput, 'version' | 'class' | 'image' | 'images' | 'via' | 'set'>;

export interface Start {
  /** The version below which the control plane cannot go. */
  from: string;
  /** The versions of its groups and their Machines. */
  running: (string | undefined)[];
  /** Without a ClusterClass: the lowest version among its pools. */
  lowestPool?: string | undefined;
  /** The version to which Cluster API is chaining hops already. */
  underWay?: string | undefined;
  /** A ClusterClass's `kubernetesVersions`. It accepts no others. */
  ofClass: string[];
  /** In a rebase: those of the class that the last hop moves to. */
  ofNextClass?: string[];
  /** A cloud that offers only some patches. */
  picker?: string | undefined;
}

export interface Resolved {
  version: string;
  /** The versions that serve as hops where the request names none. The last of each minor counts. */
  between: string[];
}

/**
 * The hops from the control plane's version to the one asked for, never more than a minor at a time.
 * Of `offered`, the last of each minor serves where the request names none.
 */
export function routeOf(request: Request, from: string, offered: string[] = [], list: OfferedVersion[] = []) {
  const { version: target, via = [], set = [] } = request;
  const given = ascending(via.map(({ version }) => version));
  const { between = [], checks = [] } = target && from ? versionsBetween(from, target, given, offered) : {};
  const unplaced = set.flatMap(({ path, at }) => {
    if (!at || [...given, ...between, target].some((version) => sameVersion(version, at))) return [];
    const text = say`${{ path }} is to be set at ${{ version: at }}, which is not a hop.`;
    return failure('set/not-a-hop', text, advice`Name the target or a ${option('via')} version.`);
  });
  const route = [...between, target].map((version): HopRequest => {
    const last = version === target;
    const applies = (value: unknown) => last || (typeof value === 'string' && value.includes(VERSION_PLACEHOLDER));
    const own = via.find((each) => each.version === version && !last);
    const image = own?.image ?? (applies(request.image) ? request.image : undefined);
    const images = [...(own?.images ?? []), ...(request.images ?? []).filter((each) => applies(each.image))];
    const listed = image ? undefined : list.find((each) => sameVersion(each.version, version));
    const due = set.filter(({ at, value }) => (at ? sameVersion(at, version) : applies(value)));
    const classes = {
      class: own?.class ?? (applies(request.class) ? request.class : undefined),
      listedClass: list.find((each) => sameVersion(each.version, version))?.class,
    };
    return { ...classes, version, image, images, listedImage: listed?.image, listedImages: listed?.images, set: due };
  });
  return { route, checks: [...unplaced, ...checks] };
}

function versionsBetween(from: string, target: string, given: string[], offered: string[]) {
  const checks: Check[] = [];
  for (const [index, version] of given.entries()) {
    if (compareKubernetes(version, target) >= 0) {
      const text = say`The hop ${{ version }} is not below the target ${{ target }}.`;
      checks.push(failure('hops/past-target', text, advice`Remove it from ${option('via')}.`));
    } else if (sameVersion(version, given[index + 1])) {
      checks.push(failure('hops/twice', say`The hop ${{ version }} is given twice.`, 'Give it once.'));
    }
  }
  const count = minorsBetween(from, target);
  if (count === Number.POSITIVE_INFINITY) {
    const text = say`There is no known way from ${{ from }} to ${{ target }}.`;
    return { between: [], checks: [...checks, failure('hops/other-major', text, 'Check the major version.')] };
  }
  const ahead = given.filter((each) => compareKubernetes(each, from) >= 0 && compareKubernetes(each, target) < 0);
  const minors: string[] = [];
  for (let plus = 1; plus < count; plus++) {
    const ofMinor = (version: string) => minorOf(version) === minorOf(from, plus);
    const version = ahead.find(ofMinor) ?? offered.findLast(ofMinor);
    if (version) ahead.push(version);
    else minors.push(minorOf(from, plus));
  }
  if (minors.length > 0) {
    const text = say`Kubernetes moves one minor at a time, and the way from ${{ from }} to ${{ target }} has no version for ${{ minors }}.`;
    const remedy = advice`Add one for each, with its image if that is pinned: ${viaOption(minors.map((minor) => `${minor}.PATCH`))}.`;
    checks.push(failure('hops/missing-minor', text, remedy));
  }
  return { between: ascending([...new Set(ahead)]), checks };
}

/** Puts a version in place of `{version}`. */
export function withVersion<T>(value: T, version: string | undefined): T {
  return typeof value === 'string' && version ? (value.replaceAll(VERSION_PLACEHOLDER, version) as T) : value;
}

/** The cluster must have a control plane with a version. */
export function startOf({ cluster, groups }: Observed, clusterClass?: ClusterClass): Start {
  const [underWay, asked] = [chainUnderWay(cluster, groups[0]), topologyVersionOf(cluster)];
  return {
    from: (underWay ? groups[0]?.version : asked) ?? (groups[0] && minimumVersionOf(groups[0])) ?? '',
    underWay,
    lowestPool: asked ? undefined : ascending(groups.slice(1).map(lowestOf))[0],
    running: groups.flatMap((group) => [group, ...group.machines].map(({ version }) => version)),
    ofClass: clusterClass?.spec?.kubernetesVersions ?? [],
    picker: patchPickerOf(groups[0]?.object),
  };
}

export async function resolveRoute({ session, signal }: PlanContext, input: UpgradeWorkloadClusterInput, start: Start) {
  const { version: wanted, via } = input;
  if (!wanted) return routeOf(input, start.from);
  const { workloads } = session.settings;
  const http = { env: session.clusters.env, signal };
  const { version, between } = await resolveVersions({ version: wanted, via }, start, workloads, http);
  return routeOf(
    { ...input, version, via: withDueStop(input, start, version) },
    start.from,
    between,
    workloads.versions,
  );
}

/** Adds the hop that the cluster's state calls for: where a chain ends, or where workers that are far behind catch up. */
function withDueStop({ via = [], workersSkipMinors }: UpgradeWorkloadClusterInput, start: Start, target: string) {
  const { from, lowestPool, underWay } = start;
  const catchesUp =
    workersSkipMinors &&
    lowestPool &&
    minorsBetween(from, target) > 0 &&
    !canStay(lowestPool, minorOf(from, 1)) &&
    !via.some(({ version }) => sameMinor(version, from) && compareKubernetes(version, from) >= 0);
  const stop = catchesUp ? from : underWay;
  const isDue = stop && compareKubernetes(stop, target) < 0 && !via.some(({ version }) => sameVersion(version, stop));
  return isDue ? [...via, { version: stop }] : via;
}

export async function resolveVersions(
  { version: wanted, via = [] }: { version: string; via?: { version: string }[] },
  start: Start,
  config: WorkloadsConfig,
  http: HttpOptions,
): Promise<Resolved> {
  const { from, ofClass, picker } = start;
  const versions = listOf(config.versions, ofClass);
  if (picker && !versions && isAlias(wanted)) {
    const text = say`${{ service: picker }} offers only some of Kubernetes' patches, so pawl cannot choose one for ${{ alias: wanted }}.`;
    throw refusal(
      'version/needs-list',
      text,
      'List those that it offers in workloads.versions, or give a full version.',
    );
  }
  const forTarget = listOf(config.versions, start.ofNextClass ?? ofClass);
  const newest = (minor: string) => newestOf(minor, from, { ...config, versions: forTarget }, http);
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
  const inBoth = configured?.filter(
    ({ version, class: own }) => own || ofClass.some((each) => sameVersion(each, version)),
  );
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
