/** Whether a version exists, lives, and is one that the installed Cluster API supports. */
import type { Check } from '../../../api/run.js';
import type { OfferedVersion } from '../../../config/workloads.js';
import type { KubeClient } from '../../../kube/client.js';
import { isRejection } from '../../../kube/errors.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, splitImage } from '../../../kube/workloads.js';
import { vendorOf } from '../../../lib/kubernetes-versions.js';
import { normalizeVersion } from '../../../lib/versions.js';
import { PROVIDER_LABEL } from '../../../releases/labels.js';
import {
  endOfLife,
  firstClusterApiFor,
  isPastEndOfLife,
  isSupportDataStale,
  lastKnownPatch,
  SUPPORT_DATE,
  supportedRange,
  supportOf,
  wasReleased,
} from '../../../releases/support.js';
import { failure, orPass, warning } from '../../checks.js';
import { minorOf, sameMinor, sameVersion } from '../cluster/versions.js';

export const SUPPORT = 'cluster-api-support';
export const RELEASED = 'released';

const PROVIDER = { apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3', kind: 'Provider' };

export interface Journey {
  from: string;
  /** The hops before the target. */
  via?: string[];
  target: string;
}

export interface Known {
  clusterApi: string | undefined;
  /** The worker's version list, which vouches for its entries. */
  versions?: OfferedVersion[] | undefined;
  now: Date;
}

/** By clusterctl's inventory or, where something else installed Cluster API, by the tag of its controller's image. */
export async function installedClusterApi(kube: KubeClient): Promise<string | undefined> {
  const orNone = (error: unknown) => {
    if (!isRejection(error)) throw error;
    return [];
  };
  const core = (await kube.list(PROVIDER).catch(orNone)).find(({ type }) => type === 'CoreProvider');
  if (core) return normalizeVersion(String(core.version));
  const controllers = await kube
    .list<Deployment>(DEPLOYMENT, { labels: { [PROVIDER_LABEL]: 'cluster-api' } })
    .catch(orNone);
  const manager = controllers
    .flatMap(({ spec }) => spec.template.spec.containers)
    .find(({ name }) => name === 'manager');
  return normalizeVersion(splitImage(manager?.image ?? '').tag ?? '');
}

/** Pure. */
export function supportChecks(journey: Journey, { clusterApi, versions = [], now }: Known): Check[] {
  const { from, via = [], target } = journey;
  const unvouched = [...via, target].filter(
    (each) => !sameVersion(each, from) && !versions.some(({ version }) => sameVersion(version, each)),
  );
  return [
    clusterApiSupport(journey, clusterApi),
    ...orPass(RELEASED, unvouched.flatMap(unreleased), `Nothing says that ${target} does not exist.`),
    ...lifeOf(target, now),
    ...(isSupportDataStale(now)
      ? [
          warning(
            'support-tables',
            `pawl's tables of releases date from ${SUPPORT_DATE}, and lack later ones.`,
            'Upgrade pawl.',
          ),
        ]
      : []),
  ];
}

export function clusterApiSupport({ from, target }: Journey, clusterApi: string | undefined): Check {
  const minor = minorOf(target);
  if (!clusterApi) {
    const message = `Could not check that Cluster API supports ${minor}. Neither an inventory record nor an image tag gives its release.`;
    return { name: SUPPORT, level: 'unchecked', message };
  }
  const [verdict, range] = [supportOf(clusterApi, target), supportedRange(clusterApi)];
  if (verdict === 'unknown' || !range) {
    const message = `pawl's table of ${SUPPORT_DATE} ends before Cluster API ${clusterApi}, so it cannot tell whether that supports ${minor}.`;
    return warning(SUPPORT, message, "Read that release's notes, or upgrade pawl.");
  }
  const supports = `Cluster API ${clusterApi} supports workload clusters from ${range.oldest} to ${range.newest}`;
  if (verdict === 'supported') return { name: SUPPORT, level: 'pass', message: `${supports}.` };
  const message = `${supports}, and not ${minor}.`;
  // Neither of the first two takes the cluster further from what is supported.
  if (verdict === 'tooOld') return warning(SUPPORT, message, `Go on to ${range.oldest} or later.`);
  const first = firstClusterApiFor(target);
  const remedy = first
    ? `Upgrade Cluster API to ${first} or later first.`
    : `No release up to ${SUPPORT_DATE} does. Ask for ${range.newest} at most.`;
  return (sameMinor(from, target) ? warning : failure)(SUPPORT, message, remedy);
}

function unreleased(version: string): Check[] {
  const [verdict, last] = [wasReleased(version), lastKnownPatch(version)];
  if (verdict === 'yes') return [];
  // A vendor may go on patching a minor that upstream has ended.
  if (verdict === 'never' && !vendorOf(version)) {
    const message = `Kubernetes ${version} was never released: ${minorOf(version)} ended with ${last}.`;
    return [failure(RELEASED, message, `Ask for ${last}, or list your own build in workloads.versions.`)];
  }
  const message = `Kubernetes had not released ${version} by ${SUPPORT_DATE}, where pawl's table ends${last ? ` with ${last}` : ''}.`;
  return [warning(RELEASED, message, 'Check that it exists.')];
}

function lifeOf(target: string, now: Date): Check[] {
  const [name, minor, end] = ['end-of-life', minorOf(target), endOfLife(target)];
  if (!end) return [];
  if (!isPastEndOfLife(target, now))
    return [{ name, level: 'pass', message: `Kubernetes ${minor} gets patches until ${end}.` }];
  return [warning(name, `Kubernetes ${minor} reached its end of life on ${end}.`, 'Plan the next minor too.')];
}
