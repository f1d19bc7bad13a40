import type { OfferedVersion } from '../../../config/workloads.js';
import type { Findings } from '../checks/findings.js';
import { ascending, compareKubernetes, minorOf, minorsBetween, sameVersion } from '../cluster/versions.js';
import type { Setting, UpgradeWorkloadClusterInput } from '../input.js';
import { VERSION_PLACEHOLDER } from '../names.js';

/** What the request asks for in one hop. With no version, everything keeps its own. */
export interface HopRequest {
  version?: string;
  image?: string;
  /** The version list's image, where the request gives none. It replaces only an image that is pinned. */
  listedImage?: string;
  set: Setting[];
}

type Request = Pick<UpgradeWorkloadClusterInput, 'version' | 'image' | 'via' | 'set'>;

/**
 * The hops from the control plane's version to the one asked for, never more than a minor at a time.
 * Of `offered`, the last of each minor serves where the request names none.
 */
export function routeOf(
  request: Request,
  from: string | undefined,
  findings: Findings,
  offered: string[] = [],
  list: OfferedVersion[] = [],
): HopRequest[] {
  const { version: target, via = [], set = [] } = request;
  const named = [...via.map(({ version }) => version), target];
  for (const { path, at } of set) {
    if (at && !named.some((version) => sameVersion(version, at))) {
      findings.fail('set', `${path} is to be set at ${at}, which is not a hop.`, 'Name the target or a --via version.');
    }
  }
  const versions = target && from ? versionsBetween(from, target, via, findings, offered) : [];
  return [...versions, target].map((version) => {
    const last = version === target;
    const applies = (value: unknown) => last || (typeof value === 'string' && value.includes(VERSION_PLACEHOLDER));
    const own = via.find((each) => each.version === version && !last)?.image;
    const image = own ?? (applies(request.image) ? request.image : undefined);
    const listedImage = image ? undefined : list.find((each) => sameVersion(each.version, version))?.image;
    return {
      version,
      image,
      ...(listedImage && { listedImage }),
      set: set.filter(({ at, value }) => (at ? sameVersion(at, version) : applies(value))),
    };
  });
}

function versionsBetween(
  from: string,
  target: string,
  via: { version: string }[],
  findings: Findings,
  offered: string[],
): string[] {
  const given = ascending(via.map(({ version }) => version));
  for (const [index, version] of given.entries()) {
    if (compareKubernetes(version, target) >= 0) {
      findings.fail('hops', `The hop ${version} is not below the target ${target}.`, 'Remove it from --via.');
    } else if (sameVersion(version, given[index + 1])) {
      findings.fail('hops', `The hop ${version} is given twice.`, 'Give it once.');
    }
  }
  const minors = minorsBetween(from, target);
  if (minors === Number.POSITIVE_INFINITY) {
    findings.fail('hops', `There is no known way from ${from} to ${target}.`, 'Check the major version.');
    return [];
  }
  const ahead = given.filter((each) => compareKubernetes(each, from) >= 0 && compareKubernetes(each, target) < 0);
  const missing: string[] = [];
  for (let plus = 1; plus < minors; plus++) {
    const ofMinor = (version: string) => minorOf(version) === minorOf(from, plus);
    if (ahead.some(ofMinor)) continue;
    const listed = offered.findLast(ofMinor);
    if (listed) ahead.push(listed);
    else missing.push(minorOf(from, plus));
  }
  if (missing.length > 0) {
    findings.fail(
      'hops',
      `Kubernetes moves one minor at a time, and the way from ${from} to ${target} has no version for ${missing.join(', ')}.`,
      `Add one for each, with its image if that is pinned: ${missing.map((minor) => `--via ${minor}.PATCH=IMAGE`).join(' ')}.`,
    );
  }
  return ascending([...new Set(ahead)]);
}

/** Puts a version in place of `{version}`. */
export function withVersion<T>(value: T, version: string | undefined): T {
  return typeof value === 'string' && version ? (value.replaceAll(VERSION_PLACEHOLDER, version) as T) : value;
}
