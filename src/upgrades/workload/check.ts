/** `pawl cluster check --kubernetes-version`: what a version would break. It needs no image, and plans nothing. */
import type { PlanContext } from '../../run/operation.js';
import { assertKnownWaivers, shownChecks, withWaiverHints } from '../../run/plan/planning.js';
import { failure } from '../checks.js';
import { WAIVABLE } from './checks/findings.js';
import { journeyChecks } from './checks/outlook.js';
import { Kinds } from './cluster/kinds.js';
import { hasTopology } from './cluster/topology.js';
import { compareKubernetes } from './cluster/versions.js';
import type { CheckWorkloadClusterInput, VersionReport } from './input.js';
import { inspectWorkload } from './inside/inspect.js';
import { classOf, observeOrRefuse } from './plan/plan.js';
import { resolveVersions, startOf } from './plan/resolve.js';

export async function checkWorkloadCluster(
  context: PlanContext,
  input: CheckWorkloadClusterInput,
): Promise<VersionReport> {
  const { cluster, namespace, name, waive = [] } = input;
  assertKnownWaivers({ waivable: WAIVABLE }, waive);
  const kinds = await Kinds.open(context.kube);
  const observed = await observeOrRefuse(kinds, input);
  const start = startOf(observed, hasTopology(observed.cluster) ? await classOf(kinds, observed.cluster) : undefined);
  const { from } = start;
  const { session, signal, uid } = context;
  const { version: to } = await resolveVersions(input, start, session.settings.workloads, {
    env: session.clusters.env,
    signal,
  });
  context.progress('Looking inside the cluster');
  const found = [
    ...(compareKubernetes(to, from) < 0
      ? [
          failure(
            'downgrade',
            `The cluster is at ${from}, and Kubernetes cannot be downgraded to ${to}.`,
            `Ask for ${from} or later.`,
          ),
        ]
      : []),
    ...(await journeyChecks(context, { from, target: to })),
    ...(await inspectWorkload(context, input, { target: to })),
  ];
  // Here, unlike in a plan, what could not be checked decides the answer, so it can be waived too.
  const settled = found.map((check) =>
    check.level === 'unchecked' && waive.includes(check.name) ? { ...check, level: 'waived' as const } : check,
  );
  const checks = withWaiverHints(shownChecks(settled, waive, session.redactor), WAIVABLE);
  const clear = !checks.some(({ level }) => level === 'fail' || level === 'unchecked');
  return { cluster, uid, namespace, name, from, to, clear, checks };
}
