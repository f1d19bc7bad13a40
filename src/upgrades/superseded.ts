import { KubeError, UnreachableError } from '../kube/errors.js';
import type { PlanContext } from '../run/operation.js';
import { readPin } from '../run/plan/pin.js';

/** What the run that a plan would supersede has pinned. A pin that is missing or damaged is one of the reasons to supersede. */
export async function supersededPin<Pinned>(context: PlanContext): Promise<Pinned | undefined> {
  const { kube, session, uid, superseding: run } = context;
  try {
    return run === undefined ? undefined : (await readPin<Pinned>(kube, session.redactor, { uid, run })).pinned;
  } catch (error) {
    if (error instanceof KubeError || error instanceof UnreachableError || context.signal.aborted) throw error;
    return undefined;
  }
}
