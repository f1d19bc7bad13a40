/** Whether the new Cluster API supports the workload clusters, and the new cert-manager the management cluster. Pure. */
import { listed, say } from '../../../api/reasons.js';
import { advice, command, option, type Remedy } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { minorOf, minorsBetween, sameMinor } from '../../../lib/kubernetes-versions.js';
import {
  certManagerRange,
  certManagerSupportOf,
  certManagersFor,
  dateOf,
  EXTEND_TABLES,
  supportedRange,
  supportOf,
  type Tables,
} from '../../../releases/support.js';
import { failure, finding, orPass, warning } from '../../../run/checks.js';

const CLUSTERS_SHOWN = 15;

export type ClusterVersion = [cluster: string, version: string];

/** The core provider's. */
export interface CoreMove {
  from: string;
  to: string;
}

/** Only a cluster that loses its support refuses the plan. `undefined` is a kind that could not be read. */
export function checkWorkloadSupport(
  tables: Tables,
  { from, to: clusterApi }: CoreMove,
  versions: (ClusterVersion | undefined)[],
): Check[] {
  // A patch never drops a Kubernetes minor.
  const mayDrop = !sameMinor(from, clusterApi);
  const unseen = mayDrop ? 'unknown' : 'unchecked';
  const range = supportedRange(tables, clusterApi);
  if (!range) {
    const text = say`pawl does not know which workload clusters Cluster API ${{ clusterApi }} supports.`;
    return versions.length > 0 ? [finding(unseen, 'workload-support/unlisted', text, EXTEND_TABLES)] : [];
  }
  if (!versions.every((each) => each !== undefined)) {
    const text = 'Clusters cannot be read while the core provider is down.';
    return [
      finding(unseen, 'workload-support/core-down', text, 'Bring it up first, or check their versions yourself.'),
    ];
  }
  const supports = say`Cluster API ${{ clusterApi }} supports workload clusters from ${{ oldest: range.oldest }} to ${{ newest: range.newest }}`;
  const check = (support: string, code: string, remedy: Remedy) => {
    const outside = versions.filter(([, version]) => supportOf(tables, clusterApi, version) === support);
    const isLost = ([, version]: ClusterVersion) =>
      mayDrop && support !== 'unknown' && supportOf(tables, from, version) !== support;
    const which = support === 'unknown' ? 'and pawl does not know about' : 'and so not';
    const named = (level: Check['level'], some: ClusterVersion[]) => {
      const names = [...new Map(some)].map(([cluster, version]) => `${cluster} (${version})`).sort();
      const text = say`${supports}, ${which} ${{ clusters: listed(names, CLUSTERS_SHOWN), count: names.length }}.`;
      return names.length > 0 ? [finding(level, code, text, remedy)] : [];
    };
    const already = outside.filter((each) => !isLost(each));
    return [...named('fail', outside.filter(isLost)), ...named('warn', already)];
  };
  const findings = [
    ...check('tooOld', 'workload-support/too-old', advice`Upgrade these first: ${command`pawl cluster upgrade`}`),
    ...check('tooNew', 'workload-support/too-new', 'Choose a newer release of Cluster API.'),
    ...check('unknown', 'workload-support/unknown', `See its release notes. ${EXTEND_TABLES}`),
  ];
  return orPass('workload-support', findings, say`${supports}, and none is outside that.`);
}

interface CertManagerMove {
  from?: string | undefined;
  to: string;
  /** The release that clusterctl installs with this core provider. */
  usual?: string | undefined;
}

/** clusterctl installs its release on any Kubernetes, so only a later minor that the cluster is too old for refuses a plan. */
export function checkCertManagerSupport(
  tables: Tables,
  kubernetes: string,
  { from, to: version, usual }: CertManagerMove,
): Check {
  const [support, range] = [certManagerSupportOf(tables, version, kubernetes), certManagerRange(tables, version)];
  if (support === 'unknown' || !range) {
    const text = say`pawl's tables of ${dateOf(tables)} do not say whether cert-manager ${{ version }} supports Kubernetes ${{ kubernetes }}.`;
    // The run itself sees it issue a certificate before any provider is touched.
    return warning('cert-manager-support/not-in-table', text, EXTEND_TABLES);
  }
  const { oldest, newest } = range;
  const text = say`cert-manager ${{ version }} supports Kubernetes ${{ oldest }} to ${{ newest }}, and the management cluster runs ${{ kubernetes }}.`;
  if (support === 'supported') return finding('pass', 'cert-manager-support/ok', text);
  const fitting = certManagersFor(tables, kubernetes).at(-1);
  if (support === 'tooNew') {
    const remedy = fitting
      ? `Go on to cert-manager ${fitting}.`
      : `No release in pawl's tables of ${dateOf(tables)} supports ${minorOf(kubernetes)}. ${EXTEND_TABLES}`;
    return warning('cert-manager-support/too-new', text, remedy);
  }
  const first = `Upgrade Kubernetes to ${oldest} first`;
  if (sameMinor(from, version) || (usual && minorsBetween(usual, version) <= 0))
    return warning('cert-manager-support/too-old', text, `Upgrade Kubernetes to ${oldest}.`);
  const remedy = fitting
    ? advice`${first}, or name a release of ${fitting} or earlier with ${option('certManagerVersion', 'VERSION')}.`
    : `${first}.`;
  return failure('cert-manager-support/too-old', text, remedy);
}
