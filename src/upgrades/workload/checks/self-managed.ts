/** A workload cluster that is its own management cluster runs Cluster API and cert-manager, and is bound by their matrices. */
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { unlessRejected } from '../../../kube/errors.js';
import { nameOf } from '../../../kube/objects.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, splitImage } from '../../../kube/workloads.js';
import { isVersion, minorOf, sameMinor } from '../../../lib/kubernetes-versions.js';
import { CERT_MANAGER, CORE_LABEL } from '../../../releases/labels.js';
import {
  certManagerRange,
  certManagerSupportOf,
  certManagersFor,
  EXTEND_TABLES,
  supportedRange,
  supportOf,
  type Tables,
} from '../../../releases/support.js';
import { finding, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import type { Observed } from '../cluster/group.js';
import { isSelfManaged } from '../cluster/self-managed.js';
import { installedClusterApi, type UpgradePath } from './support.js';

export interface Hosted {
  clusterApi: string | undefined;
  /** Absent where it is seen not to be installed. `byClusterctl`: pawl can upgrade it. */
  certManager: { version?: string | undefined; byClusterctl?: boolean } | undefined;
}

/** Its rollout drains the controllers that every other run of the management cluster depends on. */
export function runsAlone(checks: Check[]): boolean {
  return checks.some(({ code }) => code === 'self-hosted/drains-controllers');
}

export async function checkSelfManaged(
  context: PlanContext,
  observed: Observed,
  target: string | undefined,
): Promise<Check[]> {
  const { kube, session } = context;
  const [object, from] = [nameOf(observed.cluster), observed.groups[0]?.version];
  const managesItself = await isSelfManaged(kube, observed);
  if (managesItself === undefined) {
    const text = say`Could not check whether ${{ object }} manages itself.`;
    return [finding('unchecked', 'self-hosted/unreadable', text, "Let pawl get the management cluster's Nodes.")];
  }
  if (!managesItself) return [];
  const text = say`${{ object }} manages itself: the rollout drains Cluster API's own controllers, so it runs alone. Expect brief errors.`;
  const matrices =
    from && target ? checkHosting(session.settings.tables, { from, target }, await readHosted(context)) : [];
  return [warning('self-hosted/drains-controllers', text), ...matrices];
}

async function readHosted({ kube }: PlanContext): Promise<Hosted> {
  const labels = `app.kubernetes.io/name=${CERT_MANAGER}`;
  const [clusterApi, controllers] = await Promise.all([
    installedClusterApi(kube),
    unlessRejected(kube.list<Deployment>(DEPLOYMENT, { labels })),
  ]);
  const [controller] = controllers ?? [];
  if (!controller) return { clusterApi, certManager: controllers ? undefined : {} };
  const { tag } = splitImage(controller.spec.template.spec.containers[0]?.image ?? '');
  const byClusterctl = controller.metadata.labels?.[CORE_LABEL] === CERT_MANAGER;
  return { clusterApi, certManager: { version: isVersion(tag) ? tag : undefined, byClusterctl } };
}

/** Pure. Cluster API's upper end is the same for both roles, and every plan checks that. */
export function checkHosting(tables: Tables, path: UpgradePath, { clusterApi = '', certManager }: Hosted): Check[] {
  const checks = certManager ? [checkCertManager(tables, path, certManager)] : [];
  const oldest = supportedRange(tables, clusterApi, 'management')?.oldest;
  if (supportOf(tables, clusterApi, path.target, 'management') !== 'tooOld') return checks;
  const text = say`Cluster API ${{ clusterApi }} runs on Kubernetes from ${{ oldest }}, and not on ${{ minor: minorOf(path.target) }}.`;
  return [warning('cluster-api-support/too-old-to-host', text, `Go on to ${oldest} or later.`), ...checks];
}

function checkCertManager(
  tables: Tables,
  { from, target }: UpgradePath,
  { version, byClusterctl }: NonNullable<Hosted['certManager']>,
): Check {
  const [minor, stays] = [minorOf(target), sameMinor(from, target)];
  if (!version) {
    const text = say`Could not read which cert-manager runs here, and so whether it supports ${{ minor }}.`;
    const remedy = "Let pawl list Deployments, or read cert-manager's list of supported releases.";
    return finding(stays ? 'unchecked' : 'unknown', 'cert-manager-support/release-unknown', text, remedy);
  }
  const [verdict, range] = [certManagerSupportOf(tables, version, target), certManagerRange(tables, version)];
  if (verdict === 'unknown' || !range) {
    const text = say`pawl's tables do not say whether cert-manager ${{ version }} supports Kubernetes ${{ minor }}.`;
    return warning('cert-manager-support/not-in-table', text, EXTEND_TABLES);
  }
  const supports = say`cert-manager ${{ version }} supports Kubernetes ${{ oldest: range.oldest }} to ${{ newest: range.newest }}`;
  if (verdict === 'supported') return finding('pass', 'cert-manager-support/ok', say`${supports}.`);
  const text = say`${supports}, and not ${{ minor }}.`;
  if (verdict === 'tooOld') return warning('cert-manager-support/too-old', text, `Go on to ${range.oldest} or later.`);
  const [fitting] = certManagersFor(tables, target);
  const remedy = fitting
    ? `Upgrade cert-manager to ${fitting} or later first.`
    : `pawl knows no release that does. ${EXTEND_TABLES}`;
  // Whoever installed another one may have a build with a longer life.
  return finding(byClusterctl && !stays ? 'fail' : 'warn', 'cert-manager-support/too-new', text, remedy);
}
