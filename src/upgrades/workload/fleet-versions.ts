import type { OfferedVersion } from '../../config/workloads.js';
import { sameMinor, sameVersion, vendorOf } from '../../lib/kubernetes-versions.js';
import { isAlias } from '../../releases/kubernetes/targets.js';
import type { Resolution } from '../kind.js';
import type { UpgradeWorkloadClusterInput, WorkloadDetails } from './input.js';

export const KUBERNETES = 'kubernetes';

type Versions = Pick<UpgradeWorkloadClusterInput, 'version' | 'via'>;

interface Settled<Request> {
  /** With exact versions. */
  request: Request;
  /** What this cluster settles for later ones. */
  resolved: Resolution[];
  notes: string[];
  /** The cluster's own plan had these very versions. */
  isOwn: boolean;
}

/** Puts exact versions in place of an alias. For each minor, the first cluster that needs it decides for the fleet. */
export function settleVersions<Request extends Versions>(
  request: Request,
  { to, hops }: Pick<WorkloadDetails, 'to' | 'hops'>,
  settled: Resolution[],
  listed: OfferedVersion[] | undefined,
): Settled<Request> {
  const { version: wanted, via = [] } = request;
  const resolution = (version: string) => ({ name: KUBERNETES, version });
  // A control plane that takes a minor alone chooses its own patch.
  if (!wanted || !to || !isAlias(wanted) || isAlias(to)) {
    return { request, resolved: to && !isAlias(to) ? [resolution(to)] : [], notes: [], isOwn: true };
  }
  const earlier = settled.map(({ version }) => version);
  const settledFor = (own: string) => earlier.find((each) => sameMinor(each, own) && vendorOf(each) === vendorOf(own));
  const between = hops
    .flatMap(({ version }) => version ?? [])
    .filter((version) => version !== to && !via.some((hop) => sameVersion(hop.version, version)));
  const own = [...between, to];
  // A cluster that is ahead of the version list stays there, and must not draw the others after it.
  const isListed = (version: string) => listed?.some((each) => sameVersion(each.version, version)) ?? true;
  const news = own.filter((version) => !settledFor(version) && isListed(version));
  const added = between.map((version) => ({ version: settledFor(version) ?? version }));
  const isFirst = earlier.length > 0 && news.length > 0;
  return {
    request: { ...request, version: settledFor(to) ?? to, ...(added.length > 0 && { via: [...via, ...added] }) },
    resolved: news.map(resolution),
    notes: isFirst
      ? [`It is the first to get ${KUBERNETES} ${news.join(', ')}; earlier clusters get ${earlier.join(', ')}.`]
      : [],
    isOwn: own.every((version) => (settledFor(version) ?? version) === version),
  };
}
