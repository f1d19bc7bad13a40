import { say } from '../../../api/reasons.js';
import { advice, control } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { failure } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { supersededPin } from '../../superseded.js';
import type { JoinSnapshot } from '../cluster/join-config.js';
import type { NodeSpec } from '../cluster/node-version.js';
import { sameReference } from '../cluster/rollout.js';
import type { History } from '../helm/history.js';
import type { Pinned } from '../pinned.js';
import { sameMeasurements } from '../sources/measurements.js';
import { releaseThatReset } from '../steps/services.js';

/** What the run that this plan would supersede has pinned, if it is a Constellation upgrade. */
export async function readSuperseded(context: PlanContext): Promise<Pinned | undefined> {
  const pinned = await supersededPin<Pinned>(context);
  return pinned?.before && pinned.spec ? pinned : undefined;
}

/**
 * Where the superseded run wrote its measurements and not its image, no node can join, and the live key is no state to
 * back up or to return to. Gives what the key held before that run.
 */
export function joinBeforeSuperseded(
  superseded: Pinned | undefined,
  spec: NodeSpec,
  live: JoinSnapshot | undefined,
): JoinSnapshot | undefined {
  if (!superseded || !live) return undefined;
  const { before, spec: target, measurements, premature } = superseded;
  const unwritten = sameReference(spec.image, before.spec.image) && !sameReference(spec.image, target.image);
  const written = [measurements, premature].some((each) => each && sameMeasurements(each, live.measurements));
  return unwritten && written ? before.join : undefined;
}

export function prematureCheck({ superseding: run = '' }: PlanContext): Check {
  const text = say`Run ${{ run }} wrote the measurements of its image but not the image, so no node can join. This plan would not fix that.`;
  const remedy = advice`Ask for a new image with its measurements, or first restore the old ones: ${control('abort', run)}`;
  return failure('claim/measurements-without-image', text, remedy);
}

/** Only the superseded run knows the measurements that its chart has overwritten. */
export async function resetChecks(
  { kube, superseding: run = '' }: PlanContext,
  superseded: Pinned | undefined,
  histories: Map<string, History>,
): Promise<Check[]> {
  const release = superseded && (await releaseThatReset(kube, superseded, histories));
  if (!release) return [];
  const text = say`The chart of ${{ release }} has reset the measurements, and run ${{ run }} has not yet put the current ones back.`;
  return [
    failure('claim/measurements-reset', text, advice`Resume that run, or restore them: ${control('abort', run)}`),
  ];
}
