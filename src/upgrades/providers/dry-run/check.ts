import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { Crd } from '../../../kube/crds.js';
import { hasStatus } from '../../../kube/errors.js';
import { NODE, type Node } from '../../../kube/types.js';
import { failure, orPass } from '../../../run/checks.js';
import type { PlannedChange } from '../install/plan/change.js';
import { type AdmittedController, admitControllers } from './controllers.js';
import { checkDeletions } from './deletions.js';
import { checkPods, type DryRunContext } from './pods.js';
import { checkRequests } from './requests.js';
import { deferredChecks } from './result.js';

/** Finds, by dry runs and reads, what the cluster would refuse once the run or its rollback has begun. */
export async function checkWithDryRuns(
  context: DryRunContext,
  changes: PlannedChange[],
  controllers: AdmittedController[],
  migrated: Crd[],
): Promise<Check[]> {
  const { kube, pinned, live } = context;
  const [back, nodes] = await Promise.all([
    admitControllers(kube, pinned.snapshot, live),
    kube.list<Node>(NODE).catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error))),
  ]);
  // The objects of each provider's first release were tried as it was compared with the cluster.
  const releases = pinned.hops.flat();
  const later = controllers.filter(({ installation }) =>
    releases.slice(0, Math.max(0, releases.indexOf(installation))).some(({ name }) => name === installation.name),
  );
  const [deletions, requests, pods] = await Promise.all([
    checkDeletions(context, nodes),
    checkRequests(context, migrated, later, back),
    checkPods(context, controllers, back, nodes),
  ]);
  const writes = changes.flatMap(({ assessments }) => assessments);
  const remedy = 'Correct the manifest, its variables, or the admission policy that refuses it.';
  const refused = writes.flatMap(({ refusal }) =>
    refusal ? failure('dry-run/write-refused', say`${{ refusal }}`, remedy) : [],
  );
  const hasFailed = requests.some(({ name, level }) => name === 'dry-run' && level === 'fail');
  const untried = writes.flatMap(({ change, deferred }) => (change ? { what: change.object, deferred } : []));
  return [
    ...[...deletions, ...requests, ...pods],
    ...(hasFailed
      ? refused
      : orPass('dry-run', refused, 'The API server accepts every write that can be tried beforehand.')),
    ...deferredChecks('dry-run', untried),
  ];
}
