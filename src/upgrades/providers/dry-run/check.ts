import type { Check } from '../../../api/run.js';
import { hasStatus } from '../../../kube/errors.js';
import { NODE } from '../../../kube/types.js';
import { type AdmittedController, admitControllers } from './controllers.js';
import { checkDeletions } from './deletions.js';
import { checkPods, type DryRunContext } from './pods.js';
import { checkRequests, type Requests } from './requests.js';

/** Finds, by dry runs and reads, what the cluster would refuse once the run or its rollback has begun. */
export async function rehearse(
  context: DryRunContext,
  controllers: AdmittedController[],
  plan: Pick<Requests, 'migrated' | 'mayRoll'>,
): Promise<Check[]> {
  const { kube, pinned, live } = context;
  const [back, nodes] = await Promise.all([
    admitControllers(kube, pinned.snapshot, live),
    kube.list(NODE).catch((error: unknown) => (hasStatus(error, 403) ? [] : Promise.reject(error))),
  ]);
  // The objects of each provider's first release were tried as it was compared with the cluster.
  const releases = pinned.hops.flat();
  const later = controllers.filter(({ installation }) =>
    releases.slice(0, Math.max(0, releases.indexOf(installation))).some(({ name }) => name === installation.name),
  );
  const checks = await Promise.all([
    checkDeletions(context, nodes, plan.mayRoll),
    checkRequests(context, { ...plan, later, back }),
    checkPods(context, controllers, back, nodes),
  ]);
  return checks.flat();
}
