/**
 * The operator's status has no generation, so after a write it shows the new spec beside the old `Outdated=False`.
 * These tests therefore read the Nodes too.
 */

import { listed, type Reason, reason, type Sentence, say } from '../../../api/reasons.js';
import type { Progress } from '../../../api/run.js';
import { conditionOf } from '../../../kube/objects.js';
import { sameVersion } from '../versions.js';
import { type NodeSpec, type NodeSummary, type Rollout, specOf } from './node-version.js';

const NAMES_SHOWN = 3;

export function sameReference(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function isUpToDate(node: NodeSummary, spec: NodeSpec): boolean {
  return sameReference(node.image, spec.image) && sameReference(node.components, spec.kubernetesComponentsReference);
}

/** What an upgrade that is under way waits on; nothing where the cluster is idle. */
export function runningWorkOf({ nodeVersion, nodes }: Rollout): Reason | undefined {
  const { activeclusterversionupgrade, pending = [] } = nodeVersion.status ?? {};
  if (activeclusterversionupgrade) return reason('nodes/kubeadm', 'kubeadm to upgrade the control plane');
  const old = nodes.filter((node) => node.image && node.components && !isUpToDate(node, specOf(nodeVersion)));
  const joining = pending?.length ? say` (the operator waits for ${namesOf(pending, 'pending')} to join or leave)` : '';
  if (old.length > 0) return reason('nodes/outdated', say`${namesOf(old)} to be replaced${joining}`);
  if (conditionOf(nodeVersion, 'Outdated')?.status !== 'True') return undefined;
  return reason('nodes/operator-busy', say`the operator to finish its work${joining}`);
}

/** What must still happen before the cluster is as its NodeVersion asks; nothing once it is. */
export function remainingWorkOf(rollout: Rollout): Reason | undefined {
  const { nodeVersion, nodes, apiServer } = rollout;
  const { invalid = [], awaitingAnnotation = [] } = nodeVersion.status ?? {};
  const spec = specOf(nodeVersion);
  const version = spec.kubernetesClusterVersion;
  const running = runningWorkOf(rollout);
  if (running) return running;
  if (invalid.length > 0)
    return reason('nodes/invalid', say`${namesOf(invalid)}, which the operator cannot find in the cloud`);
  const bare = nodes.filter((node) => !isUpToDate(node, spec));
  if (bare.length > 0)
    return reason('nodes/unannotated', say`${namesOf(bare)} to be annotated with image and components`);
  // The operator fills this list wrongly, so only its being empty means anything.
  if (awaitingAnnotation.length > 0) return reason('nodes/new-node', 'the operator to annotate a new node');
  const hasStatus = conditionOf(nodeVersion, 'Outdated')?.status === 'False';
  if (!hasStatus) return reason('nodes/no-status', 'the node operator to report a status');
  if (nodes.length === 0) return reason('nodes/none', 'any node to exist');
  const behind = nodes.filter((node) => !sameVersion(node.kubelet, version));
  const wrong = (found?: string) => say`to be ${{ version }}, not ${{ found }}`;
  if (behind[0]) return reason('nodes/kubelet', say`the kubelet of ${namesOf(behind)} ${wrong(behind[0].kubelet)}`);
  // The operator only logs that kubeadm failed, and replaces the nodes regardless.
  if (sameVersion(apiServer, version)) return undefined;
  return reason('nodes/api-server', say`the API server ${wrong(apiServer)} (see the operator's log)`);
}

/** Counts the old nodes that are gone, since a new node exists for a while beside the one that it replaces. */
export function progressOf({ nodeVersion, nodes }: Rollout, planned: number): Progress {
  const old = nodes.filter((node) => node.image && !isUpToDate(node, specOf(nodeVersion))).length;
  const total = Math.max(planned, old);
  return { done: total - old, total, unit: 'nodes replaced' };
}

function namesOf(objects: { name?: string }[], fact = 'nodes'): Sentence {
  const names = objects.map(({ name = '' }) => name);
  return { ...say`${{ [fact]: names }}`, message: listed(names, NAMES_SHOWN) };
}
