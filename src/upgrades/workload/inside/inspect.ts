/** Looks inside a workload cluster for what an upgrade would break, or hang on. Reads only. */

import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { hasStatus, KubeError } from '../../../kube/errors.js';
import { withTimeout } from '../../../lib/deadline.js';
import { finding, orPass } from '../../../run/checks.js';
import { insideCluster, type WorkloadAccess } from '../../../run/inside-cluster.js';
import { blockingBudgets, deadWebhooks, unavailableApis, unreadyNodes } from './health.js';
import { removedApisInUse } from './removed-apis.js';
import { notChecked } from './results.js';

export interface InspectionScope {
  /** The Kubernetes version to reach. Without it, removed APIs are not looked for. */
  target?: string | undefined;
  /** Nodes that will not be drained. */
  sparedNodes?: ReadonlySet<string>;
}

interface Inspection {
  name: string;
  what: string;
  passed: string;
  run(kube: KubeClient, scope: InspectionScope & { serving?: string | undefined }): Promise<Check[]>;
}

const FIRST_ANSWER_MS = 10_000;
const ALL_ANSWERS_MS = 120_000;

export const REMOVED_APIS = 'removed-apis';

const INSPECTIONS: Inspection[] = [
  {
    name: REMOVED_APIS,
    what: 'the APIs in use',
    passed: 'No request, object or Helm release uses an API that the target removes.',
    run: (kube, { serving, target = '' }) => removedApisInUse(kube, serving, target),
  },
  {
    name: 'disruption-budgets',
    what: 'the PodDisruptionBudgets',
    passed: 'No PodDisruptionBudget stops a drain.',
    run: (kube, { sparedNodes }) => blockingBudgets(kube, sparedNodes),
  },
  {
    name: 'webhooks',
    what: 'the admission webhooks',
    passed: 'Every webhook that fails closed and calls a Service has a ready endpoint.',
    run: deadWebhooks,
  },
  { name: 'api-services', what: 'the APIServices', passed: 'Every APIService is available.', run: unavailableApis },
  { name: 'nodes', what: 'the Nodes', passed: 'Every Node is Ready.', run: unreadyNodes },
];

export const INSIDE_CHECKS = INSPECTIONS.map(({ name }) => name);

function inspectionsFor({ target }: InspectionScope): Inspection[] {
  return INSPECTIONS.filter(({ name }) => target || name !== REMOVED_APIS);
}

/**
 * Gives at least one check for each inspection, and throws only when it is cancelled: whatever could not be read, up to
 * the whole cluster, is a check of the level `unchecked`.
 */
export async function inspectWorkload(
  context: WorkloadAccess,
  cluster: { namespace: string; name: string },
  scope: InspectionScope,
): Promise<Check[]> {
  const inspections = inspectionsFor(scope);
  const within = (kube: KubeClient, ms: number) => kube.withSignal(withTimeout(context.signal, ms));
  const found = await insideCluster(context, cluster, async (inside) => {
    const serving = await servingVersion(within(inside, FIRST_ANSWER_MS));
    const kube = within(inside, ALL_ANSWERS_MS);
    const inspect = ({ name, what, run }: Inspection) =>
      run(kube, { ...scope, serving }).catch((error) => notChecked(name, what, error));
    return Promise.all(inspections.map(inspect));
  }).catch((error: unknown) => inspections.map(({ name, what }) => notChecked(name, what, error)));
  context.signal.throwIfAborted();
  return inspections.flatMap(({ name, passed }, index) => orPass(name, found[index] ?? [], passed));
}

/** Throws where no other request could succeed either. */
function servingVersion(kube: KubeClient): Promise<string | undefined> {
  return kube.serverVersion().catch((error: unknown) => {
    if (error instanceof KubeError && !hasStatus(error, 401)) return undefined;
    throw error;
  });
}

/** What a plan says where it may not look. */
export function notInspected(scope: InspectionScope): Check {
  const checks = inspectionsFor(scope).map(({ name }) => name);
  const text = say`pawl did not look inside the workload cluster, so these were not checked: ${{ checks }}.`;
  const remedy = advice`To let it use the Cluster's kubeconfig Secret, add ${option('inspect', true)}, or set workloads.inspect in the worker's configuration.`;
  return finding('unchecked', 'inspect/off', text, remedy);
}
