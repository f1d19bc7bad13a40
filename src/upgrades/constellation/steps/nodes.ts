/** The steps that move the nodes: components, NodeVersion, and the waits around them. */

import type { StepResult } from '../../../api/activities.js';
import { permanent } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { isRejection } from '../../../kube/errors.js';
import { nameOf } from '../../../kube/objects.js';
import type { ConfigMap } from '../../../kube/types.js';
import { blocked, DONE, waiting } from '../../../run/step-result.js';
import { assertSameComponents } from '../cluster/components.js';
import { hasMeasurements, JOIN_CONFIG } from '../cluster/join-config.js';
import {
  assertSpec,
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
import { progressOf, remainingWorkOf, runningWorkOf, sameReference } from '../cluster/rollout.js';
import type { Context } from '../pinned.js';
import { measurementsChanged } from './measurements.js';

export interface WaitArgs {
  /** The spec that the NodeVersion must have meanwhile. */
  spec: 'before' | 'target';
  /** `idle`: no rollout is under way. `finished`: the cluster is as the spec asks. `written`: no wait. */
  until: 'idle' | 'finished' | 'written';
  nodes: number;
}

export async function awaitNodes({ kube, pinned }: Context, { spec, until, nodes }: WaitArgs): Promise<StepResult> {
  // Where it replaces no nodes, a restarted operator recreates the NodeVersion. A run that does not write it need not care.
  if (until === 'written' && sameSpec(pinned.before.spec, pinned.spec)) return DONE;
  const rollout = await readRollout(kube);
  assertSpec(rollout.nodeVersion, spec === 'before' ? pinned.before.spec : pinned.spec);
  const on = until !== 'written' && (until === 'idle' ? runningWorkOf(rollout) : remainingWorkOf(rollout));
  if (!on) return DONE;
  const remedy = rollout.nodeVersion.status?.pending?.length
    ? "See the join service's log. Wrong measurements keep a new node out; a superseding run can correct them."
    : "See the node operator's log, and any PodDisruptionBudget that holds up a drain.";
  return waiting(on.code, on, { progress: progressOf(rollout, nodes), object: nameOf(NODE_VERSION), remedy });
}

export async function ensureComponents({ writer, pinned: { components } }: Context): Promise<StepResult> {
  if (components) assertSameComponents(await writer.ensure(components), components);
  return DONE;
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
    const text = say`${{ error: error.message }} The measurements are already those of the new image, so no node can join.`;
    throw permanent('node-version/rejected', text, {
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
  if (sameSpec(stored, to)) return DONE;
  const text = say`pawl wrote ${{ written: describeSpec(to) }}, and reads back ${{ found: describeSpec(stored) }}.`;
  return blocked('node-version/overwritten', text, {
    object: nameOf(NODE_VERSION),
    remedy: 'Find what changes it, such as an admission webhook or a GitOps controller.',
  });
}
