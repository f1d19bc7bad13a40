/** Which evictions the API server would refuse. It follows the server's rules, since even a dry run needs the right to evict. */

import { listed } from '../../../api/reasons.js';
import { type LabelSelector, selects } from '../../../api/selector.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { POD } from '../../../kube/types.js';
import { hasAnnotation, textAt } from '../cluster/contract.js';
import { type Finding, finding, subjectOf } from './findings.js';

const BUDGET = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' };

interface Budget extends KubeObject {
  spec: {
    selector?: LabelSelector;
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    unhealthyPodEvictionPolicy?: string;
  };
  status?: { disruptionsAllowed?: number; currentHealthy?: number; desiredHealthy?: number };
}

export async function blockingBudgets(
  kube: KubeClient,
  sparedNodes: ReadonlySet<string> = new Set(),
): Promise<Finding[]> {
  const byNamespace = new Map<string | undefined, Budget[]>();
  for await (const budget of kube.each<Budget>(BUDGET, { mustExist: true })) {
    const { namespace } = budget.metadata;
    byNamespace.set(namespace, [...(byNamespace.get(namespace) ?? []), budget]);
  }
  const doubtful = [...byNamespace].filter(([, budgets]) => budgets.length > 1 || budgets.some(isExhausted));
  const findings = await concurrently(
    doubtful,
    async ([namespace, budgets]) => {
      const found = new Map<string, Finding>();
      for await (const pod of kube.each(POD, { namespace })) {
        if (!needsEviction(pod) || sparedNodes.has(textAt(pod, 'spec', 'nodeName') ?? '')) continue;
        const covering = budgets.filter(({ spec }) => spec.selector && selects(spec.selector, pod.metadata.labels));
        const key = covering.map(subjectOf).join();
        const obstacle = found.has(key) ? undefined : obstacleTo(pod, covering);
        if (obstacle) found.set(key, obstacle);
      }
      return [...found.values()];
    },
    4,
  );
  return findings.flat();
}

function isExhausted({ status }: Budget): boolean {
  return (status?.disruptionsAllowed ?? 0) <= 0;
}

/** Cluster API leaves some pods on a Node that it drains, and the API server asks no budget about one that is not running. */
function needsEviction(pod: KubeObject): boolean {
  const { deletionTimestamp, labels, ownerReferences = [] } = pod.metadata;
  const stays =
    ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet') ||
    hasAnnotation(pod, 'kubernetes.io/config.mirror') ||
    ['skip', 'wait-completed'].includes(labels?.['cluster.x-k8s.io/drain'] ?? '');
  return (
    !stays && !deletionTimestamp && !['Pending', 'Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? '')
  );
}

function obstacleTo(pod: KubeObject, covering: Budget[]): Finding | undefined {
  const [budget, other] = covering;
  if (!budget) return undefined;
  if (other) {
    const names = listed(covering.map(({ metadata }) => metadata.name));
    const message = `${nameOf(pod)} is under several PodDisruptionBudgets (${names}), so it can never be evicted.`;
    return finding('fail', subjectOf(budget), message, 'Narrow their selectors, so that each pod has one.');
  }
  const { spec, status: { currentHealthy = 0, desiredHealthy = 0 } = {} } = budget;
  const letsUnreadyGo =
    spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (desiredHealthy > 0 && currentHealthy >= desiredHealthy);
  if (!isExhausted(budget) || (letsUnreadyGo && conditionOf(pod, 'Ready')?.status !== 'True')) return undefined;
  const rule =
    spec.maxUnavailable === undefined ? `minAvailable: ${spec.minAvailable}` : `maxUnavailable: ${spec.maxUnavailable}`;
  return finding(
    'fail',
    subjectOf(budget),
    `${nameOf(budget)} allows no eviction (${rule}; ${currentHealthy} healthy, ${desiredHealthy} needed), so a drain would hang on ${nameOf(pod)}.`,
    'Relax the budget, add a replica, or repair the pods that are not ready.',
  );
}
