/** Whether a version was released, still gets patches, and is supported by the installed Cluster API. */
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { OfferedVersion } from '../../../config/workloads.js';
import type { KubeClient } from '../../../kube/client.js';
import { unlessRejected } from '../../../kube/errors.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, splitImage } from '../../../kube/workloads.js';
import { minorOf, sameMinor, sameVersion, vendorOf } from '../../../lib/kubernetes-versions.js';
import { normalizeVersion } from '../../../lib/versions.js';
import { PROVIDER_LABEL } from '../../../releases/labels.js';
import {
  dateOf,
  EXTEND_TABLES,
  endOfLife,
  firstClusterApiFor,
  isPastEndOfLife,
  isSupportDataStale,
  lastKnownPatch,
  mayBeReleasedBy,
  minorsOfUnknownRemovals,
  reachedSince,
  supportedRange,
  supportOf,
  type Tables,
  wasReleased,
} from '../../../releases/support.js';
import { about, failure, finding, orPass, unknown, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { CORE_GROUP } from '../cluster/contract.js';

const CORE = 'cluster-api';
const PROVIDER = { apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3', kind: 'Provider' };

export interface UpgradePath {
  from: string;
  /** The hops before the target. */
  via?: string[];
  target: string;
}

interface Installed {
  tables: Tables;
  clusterApi: string | undefined;
  /** Where that is not known: a release that it cannot be older than. */
  atLeast?: string | undefined;
  /** The worker's version list. pawl trusts that its entries exist. */
  versions?: OfferedVersion[] | undefined;
  now: Date;
}

export async function checkSupport({ kube, session }: PlanContext, path: UpgradePath): Promise<Check[]> {
  const { tables, workloads } = session.settings;
  const { versions } = workloads;
  const clusterApi = await installedClusterApi(kube);
  const servesV1beta2 = !clusterApi && (await kube.versionsOf(CORE_GROUP)).includes(`${CORE_GROUP}/v1beta2`);
  return supportChecks(path, {
    tables,
    clusterApi,
    atLeast: servesV1beta2 ? 'v1.11' : undefined,
    versions,
    now: new Date(),
  });
}

/** By clusterctl's inventory or, where something else installed Cluster API, by the tag of its controller's image. */
export async function installedClusterApi(kube: KubeClient, provider = CORE): Promise<string | undefined> {
  const record = (await unlessRejected(kube.list(PROVIDER)))?.find(({ type, metadata }) =>
    provider === CORE ? type === 'CoreProvider' : metadata.name === provider,
  );
  if (record) return normalizeVersion(String(record.version));
  const labels = { [PROVIDER_LABEL]: provider };
  const controllers = (await unlessRejected(kube.list<Deployment>(DEPLOYMENT, { labels }))) ?? [];
  const manager = controllers
    .flatMap(({ spec }) => spec.template.spec.containers)
    .find(({ name }) => name === 'manager');
  return normalizeVersion(splitImage(manager?.image ?? '').tag ?? '');
}

/** Pure. */
export function supportChecks(
  path: UpgradePath,
  { tables, clusterApi, atLeast, versions = [], now }: Installed,
): Check[] {
  const { from, via = [], target } = path;
  const unlisted = [...via, target].filter(
    (each) => !sameVersion(each, from) && !versions.some(({ version }) => sameVersion(version, each)),
  );
  const stale = say`pawl's tables of releases date from ${{ date: dateOf(tables) }}, and lack later ones.`;
  return [
    clusterApiSupport(tables, path, clusterApi, atLeast),
    ...orPass(
      'released',
      unlisted.flatMap((each) => unreleased(tables, each, now)),
      say`${{ version: target }} exists, as far as pawl knows.`,
    ),
    ...checkEndOfLife(tables, target, now),
    ...(isSupportDataStale(tables, now) ? [warning('support-tables/stale', stale, EXTEND_TABLES)] : []),
    ...checkRemovalsAreKnown(tables, path),
  ];
}

function checkRemovalsAreKnown(tables: Tables, { from, target }: UpgradePath): Check[] {
  const minors = minorsOfUnknownRemovals(tables, from, target);
  const text = say`pawl's tables do not say which APIs go with Kubernetes ${{ minors }}.`;
  const remedy =
    "List them as `removedApis` under `tables` in pawl's configuration, with `{}` for none, or upgrade pawl.";
  return minors.length > 0 ? [about('tables', unknown('removed-apis/not-in-table', text, remedy))] : [];
}

function checkEndOfLife(tables: Tables, target: string, now: Date): Check[] {
  const [minor, date] = [minorOf(target), endOfLife(tables, target)];
  if (!date) return [];
  const ended = say`Kubernetes ${{ minor }} reached its end of life on ${{ date }}.`;
  const past = isPastEndOfLife(tables, target, now)
    ? [warning('end-of-life/past', ended, 'Plan the next minor too.')]
    : [];
  return orPass('end-of-life', past, say`Kubernetes ${{ minor }} gets patches until ${{ date }}.`);
}

export function clusterApiSupport(
  tables: Tables,
  { from, target }: UpgradePath,
  clusterApi: string | undefined,
  atLeast = clusterApi,
): Check {
  const minor = minorOf(target);
  // Being too new for a cluster's version is no reason against its upgrade, so only the upper end has to be seen.
  const isHarmless = sameMinor(from, target) || (atLeast !== undefined && reachedSince(tables, atLeast, target));
  if (!clusterApi) {
    const text = say`Could not check that Cluster API supports ${{ minor }}. Neither an inventory record nor an image tag gives its release.`;
    if (isHarmless) return finding('unchecked', 'cluster-api-support/release-unknown', text);
    const remedy = "Let pawl list clusterctl's Providers or Deployments, or read the notes of your release.";
    return unknown('cluster-api-support/release-unknown', text, remedy);
  }
  const [verdict, range] = [supportOf(tables, clusterApi, target), supportedRange(tables, clusterApi)];
  if (verdict === 'unknown' || !range) {
    const text = say`pawl's table of ${dateOf(tables)} ends before Cluster API ${{ clusterApi }}, so it cannot tell whether that supports ${{ minor }}.`;
    const remedy = `Read that release's notes. ${EXTEND_TABLES}`;
    return finding(isHarmless ? 'warn' : 'unknown', 'cluster-api-support/not-in-table', text, remedy);
  }
  const { oldest, newest } = range;
  const supports = say`Cluster API ${{ clusterApi }} supports workload clusters from ${{ oldest }} to ${{ newest }}`;
  if (verdict === 'supported') return finding('pass', 'cluster-api-support/ok', say`${supports}.`);
  const text = say`${supports}, and not ${{ minor }}.`;
  // Only a warning where the upgrade takes the cluster no further from what is supported.
  if (verdict === 'tooOld') return warning('cluster-api-support/too-old', text, `Go on to ${oldest} or later.`);
  const first = firstClusterApiFor(tables, target);
  const remedy = first
    ? `Upgrade Cluster API to ${first} or later first.`
    : `No release up to ${dateOf(tables)} does. Ask for ${newest} at most, or add a later one under \`tables\` in pawl's configuration.`;
  return finding(sameMinor(from, target) ? 'warn' : 'fail', 'cluster-api-support/too-new', text, remedy);
}

function unreleased(tables: Tables, version: string, now: Date): Check[] {
  const [verdict, last] = [wasReleased(tables, version), lastKnownPatch(tables, version)];
  if (verdict === 'yes') return [];
  // A vendor may go on patching a minor that upstream has ended.
  if (verdict === 'never' && !vendorOf(version)) {
    const text = say`Kubernetes ${{ version }} was never released: ${minorOf(version)} ended with ${{ last }}.`;
    return [failure('released/never', text, `Ask for ${last}, or list your own build in workloads.versions.`)];
  }
  const text = say`Kubernetes had not released ${{ version }} by ${tables.date}, and pawl's table ends ${last ? `with ${last}` : 'before it'}.`;
  if (vendorOf(version) || mayBeReleasedBy(tables, version, now))
    return [warning('released/not-in-table', text, 'Check that it exists.')];
  const remedy =
    "Check for a typing error. If it exists, list it in `workloads.versions` or under `tables` in pawl's configuration, or upgrade pawl.";
  return [about(version, unknown('released/too-far-ahead', text, remedy))];
}
