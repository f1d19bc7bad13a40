/** `pawl cluster check --kubernetes-version`: what a version would break. It needs no image, and plans nothing. */
import { nameOf } from '../../kube/objects.js';
import type { PlanContext } from '../../run/operation.js';
import { assertKnownWaivers, isWaived, shownChecks, withWaiverHints } from '../../run/plan/planning.js';
import { AddonCheck, addonsOfVersionList } from './addons/check.js';
import { checkBootVersions } from './bootstrap/check.js';
import { checkSupport } from './checks/support.js';
import { checkDowngrade, checkVendor } from './checks/versions.js';
import { WAIVABLE } from './checks/waivable.js';
import { classOf } from './class/plan.js';
import { Kinds } from './cluster/kinds.js';
import type { CheckWorkloadClusterInput, VersionReport } from './input.js';
import { inspectWorkload } from './inside/inspect.js';
import { checkKubeadm } from './kubeadm/check.js';
import { stepsOfOne, stepsUnderClass } from './kubeadm/survey.js';
import { observeOrRefuse } from './plan/find.js';
import { resolveVersions, startOf } from './plan/route.js';

export async function checkWorkloadCluster(
  context: PlanContext,
  input: CheckWorkloadClusterInput,
): Promise<VersionReport> {
  const { cluster, namespace, name, waive = [] } = input;
  assertKnownWaivers({ waivable: WAIVABLE }, waive);
  const kinds = await Kinds.open(context.kube);
  const observed = await observeOrRefuse(kinds, input);
  const start = startOf(observed, await classOf(kinds, observed.cluster));
  const { from } = start;
  const { session, signal, uid } = context;
  const http = { env: session.clusters.env, signal };
  const { version: to } = await resolveVersions(input, start, session.settings.workloads, http);
  const listed = await addonsOfVersionList(kinds, observed.cluster, from, to, session.settings.workloads);
  const addons = new AddonCheck({ kube: context.kube, namespace, name }, listed.objects);
  const steps = (await stepsUnderClass(context, kinds, observed, to)) ?? (await stepsOfOne(kinds, observed, to));
  context.progress('Looking inside the workload cluster');
  const found = [
    ...checkDowngrade(nameOf(observed.cluster), from, to),
    ...checkVendor(observed.groups[0], [to]),
    ...checkKubeadm(steps),
    ...checkBootVersions(steps),
    ...(await checkSupport(context, { from, target: to })),
    ...(await inspectWorkload(context, input, { target: to, onRelease: addons.onRelease })),
    ...listed.checks,
    ...(await addons.check(from, listed.hops)),
  ];
  // Here, unlike in a plan, what could not be checked decides the answer, so it can be waived too.
  const settled = found.map((check) =>
    check.level === 'unchecked' && isWaived(check, waive) ? { ...check, level: 'waived' as const } : check,
  );
  const checks = withWaiverHints(shownChecks(settled, waive, session), WAIVABLE);
  const clear = !checks.some(({ level }) => ['fail', 'unknown', 'unchecked'].includes(level));
  return { cluster, uid, namespace, name, from, to, clear, checks };
}
