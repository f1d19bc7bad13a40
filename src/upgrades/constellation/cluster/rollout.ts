/**
 * The operator's status has no generation, so after a write it shows the new spec beside the old `Outdated=False`.
 * These tests therefore read the Nodes too.
 */

import { listed } from '../../../api/reasons.js';
import type { Progress } from '../../../api/run.js';
import { conditionOf } from '../../../kube/objects.js';
import { sameVersion } from '../versions.js';
import { type NodeFacts, type NodeSpec, type Rollout, specOf } from './node-version.js';

const NAMES_SHOWN = 3;

export function sameReference(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function isUpToDate(node: NodeFacts, spec: NodeSpec): boolean {
  return sameReference(node.image, spec.image) && sameReference(node.components, spec.kubernetesComponentsReference);
}

/** Why an upgrade counts as under way; nothing where the cluster is idle. */
export function activityOf({ nodeVersion, nodes }: Rollout): string | undefined {
  const { status } = nodeVersion;
  if (status?.activeclusterversionupgrade) return 'kubeadm to upgrade the control plane';
  const old = nodes.filter((node) => node.image && node.components && !isUpToDate(node, specOf(nodeVersion)));
  const joining = status?.pending?.length
    ? ` (the operator waits for ${namesOf(status.pending)} to join or leave)`
    : '';
  if (old.length > 0) return `${namesOf(old)} to be replaced${joining}`;
  if (conditionOf(nodeVersion, 'Outdated')?.status === 'True') return `the operator to finish its work${joining}`;
  return undefined;
}

/** What the cluster still lacks to be as its NodeVersion asks; nothing once it is. */
export function shortfallOf(rollout: Rollout): string | undefined {
  const { nodeVersion, nodes, apiServer } = rollout;
  const { invalid = [], awaitingAnnotation = [] } = nodeVersion.status ?? {};
  const spec = specOf(nodeVersion);
  const target = spec.kubernetesClusterVersion;
  const activity = activityOf(rollout);
  if (activity) return activity;
  if (invalid.length > 0) return `${namesOf(invalid)}, which the operator cannot find in the cloud`;
  const unannotated = nodes.filter((node) => !isUpToDate(node, spec));
  if (unannotated.length > 0) return `${namesOf(unannotated)} to be annotated with image and components`;
  // The operator fills this list wrongly, so only its being empty means anything.
  if (awaitingAnnotation.length > 0) return 'the operator to annotate a new node';
  if (conditionOf(nodeVersion, 'Outdated')?.status !== 'False') return 'the node operator to report a status';
  if (nodes.length === 0) return 'any node to exist';
  const behind = nodes.filter((node) => !sameVersion(node.kubelet, target));
  if (behind.length > 0) return `the kubelet of ${namesOf(behind)} to be ${target}, not ${behind[0]?.kubelet}`;
  // The operator only logs that kubeadm failed, and replaces the nodes regardless.
  if (!sameVersion(apiServer, target))
    return `the API server to be ${target}, not ${apiServer} (see the operator's log)`;
  return undefined;
}

/** Counts the old nodes that are gone, since a new node exists for a while beside the one that it replaces. */
export function progressOf({ nodeVersion, nodes }: Rollout, planned: number): Progress {
  const old = nodes.filter((node) => node.image && !isUpToDate(node, specOf(nodeVersion))).length;
  const total = Math.max(planned, old);
  return { done: total - old, total, unit: 'nodes replaced' };
}

function namesOf(objects: { name?: string }[]): string {
  const names = objects.map(({ name = '' }) => name);
  return listed(names, NAMES_SHOWN);
}
