/** The steps that move the nodes: components, measurements, NodeVersion, and the waits around them. */

import type { StepResult } from '../../../api/activities.js';
import { PermanentError } from '../../../api/errors.js';
import { isRejection } from '../../../kube/errors.js';
import { nameOf, type ObjectRef } from '../../../kube/objects.js';
import { assertSameComponents } from '../cluster/components.js';
import {
  type ConfigMap,
  hasMeasurements,
  JOIN_CONFIG,
  JOIN_KEYS,
  snapshotOf,
  withKeys,
  withMeasurements,
} from '../cluster/join-config.js';
import {
  describeSpec,
  NODE_VERSION,
  type NodeSpec,
  type NodeVersion,
  readNodeVersion,
  readRollout,
  sameSpec,
  specOf,
  withSpec,
} from '../cluster/node-version.js';
import { activityOf, progressOf, sameReference, shortfallOf } from '../cluster/rollout.js';
import type { Context } from '../pinned.js';
import { sameMeasurements } from '../sources/measurements.js';

export interface WaitArgs {
  /** The spec that the NodeVersion must have meanwhile. */
  spec: 'before' | 'target';
  /** `idle`: no rollout is under way. `finished`: the cluster is as the spec asks. `written`: no wait. */
  until: 'idle' | 'finished' | 'written';
  nodes: number;
}

export async function awaitNodes({ kube, pinned }: Context, { spec, until, nodes }: WaitArgs): Promise<StepResult> {
  // Where it replaces no nodes, a restarted operator makes the NodeVersion anew. A run that does not write it need not care.
  if (until === 'written' && sameSpec(pinned.before.spec, pinned.spec)) return { state: 'done' };
  const rollout = await readRollout(kube);
  assertSpec(rollout.nodeVersion, spec === 'before' ? pinned.before.spec : pinned.spec);
  const on = until !== 'written' && (until === 'idle' ? activityOf(rollout) : shortfallOf(rollout));
  if (!on) return { state: 'done' };
  const remedy = rollout.nodeVersion.status?.pending?.length
    ? "See the join service's log. Wrong measurements keep a new node out; a superseding run can correct them."
    : "See the node operator's log, and any PodDisruptionBudget that holds up a drain.";
  return { state: 'waiting', on, progress: progressOf(rollout, nodes), object: nameOf(NODE_VERSION), remedy };
}

export async function ensureComponents({ writer, pinned: { components } }: Context): Promise<StepResult> {
  if (components) assertSameComponents(await writer.ensure(components), components);
  return { state: 'done' };
}

/** The backup comes from the plan, never from the live key, so no repeat can replace it with the new values. */
export async function updateMeasurements({ kube, writer, pinned }: Context): Promise<StepResult> {
  const { era, before, measurements = before.join.measurements } = pinned;
  const keys = JOIN_KEYS[era];
  assertSpec(await readNodeVersion(kube), before.spec, pinned.spec);
  const written = await writer.upsert<ConfigMap>(JOIN_CONFIG, (live) => {
    const now = snapshotOf(live, era);
    const there = sameMeasurements(now.measurements, measurements);
    const expected = [before.join.measurements, pinned.premature ?? measurements];
    if (!there && !expected.some((each) => sameMeasurements(now.measurements, each))) throw measurementsChanged();
    const text = there ? now.text : withMeasurements(now.text, era, measurements);
    return live && withKeys(live, { [keys.live]: text, [keys.backup]: before.join.text });
  });
  if (!hasMeasurements(written, era, measurements)) throw measurementsChanged();
  return { state: 'done' };
}

export async function setNodeVersion(context: Context): Promise<StepResult> {
  const { kube, pinned } = context;
  const { era, before, measurements = before.join.measurements } = pinned;
  const unwritten = !sameSpec(specOf(await readNodeVersion(kube)), pinned.spec);
  // The run may have been blocked here for days, and the first new node must be able to join.
  if (unwritten && !hasMeasurements(await kube.get<ConfigMap>(JOIN_CONFIG), era, measurements))
    throw measurementsChanged();
  return moveSpec(context, before.spec, pinned.spec).catch((error: unknown) => {
    if (!isRejection(error) || !pinned.measurements || sameReference(before.spec.image, pinned.spec.image)) throw error;
    throw new PermanentError(`${error.message} The measurements are the new image's already, so no node can join.`, {
      object: nameOf(NODE_VERSION),
      remedy: 'Remove the cause that the API server names and resume, or abort, which restores the measurements.',
    });
  });
}

/** Image and Kubernetes go in one write, so that each node is replaced once. */
export async function moveSpec({ kube, writer }: Context, from: NodeSpec, to: NodeSpec): Promise<StepResult> {
  await writer.update<NodeVersion>(NODE_VERSION, (live) => {
    assertSpec(live, from, to);
    return sameSpec(specOf(live), to) ? undefined : withSpec(live, to);
  });
  const stored = specOf(await readNodeVersion(kube));
  if (sameSpec(stored, to)) return { state: 'done' };
  return {
    state: 'blocked',
    cause: `pawl wrote ${describeSpec(to)}, and reads back ${describeSpec(stored)}.`,
    object: nameOf(NODE_VERSION),
    remedy: 'Find what changes it, such as an admission webhook or a GitOps controller.',
  };
}

function assertSpec(nodeVersion: NodeVersion, ...expected: NodeSpec[]): void {
  const live = specOf(nodeVersion);
  if (expected.some((spec) => sameSpec(spec, live))) return;
  throw changedByOthers(NODE_VERSION, `Someone else has set the NodeVersion to ${describeSpec(live)}.`);
}

function measurementsChanged(): PermanentError {
  return changedByOthers(JOIN_CONFIG, 'Someone else has changed the measurements since the plan was made.');
}

function changedByOthers(ref: ObjectRef, message: string): PermanentError {
  const remedy = 'Undo that change and resume, or abort this run and plan again.';
  return new PermanentError(message, { object: nameOf(ref), remedy });
}
