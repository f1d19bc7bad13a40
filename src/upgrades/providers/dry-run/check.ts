import { say } from '../../../api/reasons.js';
import { hasStatus } from '../../../kube/errors.js';
import { NODE, type Node } from '../../../kube/types.js';
import { failure, orPass } from '../../../run/checks.js';
import type { PlannedChange } from '../install/plan/change.js';
import { admitControllers } from './controllers.js';
import { checkDeletions } from './deletions.js';
import { checkPods, type DryRunContext } from './pods.js';
import { checkRequests } from './requests.js';
import { deferredChecks } from './result.js';

const PASSED = 'The API server accepts every write that can be tried beforehand.';

/** Finds, by dry runs and reads, what the cluster would refuse once the run or its rollback has begun. */
export async function checkWithDryRuns(given: Omit<DryRunContext, 'back' | 'nodes'>, changes: PlannedChange[]) {
  const { kube, pinned, live } = given;
  const [back, nodes] = await Promise.all([
    admitControllers(kube, pinned.snapshot, live),
    kube.list<Node>(NODE).catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error))),
  ]);
  const context = { ...given, back, nodes };
  const found = (await Promise.all([checkDeletions(context), checkRequests(context), checkPods(context)])).flat();
  const writes = changes.flatMap(({ assessments }) => assessments);
  const remedy = 'Correct the manifest, its variables, or the admission policy that refuses it.';
  const refused = writes.flatMap(({ refusal }) =>
    refusal ? failure('dry-run/write-refused', say`${{ refusal }}`, remedy) : [],
  );
  const hasFailed = found.some(({ name, level }) => name === 'dry-run' && level === 'fail');
  const untried = writes.flatMap(({ change, deferred }) => (change ? { what: change.object, deferred } : []));
  const verdict = hasFailed ? refused : orPass('dry-run', refused, PASSED);
  return [...found, ...verdict, ...deferredChecks('dry-run', untried)];
}
