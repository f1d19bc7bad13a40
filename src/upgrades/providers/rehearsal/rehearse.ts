import type { Check } from '../../../api/run.js';
import { type AdmittedController, admitControllers } from './controllers.js';
import { checkDeletions } from './deletions.js';
import { rehearsePods, type Stage } from './pods.js';
import { type Requests, rehearseRequests } from './requests.js';

/** Finds, by dry runs and reads, what the cluster would refuse once the run or its rollback has begun. */
export async function rehearse(
  stage: Stage,
  controllers: AdmittedController[],
  plan: Pick<Requests, 'migrated' | 'mayRoll'>,
): Promise<Check[]> {
  const { kube, pinned, live } = stage;
  const back = await admitControllers(kube, pinned.snapshot, live);
  // The objects of each provider's first release were tried as it was compared with the cluster.
  const releases = pinned.hops.flat();
  const later = controllers.filter(({ installation }) =>
    releases.slice(0, Math.max(0, releases.indexOf(installation))).some(({ name }) => name === installation.name),
  );
  const checks = await Promise.all([
    checkDeletions(stage),
    rehearseRequests(stage, { ...plan, later, back }),
    rehearsePods(stage, controllers, back),
  ]);
  return checks.flat();
}
