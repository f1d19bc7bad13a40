/** Whether there is a place for a pod: a node that takes it, and room in its namespace's quota. Pure. */

import { meets } from '../../../api/selector.js';
import { quantityOf } from '../../../kube/compare.js';
import type { Node, Taint } from '../../../kube/types.js';
import type { Container, NodeSelectorTerm, PodSpec } from '../../../kube/workloads.js';
import { grouped } from '../../../lib/grouped.js';

/** Why no node can take the pod, however much of it is free; undefined where one can. */
export function obstacleToScheduling(pod: PodSpec, nodes: Node[]): string | undefined {
  const byObjection = grouped(nodes, (node) => objectionOf(node, pod));
  if (byObjection.has(undefined)) return undefined;
  return [...byObjection].map(([objection, { length }]) => `${length} with ${objection}`).join(', ');
}

function objectionOf(node: Node, pod: PodSpec): string | undefined {
  const { name, labels = {} } = node.metadata;
  const lacking = Object.entries(pod.nodeSelector ?? {}).find(([key, value]) => labels[key] !== value);
  if (lacking) return `no label ${lacking.join('=')}`;

  const fits = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm) =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((each) => meets(labels, each)) &&
    matchFields.every((each) => meets({ 'metadata.name': name }, each));
  const terms = pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (terms && !terms.some(fits)) return 'labels that its node affinity rules out';

  const { unschedulable, taints = [] } = node.spec ?? {};
  const cordon = unschedulable ? [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }] : [];
  const isTolerated = (taint: Taint) => pod.tolerations?.some((each) => tolerates(each, taint));
  const taint = [...cordon, ...taints].find((each) => each.effect !== 'PreferNoSchedule' && !isTolerated(each));
  if (taint) return `the taint ${taint.key}`;

  const short = ['cpu', 'memory', 'ephemeral-storage'].find(
    (resource) => amountOf(pod, 'requests', resource) > quantityOf(node.status?.allocatable?.[resource]),
  );
  return short && `less ${short} than it requests`;
}

function tolerates({ key, operator, value = '', effect }: Taint & { operator?: string }, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === 'Exists' || value === (taint.value ?? '');
}

/** In thousandths. Sidecars run beside the containers, and other init containers before them. */
function amountOf({ containers, initContainers = [] }: PodSpec, kind: string, resource: string): number {
  const of = (container: Container) => quantityOf(container.resources?.[kind]?.[resource]) || 0;
  const together = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')];
  return Math.max(
    together.reduce((sum, container) => sum + of(container), 0),
    ...initContainers.map(of),
  );
}

/** Whether a pod that a quota has no room for now fits `replicas` times once the pods that it replaces are gone. */
export function fitsQuotaWithout(refusal: string, leaving: PodSpec[], replicas: number): boolean {
  const [requested, used, limited] = ['requested', 'used', 'limited'].map((part) => {
    const amounts = new RegExp(`${part}: (\\S+)`).exec(refusal)?.[1]?.split(',').filter(Boolean) ?? [];
    return new Map(amounts.map((each) => [each.replace(/=.*/, ''), quantityOf(each.replace(/.*=/, ''))]));
  });
  return [...(requested ?? [])].every(([name, amount]) => {
    const [, kind = 'requests', resource = name] = /^(requests|limits)\.(.*)/.exec(name) ?? [];
    const shareOf = (pod: PodSpec) => (/^(count\/)?pods$/.test(name) ? quantityOf(1) : amountOf(pod, kind, resource));
    const freed = leaving.reduce((sum, pod) => sum + shareOf(pod), 0);
    return (used?.get(name) ?? 0) - freed + amount * replicas <= (limited?.get(name) ?? 0);
  });
}
