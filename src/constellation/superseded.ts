import type { Check } from '../api/run.js';
import type { PlanContext } from '../run/operation.js';
import { isPinned, readPin } from '../run/pin.js';
import type { JoinSnapshot } from './join-config.js';
import { sameMeasurements } from './measurements.js';
import type { NodeSpec } from './node-version.js';
import type { Pinned } from './pinned.js';
import { sameReference } from './rollout.js';

/**
 * Where the superseded run wrote its measurements and not its image, no node can join, and the live key is no state to
 * back up or to return to. Gives what the key held before that run.
 */
export async function joinBeforeSuperseded(
  { kube, session, uid, superseding: run }: PlanContext,
  spec: NodeSpec,
  live: JoinSnapshot | undefined,
): Promise<JoinSnapshot | undefined> {
  if (run === undefined || !live || !(await isPinned(kube, run))) return undefined;
  // A pin that is damaged is one of the reasons to supersede a run.
  const pin = await readPin<Partial<Pinned>>(kube, session.redactor, { uid, run }).catch(() => undefined);
  const { before, spec: target, measurements, premature } = pin?.pinned ?? {};
  if (!before || !target) return undefined;
  const unwritten = sameReference(spec.image, before.spec.image) && !sameReference(spec.image, target.image);
  const written = [measurements, premature].some((each) => each && sameMeasurements(each, live.measurements));
  return unwritten && written ? before.join : undefined;
}

export function prematureCheck({ superseding }: PlanContext): Check {
  return {
    name: 'claim',
    level: 'fail',
    message: `Run ${superseding} wrote the measurements of its image but not the image, so no node can join, and this plan would leave it so.`,
    remedy: `Ask for a new image with its measurements, or first restore the old ones: pawl abort ${superseding}`,
  };
}
