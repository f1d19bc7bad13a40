/** Which evictions the API server would refuse. It follows the server's rules, since even a dry run needs the right to evict. */
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { type LabelSelector, selects } from '../../../api/selector.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { conditionOf, type KubeObject, nameOf } from '../../../kube/objects.js';
import { POD } from '../../../kube/types.js';
import type { Pod } from '../../../kube/workloads.js';
import { grouped } from '../../../lib/grouped.js';
import { failure } from '../../../run/checks.js';
import { hasAnnotation } from '../cluster/contract.js';
import { about } from './results.js';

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

export async function blockingBudgets(kube: KubeClient, sparedNodes?: ReadonlySet<string>): Promise<Check[]> {
  const byNamespace = grouped(
    await kube.list<Budget>(BUDGET, { mustExist: true }),
    ({ metadata }) => metadata.namespace,
  );
  const doubtful = [...byNamespace].filter(([, budgets]) => budgets.length > 1 || budgets.some(isExhausted));
  const checkNamespace = async ([namespace, budgets]: [string | undefined, Budget[]]) => {
    const found = new Map<string, Check>();
    for await (const pod of kube.each<Pod>(POD, { namespace })) {
      if (!needsEviction(pod) || sparedNodes?.has(String(pod.spec.nodeName))) continue;
      const covering = budgets.filter(({ spec }) => spec.selector && selects(spec.selector, pod.metadata.labels));
      const names = covering.map(({ metadata }) => metadata.name);
      const check = found.has(names.join()) ? undefined : checkEviction(pod, covering);
      if (check) found.set(names.join(), about(`${namespace}/${names[0]}`, check));
    }
    return [...found.values()];
  };
  return (await concurrently(doubtful, checkNamespace, 4)).flat();
}

function isExhausted({ status }: Budget): boolean {
  return (status?.disruptionsAllowed ?? 0) <= 0;
}

/** Cluster API leaves some pods on a Node that it drains, and the API server asks no budget about one that is not running. */
function needsEviction(pod: Pod): boolean {
  const { deletionTimestamp, labels, ownerReferences = [] } = pod.metadata;
  const stays =
    ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet') ||
    hasAnnotation(pod, 'kubernetes.io/config.mirror') ||
    ['skip', 'wait-completed'].includes(labels?.['cluster.x-k8s.io/drain'] ?? '');
  return !stays && !deletionTimestamp && !['Pending', 'Succeeded', 'Failed'].includes(pod.status?.phase ?? '');
}

function checkEviction(pod: Pod, covering: Budget[]): Check | undefined {
  const [budget, other] = covering;
  if (!budget) return undefined;
  if (other) {
    const budgets = covering.map(({ metadata }) => metadata.name);
    const text = say`${{ pod: nameOf(pod) }} is under several PodDisruptionBudgets (${{ budgets }}), so it can never be evicted.`;
    return failure('disruption-budgets/overlapping', text, 'Narrow their selectors, so that each pod has one.');
  }
  const { spec, status: { currentHealthy = 0, desiredHealthy = 0 } = {} } = budget;
  const letsUnreadyGo =
    spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (desiredHealthy > 0 && currentHealthy >= desiredHealthy);
  if (!isExhausted(budget) || (letsUnreadyGo && conditionOf(pod, 'Ready')?.status !== 'True')) return undefined;
  const rule =
    spec.maxUnavailable === undefined ? `minAvailable: ${spec.minAvailable}` : `maxUnavailable: ${spec.maxUnavailable}`;
  const text = say`${{ object: nameOf(budget) }} allows no eviction (${{ rule }}; ${{ currentHealthy }} healthy, ${{ desiredHealthy }} needed), so a drain would hang on ${{ pod: nameOf(pod) }}.`;
  const remedy = 'Relax the budget, add a replica, or repair the pods that are not ready.';
  return failure('disruption-budgets/exhausted', text, remedy);
}
