/** Which exact version `v1.33`, `latest-patch` or `next-minor` stands for. */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { OfferedVersion, WorkloadsConfig } from '../../config/workloads.js';
import {
  ascending,
  compareKubernetes,
  isVersion,
  minorOf,
  PRERELEASE,
  parse,
  sameMinor,
  vendorOf,
} from '../../lib/kubernetes-versions.js';
import { bodyOf, type HttpOptions, request, SourceError } from '../../lib/net/http.js';
import { lastKnownPatch, supportOf, type Tables } from '../support.js';

const RELEASE_MARKERS = 'https://dl.k8s.io/release';
const MARKER_LIMITS = { maxBytes: 64 * 1024, timeoutMs: 15_000 };

/** Whether a requested version leaves the patch to pawl. */
export function isAlias(wanted: string): boolean {
  return !isVersion(wanted) || parse(wanted).patch === undefined;
}

/** The minor that an alias means for a cluster at `from`. */
export function minorWanted(alias: string, from: string): string {
  return isVersion(alias) ? minorOf(alias) : minorOf(from, alias === 'next-minor' ? 1 : 0);
}

/** The newest of `versions` in a minor that is of the same distribution as `from`, and no prerelease. */
export function newestListed(versions: string[], minor: string, from: string): string | undefined {
  return ascending(versions).findLast(
    (each) => sameMinor(each, minor) && vendorOf(each) === vendorOf(from) && !PRERELEASE.test(parse(each).suffix),
  );
}

/** The newest version of a minor for a cluster at `from`: from the list if there is one, else from the release marker. */
export async function newestOf(
  minor: string,
  from: string,
  { versions, releaseMarkers = RELEASE_MARKERS }: WorkloadsConfig,
  http: HttpOptions,
): Promise<string> {
  const vendor = vendorOf(from);
  if (versions) {
    const listed = versions.map(({ version }) => version);
    const newest = newestListed(listed, minor, from);
    if (newest) return newest;
    throw refusal(
      'version/not-listed',
      say`The version list has no release of ${{ minor }}${vendor && ` with the suffix ${vendor}`}. It has: ${listed.join(', ')}.`,
      'Add one to workloads.versions, or give a full version.',
    );
  }
  if (vendor) {
    throw refusal(
      'version/vendor-build',
      say`The workload cluster runs ${{ version: from }}, and Kubernetes' release markers know no ${{ vendor }} builds.`,
      'List them in workloads.versions, or give a full version.',
    );
  }
  const marker = `${releaseMarkers.replace(/\/+$/, '')}/stable-${minor.slice(1)}.txt`;
  const response = await request(marker, { ...http, ...MARKER_LIMITS });
  if (response.status === 404) {
    const fault = say`Kubernetes has no release of ${{ minor }}: there is no ${{ source: response.source }}.`;
    throw refusal('version/unreleased-minor', fault, 'Ask for an earlier minor.');
  }
  const text = bodyOf(response).toString().trim();
  if (/^v\d+\.\d+\.\d{1,6}$/.test(text) && sameMinor(text, minor)) return text;
  throw new SourceError(
    `${response.source} does not hold a release of ${minor}. A proxy or a login page may be in the way.`,
  );
}

export interface NextTargets {
  /** A later patch of the cluster's own minor. */
  patch?: string;
  /** The newest version of the next minor. */
  minor?: string;
  /** The installed Cluster API does not support `minor`, so the providers come first. */
  needsNewerClusterApi?: true;
}

/** Where a cluster can go next, by the version list or else the tables. Pure, so a report can ask for every cluster. */
export function nextTargets(
  tables: Tables,
  from: string,
  known: { versions?: OfferedVersion[]; clusterApi?: string },
): NextTargets {
  if (!isVersion(from)) return {};
  const [patch, minor] = [minorOf(from), minorOf(from, 1)].map((each) => {
    const versions = known.versions?.map(({ version }) => version) ?? ascending([lastKnownPatch(tables, each)]);
    return newestListed(versions, each, from);
  });
  // A control plane that is asked for a minor alone chooses its own patch.
  const isBehind = patch && !isAlias(from) && compareKubernetes(patch, from) > 0;
  const unsupported = minor && known.clusterApi && supportOf(tables, known.clusterApi, minor) === 'tooNew';
  return { ...(isBehind && { patch }), ...(minor && { minor }), ...(unsupported && { needsNewerClusterApi: true }) };
}
