import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { OfferedVersion } from '../../../config/workloads.js';
import { ascending, compareKubernetes, minorOf, minorsBetween, sameVersion } from '../../../lib/kubernetes-versions.js';
import { failure } from '../../../run/checks.js';
import type { Setting, UpgradeWorkloadClusterInput } from '../input.js';
import { VERSION_PLACEHOLDER } from '../names.js';
import { viaOption } from '../options.js';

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
export function routeOf(request: Request, from: string, offered: string[] = [], list: OfferedVersion[] = []) {
  const { version: target, via = [], set = [] } = request;
  const given = ascending(via.map(({ version }) => version));
  const unplaced = set.flatMap(({ path, at }) => {
    if (!at || [...given, target].some((version) => sameVersion(version, at))) return [];
    const text = say`${{ path }} is to be set at ${{ version: at }}, which is not a hop.`;
    return failure('set/not-a-hop', text, advice`Name the target or a ${option('via')} version.`);
  });
  const { between = [], checks = [] } = target && from ? versionsBetween(from, target, given, offered) : {};
  const route = [...between, target].map((version): HopRequest => {
    const last = version === target;
    const applies = (value: unknown) => last || (typeof value === 'string' && value.includes(VERSION_PLACEHOLDER));
    const own = via.find((each) => each.version === version && !last)?.image;
    const image = own ?? (applies(request.image) ? request.image : undefined);
    const listedImage = image ? undefined : list.find((each) => sameVersion(each.version, version))?.image;
    const due = set.filter(({ at, value }) => (at ? sameVersion(at, version) : applies(value)));
    return { version, image, listedImage, set: due };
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
